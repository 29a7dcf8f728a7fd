"""Arrays that are mapped from a file: reading them safely, and keeping them out of our memory.

To touch a mapping whose file was just shortened kills the process. So where the file can be reached
it is read with system calls, and the array only tells where in it each value lies.
"""

import mmap
import os
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from steinhaus.base.errors import InputError

# A fault on one page has the system read at least this much around it.
_FAULT_BYTES = 2**17
# Values that need converting or gathering are read in pieces that stay in the processor's cache.
_PIECE_BYTES = 2**20
# A system call takes as long as copying this much.
_CALL_BYTES = 2**12


class OpenFile:
    """A descriptor of a mapped file, with the size and time that the file had at first."""

    def __init__(self, path: Path) -> None:
        self.stream = path.open("rb")
        weakref.finalize(self, self.stream.close)
        self.first_status = os.fstat(self.stream.fileno())

    def map(
        self, dtype: np.dtype, offset: int, shape: tuple[int, ...], is_fortran: bool = False
    ) -> np.ndarray:
        array = np.memmap(self.stream, dtype, "r", offset, shape, "F" if is_fortran else "C")
        vars(array)["open_file"] = self
        return np.asarray(array)


def memmap_under(array: object) -> np.memmap | None:
    """Return the `np.memmap` of which an array is a view, if any."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return array
        array = array.base
    return None


def _reopened(memmap: np.memmap, address: int) -> OpenFile | None:
    """Open a user's memmap again, if Linux confirms that its name still means the same file."""
    if memmap.filename is None or memmap.mode == "c":
        return None
    with suppress(OSError):
        file = OpenFile(Path(memmap.filename))
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            span, _, _, _, inode = line.split()[:5]
            low, high = (int(end, 16) for end in span.split(b"-"))
            if low <= address < high and int(inode) == file.first_status.st_ino:
                return file
    return None


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _address(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])


class Pages:
    """The mapping under an array. The methods also take an array in memory."""

    def __init__(self, array: np.ndarray | None) -> None:
        self._memmap = memmap_under(array)
        self._opened: OpenFile | None = getattr(self._memmap, "open_file", None)
        self._first_state = _state(self._opened.first_status) if self._opened else self._by_name()

    def _by_name(self) -> tuple[int, int, int] | None:
        with suppress(OSError):
            if name := getattr(self._memmap, "filename", None):
                return _state(Path(name).stat())
        return None

    @property
    def _mapping(self) -> mmap.mmap:
        assert self._memmap is not None and isinstance(self._memmap.base, mmap.mmap)
        return self._memmap.base

    @cached_property
    def _file(self) -> OpenFile | None:
        # Windows lacks the call, but lets nobody shorten a mapped file.
        if self._memmap is None or not hasattr(os, "preadv"):
            return None
        return self._opened or _reopened(self._memmap, _address(self._memmap))

    @property
    def is_copied(self) -> bool:
        """Whether the values must be taken through `read` or `take`, and not in place."""
        return self._file is not None

    def check(self) -> None:
        """Refuse a file that has changed. One that was only removed stays readable."""
        if self._memmap is None:
            return
        if self._mapping.size() < self._memmap.offset + self._memmap.nbytes:
            raise self._cut_off()
        states = {self._by_name(), self._file and _state(os.fstat(self._file.stream.fileno()))}
        if states - {None, self._first_state}:
            raise InputError(f"{self._name()} changed while in use; run again once it is complete")

    def _name(self) -> str:
        name = getattr(self._memmap, "filename", None)
        return repr(str(name)) if name else "the mapped file"

    def _cut_off(self) -> InputError:
        return InputError(f"{self._name()} was cut off while in use; run again once it is complete")

    def read(self, view: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Copy any part of the array to `out`, whose type and order may differ."""
        out = np.empty(view.shape, view.dtype) if out is None else out
        self.check()
        if self._memmap is None:
            out[...] = view
        elif view.size:
            self._copy(view, out)
        self.check()
        return out

    def take(self, view: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return some rows of a matrix, without reading the others if they are many."""
        if self._file is None:
            return np.asarray(view[rows])
        if len(rows) * _CALL_BYTES > view.nbytes or view.strides[1] != view.itemsize:
            return np.asarray(self.read(view)[rows])
        descriptor, width = self._file.stream.fileno(), view[0].nbytes
        starts = self._offset(_address(view)) + rows.astype(np.int64) * view.strides[0]
        content = bytearray().join([os.pread(descriptor, width, at) for at in starts.tolist()])
        self.check()
        if len(content) < width * len(rows):
            raise self._cut_off()
        return np.frombuffer(content, view.dtype).reshape(len(rows), view.shape[1])

    def _copy(self, view: np.ndarray, out: np.ndarray) -> None:
        low, high = byte_bounds(view)
        is_alike = view.dtype == out.dtype and view.flags.c_contiguous and out.flags.c_contiguous
        if self._file and is_alike:
            self._fill(self._file, out.reshape(-1).view(np.uint8), low)
        elif high - low > _PIECE_BYTES and view.size > 1:
            axis = int(np.argmax(np.abs(view.strides) * (np.array(view.shape) > 1)))
            middle = view.shape[axis] // 2
            for half in slice(middle), slice(middle, None):
                index = (slice(None),) * axis + (half,)
                self._copy(view[index], out[index])
        elif self._file:
            self._fill(self._file, piece := np.empty(high - low, np.uint8), low)
            out[...] = np.ndarray(view.shape, view.dtype, piece, _address(view) - low, view.strides)
        else:
            out[...] = view
            self.release(view)

    def _offset(self, address: int) -> int:
        assert self._memmap is not None
        return self._memmap.offset + address - _address(self._memmap)

    def _fill(self, file: OpenFile, content: np.ndarray, address: int) -> None:
        offset, done = self._offset(address), 0
        while done < len(content):
            # macOS refuses to read 2 GB at once.
            rest = content[done : done + 2**30].data
            if not (count := os.preadv(file.stream.fileno(), [rest], offset + done)):
                raise self._cut_off()
            done += count

    def fetch(self, rows: np.ndarray) -> None:
        """Have these rows read from the disk, for use in place. It does not hold the GIL."""
        if self._memmap is not None:
            self.check()
            rows[:: _FAULT_BYTES // rows.strides[0] or 1, :: _FAULT_BYTES // rows.itemsize].copy()

    def release(self, rows: np.ndarray) -> None:
        """Leave these rows to the system's cache. Those that only we have changed must stay."""
        if self._memmap is None or self._memmap.mode == "c" or not hasattr(mmap, "MADV_DONTNEED"):
            return
        low, high = byte_bounds(rows)
        address = _address(np.frombuffer(self._mapping, np.uint8))
        start = (low - address) // mmap.PAGESIZE * mmap.PAGESIZE
        self._mapping.madvise(mmap.MADV_DONTNEED, start, high - address - start)
