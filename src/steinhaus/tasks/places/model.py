"""All that is needed to label other places."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from steinhaus.base.errors import InputError, counted
from steinhaus.base.public import public
from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.prepare.outcomes import Outcome
from steinhaus.tables.read.reader import TableSource, read_table
from steinhaus.tables.store.table import ReadOptions, Table
from steinhaus.tasks.places.globe import kilometres, read_places


@public
@dataclass(frozen=True, repr=False, eq=False)
class PlaceModel:
    """The columns of the coordinates, with the estimator that was fitted to their points.

    Attributes
    ----------
    estimator
        It takes x, y and z in kilometres from the Earth's centre.
    centers : ndarray of shape (k, 3)
        The clusters' directions from there, of unit length.
    far : float
        The largest distance of a training row from its centre, in kilometres.
    names, missing, outcomes
        As in `TableModel`.
    """

    latitude: str
    longitude: str
    estimator: Any
    centers: np.ndarray
    names: list[str]
    far: float
    missing: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    def predict(self, table: TableSource) -> np.ndarray:
        """The cluster of each row of a file or frame, whose columns are matched by name."""
        return self.label(read_table(table, ReadOptions(missing=self.missing))).labels

    def label(self, table: Table) -> LabelledTable:
        points, rows = read_places(table, self.latitude, self.longitude)
        labels, distances = np.full(len(table), -1), np.full(len(table), np.nan)
        if len(rows):
            try:
                labels[rows] = self.estimator.predict(points)
            except ValueError as error:
                raise InputError(f"the model cannot label these rows: {error}") from error
            distances[rows] = to_centers(points, labels[rows], self.centers)
        notes = table.notes + unplaced_notes(len(table) - len(rows))
        if count := int(np.count_nonzero(distances > 2 * self.far + 0.1)):
            notes.append(
                f"Warning: {counted(count, 'row')} with over twice the distance of any training "
                f"row, up to {np.nanmax(distances):,.1f} km. Check the coordinates and their order."
            )
        return LabelledTable(table, labels, distances, self.names, notes, outcomes=self.outcomes)

    def __repr__(self) -> str:
        return f"PlaceModel(k={len(self.names)}, columns={[self.latitude, self.longitude]})"


def to_centers(points: np.ndarray, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Each point's kilometres to its own centre, or for noise to the nearest one."""
    labels, is_noise = labels.copy(), labels < 0
    noise = points[is_noise]
    labels[is_noise] = KDTree(centers).query(noise / np.linalg.norm(noise, axis=1)[:, None])[1]
    return kilometres(points, centers[labels]).round(6)


def unplaced_notes(count: int) -> list[str]:
    return [f"No position, and so no cluster, for {counted(count, 'row')}."] * (count > 0)
