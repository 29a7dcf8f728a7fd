"""One k-means fit for a codebook, where "quick" need not be a textbook method."""

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.core.remote import AnyDataset
from steinhaus.core.vectors import as_numpy
from steinhaus.kmeans.base.parameters import DEFAULT_TOL, RunSettings
from steinhaus.kmeans.batch.fit import LARGE_WORK, fit_batch, pass_work
from steinhaus.kmeans.effort import fit_with_effort
from steinhaus.kmeans.fit import Fit
from steinhaus.kmeans.online.fit import OnlineFit
from steinhaus.kmeans.online.schedule import schedule_for, training_pays
from steinhaus.kmeans.seeding.starts import METHODS
from steinhaus.tasks.codebooks.parts import on_gpu

# Each does about as well as the 25 iterations that faiss makes.
QUICK_ITERATIONS, _QUICK_EPOCHS, _QUICK_TRANSFER_PASSES = 25, 4, 12


def suits_batch(n_rows: int, length: int, k: int, effort: str, device: str) -> bool:
    is_small = pass_work(np.array(n_rows), np.array(k), length) < LARGE_WORK
    return bool(is_small) and effort == "quick" and device != "cuda"


def cluster_batch(
    rows: Array, n_parts: int, k: int, n_threads: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Do as `cluster` for each of some equal runs of rows, and join the results."""
    sizes, counts = np.full(n_parts, len(rows) // n_parts), np.full(n_parts, k)
    return fit_batch(rows, None, sizes, counts, rng, n_threads, 1, _QUICK_TRANSFER_PASSES)[:2]


def cluster(
    rows: Array, k: int, effort: str, device: str, n_threads: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the centres, and each row's nearest one as int32."""
    if suits_batch(len(rows), rows.shape[1], k, effort, device):
        return cluster_batch(rows, 1, k, 1, rng)
    data = on_gpu(rows, n_threads) if device == "cuda" else Dataset(rows, n_threads=n_threads)
    centers, labels = _fit(data, k, effort, rng).solution.export(renumber=False)
    return centers, as_numpy(labels).astype(np.int32, copy=False)


def _fit(data: AnyDataset, k: int, effort: str, rng: np.random.Generator) -> Fit:
    if effort == "quick" and training_pays(data, k):
        schedule = schedule_for("normal", k)._replace(
            n_epochs=_QUICK_EPOCHS,
            growth_rows_per_center=12,
            tried_share=0.05,
            exact_work=0,
            least_exact=0,
        )
        if (online := OnlineFit(data, k, schedule, rng)).is_possible:
            return online.fit()
    settings = RunSettings(k, 1, QUICK_ITERATIONS if effort == "quick" else 300, DEFAULT_TOL, rng)
    starts = (METHODS["k-means++"].start(data, k, rng) for _ in range(1))
    return fit_with_effort(data, settings, effort, starts)
