"""Fixed centres in each form that checked rows call for, and the choice among the searches."""

import weakref

import numpy as np

from steinhaus.base import tuning
from steinhaus.base.arrays import Array, Matrix
from steinhaus.base.scratch import PerThread, aligned_zeros, read_only
from steinhaus.base.threads import run_spans
from steinhaus.core.centers import CenterSet, screen_suits
from steinhaus.core.dataset import Dataset, measure_magnitudes
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.matrices import in_row_order
from steinhaus.core.serving.direct import DirectCenters
from steinhaus.core.serving.kernels import have_same_bits, search_sparse
from steinhaus.core.serving.tiles import CenterTiles, choice_work, new_selection, require_finite
from steinhaus.core.sphere import unit_rows

# From so many rows on, if they outnumber the centres, `label_rows` repays its setting up. With
# integer scores it gains only by pruning, which needs more of them.
_MANY_ROWS, _MANY_SCREENED_ROWS = 500, 6400


class PreparedCenters:
    """A copy of finite float centres, which threads may share.

    On the sphere the centres have unit length, rows are scaled to it, and distances are one minus
    the cosines. Each form is made on first use; threads that race to it make equal ones.
    Dense rows may be in column order.
    """

    def __init__(self, centers: Array, on_sphere: bool = False) -> None:
        values = aligned_zeros(centers.shape, centers.dtype)
        values[:] = centers
        self.values = read_only(values)
        self.on_sphere = on_sphere
        self._largest = np.array([measure_magnitudes(self.values)[0]])
        n_centers, n_columns = centers.shape
        is_screened = screen_suits(n_columns, n_centers)
        self._many_rows = max(_MANY_SCREENED_ROWS if is_screened else _MANY_ROWS, n_centers)
        self._words = self.values.reshape(-1).view(np.int32)
        self._direct = DirectCenters(self.values[None])
        self._tiles: dict[np.dtype, CenterTiles] = {}
        self._for_sparse: dict[np.dtype, CenterSet] = {}

    def predict(self, matrix: Matrix, n_threads: int | None) -> Array:
        """Return each row's exact label."""
        rows, zero_rows = self._converted(matrix, n_threads)
        if not isinstance(rows, np.ndarray):
            labels = label_rows(self._beside_sparse(rows, n_threads))
        elif (found := self._direct.predict(rows, n_threads)) is not None:
            labels = found
        else:
            labels = self._predict_by_scores(in_row_order(rows, n_threads), n_threads)
        if zero_rows is not None:
            labels[zero_rows] = 0
        return labels

    def predict_directly(self, data: Dataset) -> Array | None:
        """Return the labels of rows in a type that holds the centres, if that is the quick way."""
        return None if data.is_sparse else self._direct.predict(data.matrix, data.n_threads)

    def _predict_by_scores(self, rows: Array, n_threads: int | None) -> Array:
        if len(rows) < self._many_rows:
            return self._tiles_in(rows.dtype).search(rows, 1, n_threads)[1].ravel()
        values = self.values.astype(rows.dtype, copy=False)
        data = Dataset(rows, n_threads=n_threads, also_cover=values, scan=False)
        return label_rows(CenterSet.at(data, values))

    def nearest(self, matrix: Matrix, n: int, n_threads: int | None) -> tuple[Array, Array]:
        """Return the distances and labels of each row's n nearest centres."""
        rows, zero_rows = self._converted(matrix, n_threads)
        if not isinstance(rows, np.ndarray):
            found = _search_sparse(self._beside_sparse(rows, n_threads), n)
        elif (ranked := self._direct.nearest(rows, n, n_threads)) is not None:
            found = ranked
        else:
            found = self._tiles_in(rows.dtype).search(in_row_order(rows, n_threads), n, n_threads)
        distances, labels = found
        if zero_rows is not None:
            distances *= distances / 2
            distances[zero_rows], labels[zero_rows] = 1, np.arange(n)
        return distances, labels

    def equals(self, centers: Array, n_threads: int | None) -> bool:
        """Return whether these centres have the bits of the copy."""
        if centers.shape != self.values.shape or centers.dtype != self.values.dtype:
            return False
        words = read_only(np.ravel(centers).view(np.int32))
        spans = run_spans(
            lambda start, stop, _: have_same_bits(words, self._words, start, stop),
            len(words),
            tuning.LOAD_WORK * len(words),
            n_threads,
        )
        return all(spans)

    def _converted(self, matrix: Matrix, n_threads: int | None) -> tuple[Matrix, Array | None]:
        """Return the rows in a type that holds the centres, and on the sphere which are zero."""
        zero_rows = None
        if self.on_sphere:
            matrix = in_row_order(matrix, n_threads) if isinstance(matrix, np.ndarray) else matrix
            matrix, zero_rows = unit_rows(matrix, n_threads)
        if matrix.dtype.itemsize < self.values.itemsize:
            matrix = matrix.astype(self.values.dtype)
        return matrix, zero_rows

    def _tiles_in(self, dtype: np.dtype) -> CenterTiles:
        if (tiles := self._tiles.get(dtype)) is None:
            tiles = self._tiles[dtype] = CenterTiles(self.values.astype(dtype, copy=False))
        return tiles

    def _beside_sparse(self, rows: Matrix, n_threads: int | None) -> CenterSet[Dataset]:
        data = Dataset(rows, n_threads=n_threads, also_cover=self._largest, scan=False)
        if (centers := self._for_sparse.get(data.dtype)) is None:
            # Made beside one row, so that the caller's rows are not kept alive.
            one_row = data.within_frame(data.matrix[:1])
            centers = self._for_sparse[data.dtype] = CenterSet.at(one_row, self.values)
        return centers.beside(data)


def _search_sparse(centers: CenterSet[Dataset], n: int) -> tuple[Array, Array]:
    data = centers.data
    found = np.empty((data.n_rows, n), data.dtype), np.empty((data.n_rows, n), np.int32)

    def new_scratch() -> tuple[Array, ...]:
        selection = new_selection(1, len(centers))
        selection.scores.fill(np.inf)
        return selection

    selections = PerThread(new_scratch)

    def search_span(start: int, stop: int, thread: int) -> bool:
        scratch = centers.workspaces[thread], selections[thread]
        return bool(search_sparse(data.rows, start, stop, centers.encoded, *found, *scratch))

    require_finite(data.over_rows(search_span, centers.scan_work + choice_work(n, data.row_work)))
    return found


_CACHE: dict[int, PreparedCenters] = {}


def prepared_for(centers: Array, on_sphere: bool, n_threads: int | None) -> PreparedCenters:
    """Return these centres prepared, anew only if the array is new or its contents have changed.

    The result lives as long as the array. It is kept here and not on the array's owner, whose
    state, pickles and clones therefore do not change.
    """
    if centers.dtype not in (np.float32, np.float64):
        return PreparedCenters(centers.astype(np.float64), on_sphere)
    known = _CACHE.get(key := id(centers))
    if known is not None and known.on_sphere == on_sphere and known.equals(centers, n_threads):
        return known
    prepared = _CACHE[key] = PreparedCenters(centers, on_sphere)
    if known is None:
        weakref.finalize(centers, _CACHE.pop, key, None)
    return prepared
