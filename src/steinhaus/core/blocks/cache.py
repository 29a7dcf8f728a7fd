"""What a process remembers about its blocks between passes. Losing it changes no result."""

import uuid
from collections.abc import Callable

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.core.dataset import Dataset
from steinhaus.io.scratch import ScratchFile

#: Overwrites a block's labels with those that follow from its rows.
Writer = Callable[[Dataset, Array], object]


class Labels:
    """A handle on the labels of all blocks, which holds only the way to compute them again.

    Without a writer, no row has a label yet.
    """

    version = 0  # in pickles of 0.2.0

    def __init__(self, writer: Writer | None = None) -> None:
        self.writer = writer
        self.version = uuid.uuid4().int


class Cache:
    """Each block's latest labels, and the running state of one run of the loop.

    Labels may take half of `memory`. The rest of them go to a file that has no name.
    """

    def __init__(self, memory: int) -> None:
        self.memory = memory
        self.lloyd_pass: object = None
        self._versions: dict[int, int] = {}
        self._held: dict[int, Array] = {}
        self._spilled: dict[int, tuple[int, np.dtype]] = {}
        self._file = ScratchFile()
        self._free_bytes = memory / 2

    def __reduce__(self) -> tuple[type, tuple[int]]:
        """Pickle as an empty cache, since its contents belong to this process."""
        return Cache, (self.memory,)

    def labels_of(self, block: Dataset, labels: Labels) -> Array:
        """Return the block's labels. The cache may share the array: to change it, use `take`."""
        key = block.first_row
        if self._versions.get(key) != labels.version:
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
        self._versions.pop(block.first_row, None)
        return values

    def put(self, block: Dataset, version: int, values: Array) -> None:
        key = block.first_row
        if key not in self._held and values.nbytes > self._free_bytes:
            self._spill(key, values)
        else:
            self._free_bytes -= values.nbytes * (key not in self._held)
            self._held[key] = values
        self._versions[key] = version

    def _spill(self, key: int, values: Array) -> None:
        # Rows of no weight may keep the label -1.
        narrow = values.astype(np.min_scalar_type(-int(values.max()) - 2))
        # Each block has a fixed offset, with space for the widest labels.
        self._file.write(offset := key * values.itemsize, narrow)
        self._spilled[key] = offset, narrow.dtype
