"""Arrays that are mapped from a file: reading them ahead, and keeping them out of our memory."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from steinhaus.base.errors import InputError

# A fault on one page has the system read at least this much around it.
_FAULT_BYTES = 2**17


def memmap_under(array: object) -> np.memmap | None:
    """Return the `np.memmap` of which an array is a view, if any."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


class Pages:
    """The mapping under an array. For an array in memory, the methods do nothing."""

    def __init__(self, array: np.ndarray | None) -> None:
        self._memmap: Any = memmap_under(array)
        self._first_state = self._state()

    def _state(self) -> tuple[int, int] | None:
        if self._memmap is None:
            return None
        name = self._memmap.filename
        modified = Path(name).stat().st_mtime_ns if name and Path(name).exists() else 0
        return self._memmap.base.size(), modified

    def check(self) -> None:
        """Refuse a file that has changed. Reading past its end would kill the process."""
        if (state := self._state()) is None:
            return
        name = repr(str(self._memmap.filename)) if self._memmap.filename else "the mapped file"
        if state[0] < self._memmap.offset + self._memmap.nbytes:
            raise InputError(f"{name} was cut off while in use; write it again")
        # A file that was only removed stays readable.
        if state != self._first_state and state[1]:
            raise InputError(f"{name} changed while in use; run again once it is complete")

    def fetch(self, rows: np.ndarray) -> None:
        """Have these rows read from the disk. It does not hold the GIL."""
        if self._memmap is not None:
            rows[:: _FAULT_BYTES // rows.strides[0] or 1, :: _FAULT_BYTES // rows.itemsize].copy()

    def release(self, rows: np.ndarray) -> None:
        """Leave these rows to the system's cache. Those that only we have changed must stay."""
        if self._memmap is None or self._memmap.mode == "c" or not hasattr(mmap, "MADV_DONTNEED"):
            return
        mapping, (low, high) = self._memmap.base, byte_bounds(rows)
        address = byte_bounds(np.frombuffer(mapping, np.uint8))[0]
        start = (low - address) // mmap.PAGESIZE * mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, high - address - start)
