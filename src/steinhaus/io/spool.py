"""Scratch files. They have no name, so the system reclaims them however the process ends."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import IO, Any, Literal

import numpy as np

from steinhaus.base.errors import InputError

_FOLDER: ContextVar[str | None] = ContextVar("scratch folder", default=None)


@contextmanager
def scratch_in(folder: str | None) -> Iterator[None]:
    """Let fits in this context put their scratch files there, and not in the temporary folder."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


@contextmanager
def writing_scratch(folder: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot keep scratch data in {folder or tempfile.gettempdir()!r}: {error.strerror}; "
            "make room there, or name another folder in TMPDIR"
        ) from error


class ScratchFile:
    """It is made by the first write, and the gaps between writes take no disk."""

    def __init__(self, folder: str | None = None) -> None:
        self.folder, self._lock = folder or _FOLDER.get(), threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0, dir=self.folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def write(self, offset: int, content: Any) -> None:
        """`content` is an array or a buffer of bytes."""
        if isinstance(content, np.ndarray):
            content = content.ravel().view(np.uint8)
        rest = memoryview(content)
        with self._lock, writing_scratch(self.folder):
            self._file.seek(offset)
            while rest:
                rest = rest[self._file.write(rest) :]

    def read(self, offset: int, n_bytes: int) -> np.ndarray:
        content = np.empty(n_bytes, np.uint8)
        rest = content.data
        with self._lock:
            self._file.seek(offset)
            while rest:
                if not (count := self._file.readinto(rest)):  # type: ignore[attr-defined]
                    raise OSError("the scratch file is cut off")
                rest = rest[count:]
        return content

    def map(
        self, offset: int, shape: tuple[int, ...], dtype: np.dtype, mode: Literal["r", "r+"] = "r"
    ) -> np.ndarray:
        with self._lock:
            return np.memmap(self._file, dtype, mode, offset, shape)


class Spool:
    """An array whose rows come in any order. Past `room` bytes it lies in a scratch file."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, room: float) -> None:
        self._shape, self._dtype, self._file = shape, dtype, ScratchFile()
        self._row_bytes = dtype.itemsize * math.prod(shape[1:])
        self._array = np.empty(shape, dtype) if shape[0] * self._row_bytes <= room else None

    def put(self, first_row: int, rows: np.ndarray) -> None:
        if self._array is None:
            self._file.write(first_row * self._row_bytes, np.asarray(rows, self._dtype))
        else:
            self._array[first_row : first_row + len(rows)] = rows

    def result(self) -> np.ndarray:
        if self._array is None:
            return self._file.map(0, self._shape, self._dtype, "r+")
        return self._array


def gather_rows(parts: Iterable[np.ndarray], n_rows: int, room: float) -> np.ndarray:
    """The parts as one array. Past `room` bytes it is a memmap of a scratch file."""
    spool, done = None, 0
    for part in parts:
        spool = spool or Spool((n_rows, *part.shape[1:]), part.dtype, room)
        spool.put(done, part)
        done += len(part)
    assert spool is not None
    return spool.result()
