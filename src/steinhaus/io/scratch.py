"""Scratch files. They have no name, so the system reclaims them however the process ends."""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import Literal

import numpy as np

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option

_FOLDER: ContextVar[str | None] = ContextVar("scratch folder", default=None)


def scratch_folder(out: PathLike | None) -> str | None:
    """Return the outputs' folder unless TMPDIR is set, as /tmp is often small or in memory."""
    if out is None or os.environ.get("TMPDIR"):
        return None
    path = Path(out).absolute()
    # On Windows, even the drive may not exist.
    return next(filter(os.path.isdir, map(str, (path, *path.parents))), None)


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
            "free some space there, or name another folder in TMPDIR"
        ) from error


class ScratchFile:
    """A file that is created by the first write. Unwritten ranges take no disk space."""

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder or _FOLDER.get()
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> FileIO:
        file = tempfile.TemporaryFile(buffering=0, dir=self.folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def write(self, offset: int, content: np.ndarray) -> None:
        rest = content.ravel().view(np.uint8).data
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
                if not (count := self._file.readinto(rest)):
                    raise OSError("the scratch file is cut off")
                rest = rest[count:]
        return content

    def map(
        self, offset: int, shape: tuple[int, ...], dtype: np.dtype, mode: Literal["r", "r+"] = "r"
    ) -> np.ndarray:
        with self._lock:
            return np.memmap(self._file, dtype, mode, offset, shape)


class MemoryBudget(ScratchFile):
    """The bytes that data may take in memory (`share`), and a scratch file for the rest.

    Unless it `is_strict`, a job that cannot work from disk may take more.
    """

    def __init__(self, share: float, folder: str | None = None, is_strict: bool = False) -> None:
        super().__init__(folder)
        self.share = share
        self.is_strict = is_strict
        self._end = 0

    def require(self, n_bytes: float, job: str, fix: str) -> None:
        """Refuse a job that needs more memory than the user has allowed."""
        if self.is_strict and n_bytes > 2 * self.share:
            raise InputError(
                f"{job} needs about {n_bytes / 1e6:,.0f} MB in memory, more than "
                f"{option('memory')} leaves; {fix}, or raise {option('memory')}"
            )

    def reserve(self, n_bytes: int, alignment: int = 1) -> int:
        """Set aside that many bytes of the file, and return their offset."""
        with self._lock:
            offset = self._end + -self._end % alignment
            self._end = offset + n_bytes
        return offset
