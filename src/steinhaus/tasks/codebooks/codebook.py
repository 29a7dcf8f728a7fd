"""Vectors as the indices of their nearest centres, whole or in equal parts.

Jégou, Douze and Schmid, "Product quantization for nearest neighbor search", IEEE Transactions on
Pattern Analysis and Machine Intelligence 33, 2011.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array
from steinhaus.base.errors import InputError
from steinhaus.base.public import public
from steinhaus.base.threads import default_thread_count, run_tasks
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.numbering import standard_order
from steinhaus.core.passes import total_cost
from steinhaus.core.remote import AnyDataset
from steinhaus.core.units import Units
from steinhaus.io.vectors import blocks_of, detached
from steinhaus.kmeans.base.parameters import RunSettings
from steinhaus.kmeans.effort import DEFAULT_TOL, fit_with_effort
from steinhaus.kmeans.fit import Fit
from steinhaus.kmeans.online.fit import OnlineFit
from steinhaus.kmeans.online.schedule import schedule_for, training_pays
from steinhaus.kmeans.seeding.starts import METHODS

if TYPE_CHECKING:
    from steinhaus.core.cuda.dataset import CudaDataset

T = TypeVar("T")

MOST_CENTERS = 2**20
# Either does as well as the 25 iterations that faiss makes.
_QUICK_EPOCHS, _QUICK_ITERATIONS = 3, 25
# Parts are worked on side by side as long as their copies take no more than this.
_BYTES_FOR_PARTS = 2**29


class Loss(NamedTuple):
    """Sums over some vectors: of the squared error, and of the squared length."""

    squared_error: float
    squared_length: float

    @classmethod
    def total(cls, losses: list["Loss"]) -> "Loss":
        return cls(*map(sum, zip(*losses, strict=True)))


@public
@dataclass(frozen=True, repr=False, eq=False)
class Codebook:
    """Centres that stand for vectors.

    Attributes
    ----------
    centers : ndarray of shape (subspaces, k, dimensions / subspaces)
        Subspaces are runs of neighbouring dimensions, as in faiss.
    columns : list of str
        The dimensions' names, if it was trained on a table.
    """

    centers: Array
    columns: list[str]

    @property
    def subspaces(self) -> int:
        return len(self.centers)

    @property
    def k(self) -> int:
        return int(self.centers.shape[1])

    @property
    def dimensions(self) -> int:
        return int(self.subspaces * self.centers.shape[2])

    @property
    def code_type(self) -> np.dtype:
        return np.min_scalar_type(self.k - 1)

    def __repr__(self) -> str:
        return f"Codebook(k={self.k}, subspaces={self.subspaces}, dimensions={self.dimensions})"


def _working_type(*dtypes: np.dtype) -> np.dtype:
    return np.dtype(np.float32 if np.result_type(np.float32, *dtypes) == np.float32 else np.float64)


def _over_parts(
    task: Callable[[int, Array, int], T], vectors: Array, n_parts: int, dtype: np.dtype, device: str
) -> list[T]:
    """Call `task(part, its columns, threads to use)` for each subspace."""
    n_threads = default_thread_count()
    length = vectors.shape[1] // n_parts
    affordable = _BYTES_FOR_PARTS // (len(vectors) * length * dtype.itemsize)
    at_once = 1 if device == "cuda" else max(1, min(n_parts, n_threads, affordable))

    def run(part: int, _: int) -> T:
        columns = np.require(vectors[:, part * length : (part + 1) * length], dtype, ["C", "A"])
        return task(part, columns, n_threads // at_once)

    return run_tasks(run, n_parts, at_once)


@contextlib.contextmanager
def locating_bad_values(vectors: Array) -> Iterator[None]:
    """Turn the engine's refusal of some value into one that says where it is."""
    try:
        yield
    except ValueError as error:
        for span in blocks_of(*vectors.shape):
            if len(
                bad := np.argwhere(~(abs(detached(vectors[span])) <= np.float64(MAX_MAGNITUDE)))
            ):
                row, column = bad[0] + (span.start, 0)
                raise InputError(
                    f"value {column + 1:,} of vector {row + 1:,} is {vectors[row, column]}; "
                    "replace it, or drop the vector"
                ) from error
        raise InputError(str(error)) from error


def _on_gpu(columns: Array, n_threads: int, also_cover: Array | None = None) -> "CudaDataset":
    from steinhaus.core.cuda.dataset import CudaDataset
    from steinhaus.core.cuda.device import host_tensor, open_gpu

    return CudaDataset(host_tensor(columns), open_gpu(), n_threads=n_threads, also_cover=also_cover)


def _loss(columns: Array, data: Units, cost: float) -> Loss:
    values = columns.reshape(-1)
    return Loss(data.true_cost(cost), float(np.einsum("i,i", values, values, dtype=np.float64)))


def train(
    vectors: Array, k: int, n_parts: int, effort: str, seed: int, device: str = "cpu"
) -> tuple[Array, Loss]:
    """Return the centres of each subspace, by falling cluster size, and their loss."""
    generators = np.random.default_rng(seed).spawn(n_parts)

    def train_part(part: int, columns: Array, n_threads: int) -> tuple[Array, Loss]:
        data = (
            _on_gpu(columns, n_threads)
            if device == "cuda"
            else Dataset(columns, n_threads=n_threads)
        )
        solution = _fit(data, k, effort, generators[part]).solution
        order = standard_order(solution.weights, solution.centers.values)
        return solution.centers.values[order], _loss(columns, data, solution.cost)

    parts = _over_parts(train_part, vectors, n_parts, _working_type(vectors.dtype), device)
    return np.array([centers for centers, _ in parts]), Loss.total([loss for _, loss in parts])


def _fit(data: AnyDataset, k: int, effort: str, rng: np.random.Generator) -> Fit:
    """Fit as `KMeans` does, but let "quick" be a shorter training: no textbook method is due."""
    if effort == "quick" and training_pays(data, k):
        online = OnlineFit(
            data,
            k,
            schedule_for("normal", k)._replace(
                n_epochs=_QUICK_EPOCHS, growth_rows_per_center=16, exact_work=0, least_exact=0
            ),
            rng,
        )
        if online.is_possible:
            return online.fit()
    settings = RunSettings(k, 1, _QUICK_ITERATIONS if effort == "quick" else 300, DEFAULT_TOL, rng)
    starts = (METHODS["k-means++"].start(data, k, rng) for _ in range(1))
    return fit_with_effort(data, settings, effort, starts)


def encode(codebook: Codebook, vectors: Array, device: str = "cpu") -> tuple[Array, Loss]:
    """Return each part's nearest centre, the lowest of equals, reading one block at a time."""
    codes = np.empty((len(vectors), codebook.subspaces), codebook.code_type)
    dtype = _working_type(vectors.dtype, codebook.centers.dtype)
    losses = []

    def encode_part(part: int, columns: Array, n_threads: int) -> Loss:
        points = codebook.centers[part].astype(dtype, copy=False)
        if device == "cuda":
            data = _on_gpu(columns, n_threads, points)
            codes[span, part], cost = data.labels_and_cost(points)
            return _loss(columns, data, cost)
        centers = CenterSet.at(Dataset(columns, n_threads=n_threads, also_cover=points), points)
        codes[span, part] = labels = label_rows(centers)
        return _loss(columns, centers.data, total_cost(centers, labels))

    for span in blocks_of(*vectors.shape):
        losses += _over_parts(
            encode_part, detached(vectors[span]), codebook.subspaces, dtype, device
        )
    return codes, Loss.total(losses)


def checked_codes(codebook: Codebook, given: object) -> Array:
    codes = np.asarray(given)
    codes = codes[:, None] if codes.ndim == 1 and codebook.subspaces == 1 else codes
    if codes.dtype.kind not in "iu" or codes.shape[1:] != (codebook.subspaces,):
        raise InputError(
            f"the codes are {codes.dtype} of shape {codes.shape}, but this codebook takes rows of "
            f"{codebook.subspaces} integers; give what `codebook encode` made with it"
        )
    if codes.size and not 0 <= codes.min() <= codes.max() < codebook.k:
        raise InputError(
            f"the codes go from {codes.min()} to {codes.max()}, but this codebook's from 0 to "
            f"{codebook.k - 1}; give the codebook that made them"
        )
    return codes


def decode(codebook: Codebook, codes: Array) -> Array:
    parts: Array = codebook.centers[np.arange(codebook.subspaces), codes]
    return parts.reshape(len(codes), codebook.dimensions)
