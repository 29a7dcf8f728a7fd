"""What a job may replace, checked before its work and again when its files move into place."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, overload

from steinhaus.base.errors import InputError, option
from steinhaus.io.folders import files_below
from steinhaus.io.outputs.drafts import Draft, check_not_open, drafting, settled
from steinhaus.io.outputs.endings import check_ending
from steinhaus.io.outputs.manifest import (
    MANIFEST,
    Entry,
    content_hash,
    read_manifest,
    write_manifest,
)
from steinhaus.io.outputs.permissions import set_permissions

if TYPE_CHECKING:
    from steinhaus.base.arrays import PathLike

    _ConcretePath = Path
else:
    _ConcretePath = type(Path())  # Path itself can be extended only from Python 3.12 on

# Replacing only these leaves the other files of an earlier job valid.
_OF_ANY_JOB = {"model.npz", "report.html"}


class DefaultName(_ConcretePath):
    """An output's path that a command made up, so that the user never agreed to replace it."""


def plan_folder(
    out: "PathLike | None",
    job: str,
    names: Sequence[str],
    sources: Sequence[object],
    force: bool,
    *,
    sheet: object = None,
    also_read: Sequence[object] = (),
) -> "Outputs | None":
    """Return the outputs of a job that writes `names` into a folder, or refuse; None without `out`.

    `job` is one word. The `sources`, as the caller gave them, and their `sheet` are the input by
    which a rerun is recognised. Like what is `also_read`, they are never replaced, and they limit
    who may read the outputs.
    """
    if out is None:
        return None
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"{str(out)!r} is a file; give {option('out')} a folder")
    inputs = _Inputs(_paths(sources), _paths(also_read), sheet)
    outputs = Outputs(Path(out), None, job, inputs, isinstance(out, DefaultName), force)
    outputs.check(names)
    return outputs


@overload
def plan_file(
    out: "PathLike", job: str, endings: Sequence[str], sources: Sequence[object], force: bool
) -> "Outputs": ...
@overload
def plan_file(
    out: "PathLike | None",
    job: str,
    endings: Sequence[str],
    sources: Sequence[object],
    force: bool,
    *,
    sheet: object = None,
    also_read: Sequence[object] = (),
) -> "Outputs | None": ...
def plan_file(
    out: "PathLike | None",
    job: str,
    endings: Sequence[str],
    sources: Sequence[object],
    force: bool,
    *,
    sheet: object = None,
    also_read: Sequence[object] = (),
) -> "Outputs | None":
    """Do as `plan_folder` for one file, whose name must have one of the `endings`."""
    if out is None:
        return None
    target = _regular_file(Path(out))
    check_ending(Path(out), endings)
    inputs = _Inputs(_paths(sources), _paths(also_read), sheet)
    outputs = Outputs(target.parent, Path(out), job, inputs, isinstance(out, DefaultName), force)
    outputs.check([target.name])
    return outputs


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path whose file becomes `path` once it is written, whatever was there."""
    target = _regular_file(path)
    with drafting(target.parent) as draft:
        yield draft.new / target.name
        set_permissions(draft.new / target.name, target, ())
        (draft.new / target.name).replace(target)


def _regular_file(path: Path) -> Path:
    """Return the file to write. A link stays a link."""
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is not a regular file; give the name of a file to write")
    return path.resolve() if path.is_symlink() else path


def _paths(sources: Iterable[object]) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


@dataclass(frozen=True)
class _Inputs:
    sources: list[Path]
    also_read: list[Path]
    sheet: object

    @cached_property
    def files(self) -> list[os.stat_result]:
        """The files that were named."""
        return [path.stat() for path in filter(os.path.isfile, self.sources + self.also_read)]

    @cached_property
    def in_folders(self) -> list[os.stat_result]:
        """The folders that were named, and their files but for earlier outputs."""
        folders = list(filter(os.path.isdir, self.sources + self.also_read))
        files = [file for folder in folders for file in files_below(folder)]
        ours = {parent: read_manifest(parent) for parent in {file.parent for file in files}}
        files = [file for file in files if file.name not in ours[file.parent]]
        return [path.stat() for path in folders + files]

    def origin(self, folder: Path) -> str:
        """Return a hash of the sources' places, seen from a folder that may move with them."""
        places = []
        for source in self.sources:
            if not os.path.isfile(source) and not os.path.isdir(source):  # noqa: PTH112, PTH113
                return os.urandom(8).hex()
            try:
                places.append(Path(os.path.relpath(source.resolve(), folder.resolve())).as_posix())
            except ValueError:  # on another drive
                places.append(str(source.resolve()))
        return hashlib.sha256(ascii((places, str(self.sheet))).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Outputs:
    """The files that one run writes into a folder."""

    folder: Path
    file: Path | None  # as the caller named it, if that is not a folder
    job: str
    inputs: _Inputs
    is_default: bool
    force: bool

    def check(self, names: Iterable[str]) -> None:
        """Refuse if these files of the folder may not be replaced."""
        if self.folder.is_dir():
            with settled(self.folder):
                self._check(names, read_manifest(self.folder))

    @contextlib.contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a scratch folder, or for one file a scratch path, beside which others may be put.

        Afterwards all move into place, and the unchanged rest of the set that they replace goes.
        """
        with drafting(self.folder) as draft:
            yield draft.new / self.file.name if self.file else draft.new
            if self.file and self.file.name != self._file_name:
                (draft.new / self.file.name).rename(draft.new / self._file_name)
            hashes = {path.name: content_hash(path) for path in sorted(draft.new.iterdir())}
            with settled(self.folder):
                self._commit(draft, hashes)

    def place_of(self, name: str) -> Path:
        """Return where a staged file of this name ends up."""
        return self.file if self.file and self.file.name == name else self.folder / name

    @cached_property
    def _file_name(self) -> str:
        return _regular_file(self.file).name if self.file else ""

    @cached_property
    def _origin(self) -> str:
        return self.inputs.origin(self.folder)

    def _commit(self, draft: Draft, hashes: Mapping[str, str]) -> None:
        names, entries = list(hashes), read_manifest(self.folder)
        self._check(names, entries)
        outdated = {entries[name].run for name in set(names) - _OF_ANY_JOB if name in entries}
        stale = [
            name
            for name, entry in entries.items()
            if entry.run in outdated
            and name not in names
            and not self._is_input(self.folder / name)
            and entry.matches(self.folder / name)
        ]
        run = 1 + max((entry.run for entry in entries.values()), default=0)
        inputs = self.inputs.files + self.inputs.in_folders
        for name in names:
            size = str((draft.new / name).stat().st_size)
            entries[name] = Entry(run, size, hashes[name], self.job, self._origin)
            set_permissions(draft.new / name, self.folder / name, inputs)
        write_manifest(draft.new, {name: entries[name] for name in entries.keys() - stale})
        draft.commit([*names, MANIFEST], stale)

    def _is_input(self, target: Path) -> bool:
        status = target.stat()
        inputs = self.inputs.files + self.inputs.in_folders
        return any(os.path.samestat(status, each) for each in inputs)

    def _check(self, names: Iterable[str], entries: Mapping[str, Entry]) -> None:
        for name in names:
            if not (target := self.folder / name).exists():
                continue
            if not target.is_file():
                raise InputError(f"{str(target)!r} is not a regular file; move it")
            if self._is_input(target):
                raise InputError(
                    f"writing {str(target)!r} would replace the input; use another {option('out')}"
                )
            check_not_open(target)
            if not self.force:
                self._check_entry(target, entries.get(name))

    def _check_entry(self, target: Path, entry: Entry | None) -> None:
        if entry is None:
            if self.is_default or target.name != self._file_name:
                _refuse(target, "was not written by steinhaus, or its record is gone")
        elif not entry.matches(target):
            _refuse(target, "was changed after steinhaus wrote it")
        elif self.is_default and not entry.job:
            _refuse(target, "was written by an earlier version, for an unknown input")
        elif self.is_default and entry.job != self.job:
            _refuse(target, f"holds the results of another command, {entry.job[:20]}")
        elif self.is_default and entry.origin != self._origin:
            _refuse(target, "holds the results for another input")


def _refuse(target: Path, reason: str) -> NoReturn:
    raise InputError(
        f"{str(target)!r} {reason}; use another {option('out')}, "
        f"or replace it with {option('force', True)}"
    )
