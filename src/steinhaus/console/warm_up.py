"""Tiny jobs that compile the kernels which a command needs last, run by `console.precompile`."""

import sys
from collections.abc import Callable

import numpy as np
import scipy.sparse

from steinhaus.console.precompile import marker
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.means.update import Means
from steinhaus.core.passes import assigned_distances, nearest_centers, runners_up
from steinhaus.kmeans.swaps.state import SwapSearch
from steinhaus.methods.mixture.gaussians import Mixture
from steinhaus.methods.mixture.passes import MixturePasses

_ROWS = np.eye(4)
_LABELS = np.arange(4, dtype=np.int32) % 2


def _centers(rows: np.ndarray | scipy.sparse.csr_array, screen: bool = False) -> CenterSet:
    return CenterSet.at(Dataset(rows), _ROWS[:2], screen)


def _means(centers: CenterSet) -> None:
    means = Means(centers)
    means.move_centers(means.tally_all(_LABELS))
    assigned_distances(centers, _LABELS)


def _search_and_means(rows: np.ndarray | scipy.sparse.csr_array) -> None:
    centers = _centers(rows)
    SwapSearch(centers, _LABELS).run_round(np.zeros(1), 0.0, 0.0)
    _means(centers)
    runners_up(centers, _LABELS)


def _screened_pass() -> None:
    centers = _centers(_ROWS.astype(np.float32), screen=True)
    nearest_centers(centers)
    _means(centers)


def _mixture() -> None:
    mixture = Mixture.of("full", np.ones(1), np.zeros((1, 4)), np.eye(4)[None], 1)
    passes = MixturePasses(Dataset(_ROWS), "full", 1)
    passes.describe(mixture)
    passes.moments(mixture, mixture.means, passes.no_labels())


WARM_UPS: dict[str, Callable[[], None]] = {
    "table": lambda: _search_and_means(_ROWS),
    "pixels": lambda: _search_and_means(_ROWS.astype(np.float32)),
    "texts": lambda: _search_and_means(scipy.sparse.csr_array(_ROWS, dtype=np.float32)),
    "means": lambda: _means(_centers(_ROWS)),
    "vectors": _screened_pass,
    "mixture": _mixture,
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        WARM_UPS[name]()
        marker(name).touch()
