"""What the assigners share, and the one that scores every pair."""

from collections.abc import Callable

from steinhaus.base import tuning
from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.core.scoring.nearest import assign_all

#: Called as `tally(start, stop, thread)` once a span's labels are final.
Tally = Callable[[int, int, int], int]


class Assigner:
    """Scores all centres for all rows. Subclasses skip what their bounds rule out.

    For rows in blocks it starts with no labels, and a pass is `prepare`, then `set_rows` and
    `sweep` for each block, then `record_work`.

    Attributes
    ----------
    row_work : float
        What the last pass cost per row, in multiply-adds. Only speed depends on it.
    """

    name = "lloyd"
    #: Whether the pass that is prepared skips centres even for rows whose bounds are new.
    prunes_by_labels = False

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        self.centers, self.labels = centers, labels
        self.data: Dataset = centers.data
        self.load_work = tuning.LOAD_WORK * self.data.row_work + 100
        self.full_work = self.load_work + len(centers) * centers.pair_work
        self.row_work = self.full_work
        self.sweep_work = 0.0

    def assign(self, shifts: Array | None, tally: Tally) -> tuple[int, int]:
        """Bring the labels up to date; return the number of moved rows and of exact ties.

        `shifts` is at least how far each centre went since the last pass, or None if the labels
        hold nothing yet.
        """
        self.prepare(shifts)
        ties, n_loaded, pairs, moved = self.sweep(tally)
        self.record_work(self.data.n_rows, n_loaded, pairs)
        return moved, ties

    def new_row_bounds(self, n_rows: int) -> tuple[Array, ...]:
        """Return bounds that rule nothing out yet."""
        return ()

    def set_rows(self, data: Dataset, labels: Array, row_bounds: tuple[Array, ...]) -> None:
        """Go on with other rows, whose bounds are new or from the pass before."""
        self.data, self.labels = data, labels

    def sweep(self, tally: Tally) -> list[int]:
        """Label the rows; return the sums of what `assign_span` and `tally` return."""

        def label_and_tally(start: int, stop: int, thread: int) -> tuple[int, ...]:
            return (*self.assign_span(start, stop, thread), tally(start, stop, thread))

        counts = self.data.over_rows(label_and_tally, self.row_work, self.full_work)
        return list(map(sum, zip(*counts, strict=True)))

    def record_work(self, n_rows: int, n_loaded: int, pairs: int) -> None:
        work = n_loaded * self.load_work + pairs * self.centers.pair_work
        self.row_work = self.sweep_work + work / n_rows

    def prepare(self, shifts: Array | None) -> None:
        """Do the part of a pass that concerns the centres alone."""

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        """Label a span; return the exact ties met, the rows read and the pairs scored."""
        centers = self.centers
        work = centers.workspaces[thread]
        ties = assign_all(self.data.rows, start, stop, centers.encoded, self.labels, work)
        return ties, stop - start, (stop - start) * len(centers)
