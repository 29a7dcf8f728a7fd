"""What the assigners share, and the one that scores every pair."""

from collections.abc import Callable

from steinhaus.engine.centers import CenterSet
from steinhaus.kernels.layouts import Array
from steinhaus.kernels.nearest import assign_all

#: Called as `tally(start, stop, thread)` once a span's labels are final.
Tally = Callable[[int, int, int], int]


class Assigner:
    """Scores all centres for all rows. Subclasses skip what their bounds rule out.

    Attributes
    ----------
    row_work : float
        What the last pass cost per row, in multiply-adds. Only speed depends on it.
    """

    name = "lloyd"

    def __init__(self, centers: CenterSet, labels: Array) -> None:
        self.centers, self.labels, self.data = centers, labels, centers.data
        self.load_work = 8 * self.data.row_work + 100
        self.full_work = self.load_work + len(centers) * centers.pair_work
        self.row_work = self.full_work
        self.sweep_work = 0.0

    def assign(self, shifts: Array | None, tally: Tally) -> tuple[int, int]:
        """Bring the labels up to date; return the number of moved rows and of exact ties.

        `shifts` is at least how far each centre went since the last pass, or None if the labels
        hold nothing yet.
        """
        self.prepare(shifts)

        def label_and_tally(start: int, stop: int, thread: int) -> tuple[int, ...]:
            return (*self.assign_span(start, stop, thread), tally(start, stop, thread))

        counts = self.data.over_rows(label_and_tally, self.row_work, self.full_work)
        ties, n_loaded, pairs, moved = map(sum, zip(*counts, strict=True))
        self.record_work(n_loaded, pairs)
        return moved, ties

    def record_work(self, n_loaded: int, pairs: int) -> None:
        work = n_loaded * self.load_work + pairs * self.centers.pair_work
        self.row_work = self.sweep_work + work / self.data.n_rows

    def prepare(self, shifts: Array | None) -> None:
        """Do the part of a pass that concerns the centres alone."""

    def assign_span(self, start: int, stop: int, thread: int) -> tuple[int, int, int]:
        """Label a span; return the exact ties met, the rows read and the pairs scored."""
        centers = self.centers
        work = centers.workspaces[thread]
        ties = assign_all(self.data.rows, start, stop, centers.encoded, self.labels, work)
        return ties, stop - start, (stop - start) * len(centers)
