"""Rows that this process cannot index as one array: in a file, on a cluster or on a GPU.

The algorithms reach them only through whole passes. Centres stay here, in a `CenterSet`.
"""

import copy
import zlib
from abc import ABC, abstractmethod
from typing import Any, Self

from steinhaus.base.arrays import Array
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset, measure_magnitudes
from steinhaus.core.labelling.choice import label_rows
from steinhaus.core.partition import LloydSteps, Partition
from steinhaus.core.passes import renumber
from steinhaus.core.sampling.priority import Draw, SampleRequest, finish_draw, sample_rows
from steinhaus.core.units import Units


class RemoteDataset(Units, ABC):
    """Dense rows. Their labels stay with them, and the algorithms pass on only a handle."""

    #: A key of `backends.BACKENDS`.
    backend: str

    @abstractmethod
    def points(self, rows: Array) -> Array:
        """Return the values of the given rows."""

    @abstractmethod
    def partition(self, centers: CenterSet, algorithm: str) -> LloydSteps:
        """Return the state of one run of the loop, which moves these centres."""

    @abstractmethod
    def draw(self, request: SampleRequest, labels: Any = None) -> Draw:
        """Draw a weighted sample. `labels`, if given, are those of the request's points."""

    @abstractmethod
    def export_labels(self, points: Array, labels: Any = None, order: Array | None = None) -> Any:
        """Return the index of each row's nearest point, in the form that users get.

        Given `labels` are used in place of a new pass, with cluster `order[i]` renumbered to i.
        """

    @abstractmethod
    def checksum(self) -> int:
        """Return a number that changes with any value or weight."""

    def covering(self, points: Array) -> Self:
        """Return these rows in a frame that also holds the points."""
        largest = measure_magnitudes(points)[0]
        if largest <= self.summary.largest:
            return self
        wider = copy.copy(self)
        vars(wider).pop("rounders", None)
        Units.__init__(wider, self.summary._replace(largest=largest), self.n_threads, self.memory)
        return wider


AnyDataset = Dataset | RemoteDataset


def new_partition(centers: CenterSet, algorithm: str, hints: Array | None = None) -> LloydSteps:
    if isinstance(centers.data, RemoteDataset):
        return centers.data.partition(centers, algorithm)
    return Partition(centers, algorithm, hints)


def draw_rows(data: AnyDataset, request: SampleRequest, labels: Any = None) -> Draw:
    if isinstance(data, RemoteDataset):
        return data.draw(request, labels)
    return finish_draw(request, *sample_rows(data, request, labels))


def export_labels(data: AnyDataset, points: Array, labels: Any, order: Array | None) -> Any:
    """Return what `RemoteDataset.export_labels` does, also for rows in memory."""
    if isinstance(data, RemoteDataset):
        return data.export_labels(points, labels, order)
    if labels is None:
        return label_rows(CenterSet.at(data, points))
    return labels if order is None else renumber(labels, order)


def checksum(data: AnyDataset) -> int:
    if isinstance(data, RemoteDataset):
        return data.checksum()
    total = 0
    for part in (*(data.rows if data.is_sparse else [data.rows]), data.weights):
        total = zlib.crc32(part.data, total)
    return total


def stand_in(data: AnyDataset, points: Array, weights: Array | None) -> Dataset:
    """Return weighted points as a dataset in memory, with the settings of `data`."""
    return Dataset(
        points, weights, n_threads=data.n_threads, memory=data.memory, on_sphere=data.on_sphere
    )
