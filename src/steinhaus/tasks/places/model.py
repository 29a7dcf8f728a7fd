"""The model that labels other places."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.base.public import public
from steinhaus.io.model_checks import are_within, require, require_array
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.fit.segments import Segmented
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.prepare.preparation import Preparation
from steinhaus.tables.prepare.rows import Rows
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store.table import ReadOptions, Table
from steinhaus.tables.track.tracking import Tracking, shares_of
from steinhaus.tasks.places.globe import kilometres, read_places


@public
@dataclass(frozen=True, repr=False, eq=False)
class PlaceModel(Segmented):
    """The columns of the coordinates, with the estimator that was fitted to their points.

    Attributes
    ----------
    estimator
        It takes x, y and z in kilometres from the Earth's centre.
    centers : ndarray of shape (k, 3)
        The clusters' directions from there, of unit length.
    far : float
        The largest distance of a training row from its centre, in kilometres.
    sizes : list of int or None
        The training rows of each segment, and last those in none. Version 0.2.0 stored none.
    names, missing, outcomes, weights
        As in `TableModel`.
    """

    latitude: str
    longitude: str
    estimator: BaseEstimator
    centers: np.ndarray
    names: list[str]
    far: float
    missing: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    sizes: list[int] | None = None
    weights: str | None = None

    def _check_stored(self) -> None:
        k = self.check_segments()
        taken = self.estimator.n_features_in_
        require(taken == 3, f"the estimator takes {taken} columns, expected 3")
        require_array(self.centers, (k, 3), "centers")
        require(are_within([self.centers], 2), "centers must have unit length")
        require(
            self.sizes is None or len(self.sizes) == len(self.names) + 1,
            "sizes do not suit the names",
        )

    @property
    def columns(self) -> list[str]:
        return [self.latitude, self.longitude]

    def predict(self, table: TableSource) -> np.ndarray:
        """Return the cluster of each row of a file or frame. Columns are matched by name."""
        return self.label(read_table(table, ReadOptions(missing=self.missing))).labels

    def label(self, table: Table) -> LabelledTable:
        points, places = read_places(table, self.latitude, self.longitude)
        if not len(places) and len(table) > 2:
            raise InputError(
                f"none of the {len(table):,} rows has both {quoted(self.latitude)} and "
                f"{quoted(self.longitude)}; fill them in"
            )
        rows = Rows(points, None, places, Preparation("none", []))
        labels = rows.predicted(self.estimator)[:]
        distances = to_centers(points, labels, self.centers)
        labels, distances = rows.over_table(table, self.to_segments(labels), distances)
        notes = table.notes + unplaced_notes(len(table) - len(rows))
        if count := int(np.count_nonzero(distances > 2 * self.far + 0.1)):
            notes.append(
                f"Warning: {counted(count, 'row')} with over twice the distance of any training "
                f"row, up to {np.nanmax(distances):,.1f} km. Check the coordinates and their order."
            )
        result = LabelledTable.of(self, table, labels, distances, notes)
        if self.sizes is None:
            return result
        now = shares_of([*result.sizes, result.noise])
        return replace(result, tracking=Tracking(shares_of(self.sizes), now))

    def __repr__(self) -> str:
        return f"PlaceModel(k={len(self.numbers)}, columns={self.columns})"


def to_centers(points: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Return each point's kilometres to its cluster's centre, or for noise to the nearest one."""
    if (is_noise := labels < 0).any():
        labels, noise = labels.copy(), points[is_noise]
        labels[is_noise] = KDTree(centers).query(noise / np.linalg.norm(noise, axis=1)[:, None])[1]
    return kilometres(points, centers.take(labels, axis=0)).round(6)


def unplaced_notes(count: int) -> list[str]:
    return [f"No position, and so no cluster, for {counted(count, 'row')}."] * (count > 0)
