"""What a job reads, as far as its outputs depend on it."""

import contextlib
import hashlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from steinhaus.io.database_url import url_of
from steinhaus.io.folders import files_below
from steinhaus.io.outputs.manifest import read_manifest

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_STDIN = Path("-")


class Inputs:
    def __init__(self, sources: Iterable[object], also_read: Iterable[object], sheet: object):
        self._sources, self._servers = _places(sources)
        self._all = self._sources + _places(also_read)[0]
        self._sheet = sheet
        self._stdin: _HashedStdin | None = None

    @property
    def exist(self) -> bool:
        return all(path == _STDIN or os.path.lexists(path) for path in self._sources)

    @cached_property
    def statuses(self) -> list[os.stat_result]:
        """Those of the inputs, and of the files in their folders but for earlier outputs."""
        files = [file for path in filter(os.path.isdir, self._all) for file in files_below(path)]
        ours = {parent: read_manifest(parent) for parent in {file.parent for file in files}}
        files = [file for file in files if file.name not in ours[file.parent]]
        found = [path.stat() for path in [*filter(_is_stored, self._all), *files]]
        if _STDIN in self._all:
            with contextlib.suppress(OSError, ValueError, AttributeError):  # closed, or no file
                if stat.S_ISREG((status := os.fstat(sys.stdin.fileno())).st_mode):
                    found.append(status)
        return found

    def watch_stdin(self, at_end: Callable[[], None]) -> None:
        """Know standard input by its content, and call back once all of that has been read."""
        if _STDIN in self._sources and sys.stdin:
            self._stdin = _HashedStdin(at_end)
            sys.stdin = io.TextIOWrapper(io.BufferedReader(self._stdin))

    @property
    def is_pending(self) -> bool:
        """Whether the origin depends on what is still to be read."""
        return self._stdin is not None and not self._stdin.has_ended

    def origin(self, folder: Path) -> str:
        """Return a hash of the sources' places, seen from a folder that may move with them."""
        places = [self._place(source, folder) for source in self._sources] + self._servers
        return hashlib.sha256(ascii((places, str(self._sheet))).encode()).hexdigest()[:16]

    def _place(self, source: Path, folder: Path) -> str:
        if source == _STDIN and self._stdin:
            return self._stdin.hash.hexdigest()
        if not _is_stored(source):  # a pipe's name says nothing about its content
            return os.urandom(8).hex()
        try:
            return Path(os.path.relpath(source.resolve(), folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return str(source.resolve())


def _places(sources: Iterable[object]) -> tuple[list[Path], list[str]]:
    """Return the paths, those of databases too, and the places of the databases that have none."""
    paths, servers = [], []
    for source in sources:
        if (url := url_of(source)) and not url.file:
            servers.append(url.place)
        elif isinstance(path := url.file if url else source, str | os.PathLike):
            paths.append(Path(path))
    return paths, servers


def _is_stored(path: Path) -> bool:
    # Path's own methods raise if a name is too long.
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH112, PTH113


class _HashedStdin(io.RawIOBase):
    def __init__(self, at_end: Callable[[], None]) -> None:
        self._source, self._at_end = sys.stdin, at_end
        self.hash, self.has_ended = hashlib.sha256(), False

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._source.fileno()

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self.has_ended:
            return 0
        view = memoryview(buffer).cast("B")
        block = self._source.buffer.read(len(view))
        view[: len(block)] = block
        self.hash.update(block)
        if not block:
            self.has_ended = True
            self._at_end()
        return len(block)
