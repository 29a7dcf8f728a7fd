"""What a process remembers about its blocks between passes. Losing it changes no result."""

import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.io.spool import ScratchFile

#: Overwrites a block's labels with those that follow from its rows.
Writer = Callable[[Dataset, Array], Any]


class Labels:
    """Stands for the labels of all blocks. It holds only the way to make them again.

    Without a writer, no row has a label yet.
    """

    def __init__(self, writer: Writer | None = None) -> None:
        self.writer, self.stamp = writer, uuid.uuid4().int

    def become(self, other: "Labels") -> None:
        self.writer, self.stamp = other.writer, other.stamp


class Cache:
    """Each block's latest labels, and the running state of one run of the loop.

    Labels may take half of `memory`. The rest of them go to a file that has no name.
    """

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.sweep: Any = None
        self._stamps: dict[int, int] = {}
        self._held: dict[int, Array] = {}
        self._spilled: dict[int, tuple[int, np.dtype[Any]]] = {}
        self._file = ScratchFile()
        self._room = memory / 2

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process starts empty."""
        return Cache, (self.memory,)

    def labels_of(self, block: Dataset, labels: Labels) -> Array:
        """The array may be the cache's own: whoever changes it must `take` it instead."""
        key = block.first_row
        if self._stamps.get(key) != labels.stamp:
            made = np.full(block.n_rows, -1, np.int32)
            if labels.writer is not None:
                labels.writer(block, made)
            return made
        if key in self._held:
            return self._held[key]
        offset, dtype = self._spilled[key]
        return self._file.read(offset, block.n_rows * dtype.itemsize).view(dtype).astype(np.int32)

    def take(self, block: Dataset, labels: Labels) -> Array:
        values = self.labels_of(block, labels)
        self._stamps.pop(block.first_row, None)
        return values

    def put(self, block: Dataset, stamp: int, values: Array) -> None:
        key = block.first_row
        if key not in self._held and values.nbytes > self._room:
            self._spill(key, values)
        else:
            self._room -= values.nbytes * (key not in self._held)
            self._held[key] = values
        self._stamps[key] = stamp

    def _spill(self, key: int, values: Array) -> None:
        # Rows of no weight may keep the label -1.
        narrow = values.astype(np.min_scalar_type(-int(values.max()) - 2))
        # Each block has its place, with room for the widest labels.
        self._file.write(offset := key * values.itemsize, narrow)
        self._spilled[key] = offset, narrow.dtype
