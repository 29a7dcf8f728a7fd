"""Training the centres of each subspace: plain, in levels, or balanced."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.blas import one_blas_thread
from steinhaus.base.threads import default_thread_count
from steinhaus.core.dataset import Dataset
from steinhaus.core.numbering import standard_order
from steinhaus.tasks.codebooks.beam import DEFAULT_BEAM, Level, empty_codes, residuals_of, search
from steinhaus.tasks.codebooks.clustering import (
    QUICK_ITERATIONS,
    cluster,
    cluster_batch,
    suits_batch,
)
from steinhaus.tasks.codebooks.codebook import Codebook, Loss
from steinhaus.tasks.codebooks.encoding import measure_loss
from steinhaus.tasks.codebooks.parts import over_parts, working_type
from steinhaus.tasks.codebooks.residual import level_centers

# A level is trained on so many residuals for each centre: the most, if they fit the bytes.
_MOST_PER_CENTER, _LEAST_PER_CENTER, _RESIDUAL_BYTES = 256, 32, 2**29
# A partial code with this many times the best one's error hardly ever wins, and earns no centres.
_MOST_ERROR_RATIO = 2
_BATCH_VALUES = 2**22


class Plan(NamedTuple):
    k: int
    subspaces: int = 1
    levels: int = 1
    balanced: bool = False
    effort: str = "quick"
    device: str = "cpu"


class _Part(NamedTuple):
    centers: Array  # of shape (levels, k, columns), each level by falling cluster size
    loss: Loss
    penalties: Array | None = None


def train(vectors: Array, plan: Plan, seed: int) -> tuple[Codebook, Loss]:
    """Return a codebook without names, and the loss of encoding these vectors with it."""
    method = _balanced if plan.balanced else _residual if plan.levels > 1 else _plain
    shape = len(vectors), vectors.shape[1] // plan.subspaces
    is_small = vectors.size <= _BATCH_VALUES and plan.subspaces > 1
    if method is _plain and is_small and suits_batch(*shape, plan.k, plan.effort, plan.device):
        return _train_at_once(vectors, plan, np.random.default_rng(seed))
    generators = np.random.default_rng(seed).spawn(plan.subspaces)
    with contextlib.ExitStack() as stack:
        if method is _residual:  # BLAS adds in another order on more threads
            stack.enter_context(one_blas_thread())
        if method is _balanced:  # a codebook need not converge, nor have distinct centres
            from sklearn.exceptions import ConvergenceWarning

            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore", ConvergenceWarning)
        parts = over_parts(
            lambda part, rows, n_threads: method(rows, plan, n_threads, generators[part]),
            vectors,
            plan.subspaces,
            working_type(vectors.dtype),
            plan.device,
        )
    centers, losses, penalties = zip(*parts, strict=True)
    book = Codebook(
        np.concatenate(centers),
        [],
        plan.levels,
        np.concatenate(penalties) if plan.balanced else None,
    )
    return book, Loss.total(list(losses))


def _train_at_once(vectors: Array, plan: Plan, rng: np.random.Generator) -> tuple[Codebook, Loss]:
    """Train all subspaces in one call, as the Python for each would take longer than its fit."""
    n_parts, k = plan.subspaces, plan.k
    parts = np.asarray(vectors).reshape(len(vectors), n_parts, -1).swapaxes(0, 1)
    rows = parts.astype(working_type(vectors.dtype), order="C").reshape(-1, parts.shape[2])
    centers, labels = cluster_batch(rows, n_parts, k, default_thread_count(), rng)
    firsts = k * np.arange(n_parts, dtype=np.int32)
    labels += firsts.repeat(len(vectors))
    loss = measure_loss(rows, centers[None], 1, labels[:, None])
    # Among the sizes, a subspace's rank counts for more than any number of rows.
    ranks = np.bincount(labels, minlength=len(centers)) - firsts.repeat(k) * np.int64(len(rows))
    return Codebook(centers[standard_order(ranks, centers)].reshape(n_parts, k, -1), []), loss


def _plain(rows: Array, plan: Plan, n_threads: int, rng: np.random.Generator) -> _Part:
    centers, labels = cluster(rows, plan.k, plan.effort, plan.device, n_threads, rng)
    loss = measure_loss(rows, centers[None], 1, labels[:, None])
    order = standard_order(np.bincount(labels, minlength=plan.k), centers)
    return _Part(centers[None, order], loss)


def _residual(rows: Array, plan: Plan, n_threads: int, rng: np.random.Generator) -> _Part:
    """Train each level on the residuals of the best partial codes that the beam holds."""
    Dataset(rows, n_threads=n_threads)  # refuses bad values, in the sample or not
    fitting = max(_RESIDUAL_BYTES // rows[0].nbytes, _LEAST_PER_CENTER * plan.k)
    most = min(max(_MOST_PER_CENTER * plan.k, 2**16), fitting)
    sample = rows if len(rows) <= most else rows[np.sort(rng.choice(len(rows), most, False))]
    centers = np.zeros((plan.levels, plan.k, rows.shape[1]), rows.dtype)
    codes, levels = empty_codes(len(sample)), []
    for level in range(plan.levels):
        n_used = min(most // len(sample), codes.shape[1])
        found, sizes = level_centers(
            _promising_residuals(sample, centers, np.ascontiguousarray(codes[:, :n_used])),
            len(sample),
            plan.k,
            lambda projected: cluster(projected, plan.k, plan.effort, plan.device, n_threads, rng)[
                1
            ],
            rng,
        )
        centers[level] = found[standard_order(sizes, found)]
        levels.append(Level(centers[level], None))
        codes = search(sample, centers, levels[-1:], codes, DEFAULT_BEAM, n_threads)
    if sample is not rows:
        codes = search(rows, centers, levels, empty_codes(len(rows)), DEFAULT_BEAM, n_threads, 1)
    best = np.ascontiguousarray(codes[:, 0])
    return _Part(centers, measure_loss(rows, centers, plan.levels, best))


def _promising_residuals(rows: Array, centers: Array, codes: Array) -> Array:
    """Return the codes' residuals, with a row's best in place of those that are far worse."""
    residuals = residuals_of(rows, centers, codes)
    if codes.shape[1] > 1:
        errors = np.einsum("ij,ij->i", residuals, residuals, dtype=np.float64).reshape(
            len(rows), -1
        )
        hopeless = np.flatnonzero(errors > _MOST_ERROR_RATIO * errors[:, :1])
        residuals[hopeless] = residuals[hopeless - hopeless % codes.shape[1]]
    return residuals


def _balanced(rows: Array, plan: Plan, n_threads: int, rng: np.random.Generator) -> _Part:
    """Balance each level on what the codes of the earlier ones leave."""
    from steinhaus.methods.balanced.estimator import BalancedKMeans  # it imports scikit-learn

    centers = np.zeros((plan.levels, plan.k, rows.shape[1]), rows.dtype)
    penalties, codes = np.empty(centers.shape[:2]), empty_codes(len(rows))
    for level in range(plan.levels):
        model = BalancedKMeans(
            plan.k, max_iter=QUICK_ITERATIONS, random_state=rng, n_threads=n_threads
        ).fit(residuals_of(rows, centers, codes) if level else rows)
        centers[level], penalties[level] = model.cluster_centers_, model.penalties_
        codes = search(
            rows, centers, [Level(centers[level], penalties[level])], codes, 1, n_threads
        )
    best = np.ascontiguousarray(codes[:, 0])
    return _Part(centers, measure_loss(rows, centers, plan.levels, best), penalties)
