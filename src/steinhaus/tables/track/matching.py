"""Which clusters of a refit continue the segments of the earlier model.

Both models label the new rows, and their clusters are paired by the rows that they share, as in
Spiliopoulou, Ntoutsi, Theodoridis and Schult, "MONIC: modeling and monitoring cluster transitions",
KDD 2006.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which imports its slow `optimize` only on first use
from scipy.spatial.distance import cdist

from steinhaus.selection.alignment import count_pairs
from steinhaus.tables.fit.model import Assignment, TableModel
from steinhaus.tables.fit.quality import STABLE
from steinhaus.tables.formatting import percent, shortened
from steinhaus.tables.store import spans
from steinhaus.tables.store.spans import Source
from steinhaus.tables.track.tracking import SegmentChange, Status, Tracking

_SAME = 0.25  # the least Jaccard overlap of a cluster with the one that it continues
_SHIFT = 0.5  # of a centre, in standard deviations of a column
_STANDARD_ERRORS = 4
_SAMPLED_ROWS = 5_000
_GROWTH, _LEAST_GROWTH = 2, 0.02  # the factor and the difference by which a share must change


@dataclass(frozen=True, eq=False)
class Matching:
    """The clusters that the earlier model gives the new rows, and those of the refit."""

    earlier: TableModel
    old: Assignment
    labels: Source
    centers: np.ndarray
    least: int = 0  # the segments that were asked for

    @cached_property
    def counts(self) -> np.ndarray:
        """Return the rows by old and new cluster. The last of each is the noise."""
        n_old, n_new = len(self.earlier.centers) + 1, len(self.centers) + 1
        return np.asarray(
            spans.total(
                lambda old, new: count_pairs(old % n_old, new % n_new, (n_old, n_new)),
                self.old.labels,
                self.labels,
            )
        )

    @cached_property
    def sources(self) -> np.ndarray:
        """Return for each new cluster the old one that it continues, or -1."""
        segments = self.earlier.center_segments
        overlaps = _overlaps(self.counts)[:-1, :-1] * ~self._are_elsewhere()
        sources = np.full(len(self.centers), -1)
        old, new = scipy.optimize.linear_sum_assignment(
            np.where(overlaps >= _SAME, overlaps, 0), maximize=True
        )
        are_same = overlaps[old, new] >= _SAME
        sources[new[are_same]] = old[are_same]
        # Within a merged segment, it does not matter how the parts divide the rows.
        for new in np.flatnonzero(sources < 0):
            old = overlaps[:, new].argmax()
            parts = segments == segments[old]
            is_inside = 2 * self.counts[:-1][parts, new].sum() > self.counts[:, new].sum()
            if parts.sum() > 1 and is_inside and overlaps[old, new]:
                sources[new] = old
        # To have as many segments as were asked for, the loosest parts leave the merged ones.
        for new in np.argsort(overlaps[sources, range(len(sources))], kind="stable"):
            kept = segments[sources[sources >= 0]]
            is_part = sources[new] >= 0 and np.count_nonzero(kept == segments[sources[new]]) > 1
            if is_part and len({*kept}) + np.count_nonzero(sources < 0) < self.least:
                sources[new] = -1
        return sources

    def _are_elsewhere(self) -> np.ndarray:
        """Mark the pairs whose new cluster lies where the old one had no rows.

        The old model puts even a new kind of row into one of its clusters.
        """
        centers = self.earlier.centers
        between = cdist(centers, centers) + np.diag(np.full(len(centers), np.inf))
        has_left = cdist(centers, self.centers) > between.min(axis=1, keepdims=True) / 2
        return np.asarray(has_left & self._are_remote)

    @cached_property
    def _are_remote(self) -> np.ndarray:
        """Mark the new clusters most of whose rows are far from every old centre.

        If all are, the whole table has drifted, and that tells nothing about any one of them.
        """
        far, n_new = self.earlier.far, len(self.centers)
        n_far = spans.total(
            lambda new, distances: np.bincount(new[(new >= 0) & (distances > far)], None, n_new),
            self.labels,
            self.old.distances,
        )
        are_far = 2 * n_far > self._sizes[:-1]
        return np.asarray(are_far & ~are_far.all())

    @cached_property
    def segment_of(self) -> np.ndarray:
        """Return each new cluster's segment. A new segment gets a number that was never in use."""
        is_new = self.sources < 0
        fresh = len(self.earlier.names) + is_new.cumsum() - 1
        return np.where(is_new, fresh, self.earlier.center_segments[self.sources])

    @property
    def n_numbers(self) -> int:
        return max(len(self.earlier.names), int(self.segment_of.max()) + 1)

    @cached_property
    def segment_counts(self) -> np.ndarray:
        """Return the rows by old and new segment. The last of each is the noise."""
        counts = np.zeros((self.n_numbers + 1,) * 2, int)
        places = np.ix_(np.r_[self.earlier.center_segments, -1], np.r_[self.segment_of, -1])
        np.add.at(counts, places, self.counts)
        return counts

    @property
    def agreement(self) -> float:
        return float(np.trace(self.segment_counts) / self.segment_counts.sum())

    def changes(self, shares: Tracking) -> Iterator[SegmentChange]:
        counts = self.segment_counts
        # A segment has lost nothing if rows that were never like its own now have one for them.
        unlike = self.segment_of[self._are_remote & (self.sources < 0)]
        overlaps = _overlaps(counts * ~np.isin(range(len(counts)), unlike)).diagonal()
        before, after = set(self.earlier.numbers), set(self.segment_of.tolist())
        for number in sorted(before | after):
            overlap = float(overlaps[number])
            if number not in after:
                detail = _mostly(counts[number], "of its rows are now in", "it has no rows now")
                yield SegmentChange(number, "vanished", overlap, detail)
            elif number in unlike:
                yield SegmentChange(number, "new", overlap, "its rows are far from all old centres")
            elif number not in before:
                detail = _mostly(counts[:, number], "of its rows would have been in", "it is empty")
                yield SegmentChange(number, "new", overlap, detail)
            else:
                reasons = [*self._shifts(number), *_growth(number, shares)]
                if overlap < STABLE:
                    reasons.append(f"the old and the new segment overlap by {percent(overlap)}")
                status: Status = "changed" if reasons else "kept"
                yield SegmentChange(number, status, overlap, "; ".join(reasons))

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.asarray(self.counts.sum(axis=0))

    @cached_property
    def _steps(self) -> np.ndarray:
        """Return how far each centre is from the one that it continues, in standard deviations."""
        deviations = self.old.rows.sample(_SAMPLED_ROWS, 0).matrix.T.copy().std(axis=1)
        steps = self.centers - self.earlier.centers[self.sources]
        return np.asarray(steps / np.where(deviations > 0, deviations, np.inf))

    def _shifts(self, number: int) -> Iterator[str]:
        """Name the two columns in which a segment's centre moved most, if it moved far."""
        parts = np.flatnonzero(self.segment_of == number)
        sizes = self._sizes[parts]
        # A medoid is one row, which differs from the next by chance.
        if self.earlier.method == "kmedoids" or not (size := sizes.sum()):
            return
        shifts = (self._steps[parts] * sizes[:, None]).sum(axis=0) / size
        least = max(_SHIFT, _STANDARD_ERRORS / size**0.5)
        for at in (-abs(shifts)).argsort(kind="stable")[:2]:
            if abs(shifts[at]) >= least:
                name = self.earlier.preparation.names[at]
                words = (
                    ("lower", "higher") if name in self.earlier.columns else ("rarer", "commoner")
                )
                yield f"{shortened(name)} is {words[int(shifts[at] > 0)]}"


def _overlaps(counts: np.ndarray) -> np.ndarray:
    unions = counts.sum(axis=1, keepdims=True) + counts.sum(axis=0) - counts
    return np.asarray(counts / np.maximum(unions, 1))


def _growth(number: int, shares: Tracking) -> Iterator[str]:
    if shares.then is not None:
        then, now = shares.then[number], shares.now[number]
        if max(then, now) >= _GROWTH * min(then, now) and abs(now - then) >= _LEAST_GROWTH:
            yield f"its share went from {percent(then)} to {percent(now)}"


def _mostly(counts: np.ndarray, words: str, if_empty: str) -> str:
    if not counts.any():
        return if_empty
    most = int(counts.argmax())
    place = f"segment {most}" if most < len(counts) - 1 else "no segment"
    return f"{percent(counts[most] / counts.sum())} {words} {place}"
