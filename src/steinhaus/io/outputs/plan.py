"""What a job may replace, checked before its work and again when its files move into place."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, overload

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.outputs.drafts import Draft, check_not_open, drafting, settled
from steinhaus.io.outputs.endings import WORKBOOK_ENDING, check_ending, is_workbook
from steinhaus.io.outputs.inputs import Inputs
from steinhaus.io.outputs.manifest import (
    MANIFEST,
    Entry,
    content_hash,
    is_writable,
    read_manifest,
    write_manifest,
)
from steinhaus.io.outputs.permissions import allowed_by, set_permissions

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
    or_workbook: bool = False,
) -> "Outputs | None":
    """Return the outputs of a job that writes `names` into a folder, or refuse; None without `out`.

    `job` is one word. The `sources`, as the caller gave them, and their `sheet` are the input by
    which a rerun is recognised. Like what is `also_read`, they are never replaced, and they limit
    who may read the outputs. With `or_workbook`, an `out` that ends in .xlsx is that one file.
    """
    if out is None:
        return None
    if is_workbook(out) and not Path(out).is_dir():
        if not or_workbook:
            raise InputError(f"{job} writes several files, so give {option('out')} a folder")
        return plan_file(
            out, job, [WORKBOOK_ENDING], sources, force, sheet=sheet, also_read=also_read
        )
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"{str(out)!r} is a file; give {option('out')} a folder")
    inputs = Inputs(sources, also_read, sheet)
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
    inputs = Inputs(sources, also_read, sheet)
    outputs = Outputs(target.parent, Path(out), job, inputs, isinstance(out, DefaultName), force)
    outputs.check([target.name])
    check_ending(Path(out), endings)
    return outputs


@contextlib.contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path whose file becomes `path` once it is written, whatever was there."""
    target = _regular_file(path)
    with drafting(target.parent) as draft:
        yield draft.new / target.name
        set_permissions(draft.new / target.name, target)
        (draft.new / target.name).replace(target)


def _regular_file(path: Path) -> Path:
    """Return the file to write. A link stays a link."""
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is not a regular file; give the name of a file to write")
    return path.resolve() if path.is_symlink() else path


@dataclass(frozen=True)
class Outputs:
    """The files that one run writes into a folder."""

    folder: Path
    file: Path | None  # as the caller named it, if that is not a folder
    job: str
    inputs: Inputs
    is_default: bool
    force: bool

    def check(self, names: Sequence[str]) -> None:
        """Refuse unless these files of the folder can be written."""
        places = self.folder, *self.folder.absolute().parents
        parent = next(filter(os.path.exists, places), places[-1])  # a drive may not exist
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise InputError(f"cannot write to {str(parent)!r}; use another {option('out')}")

        def check_files() -> None:
            if self.folder.is_dir() and self.inputs.exist:  # else the reader has more to say
                with settled(self.folder):
                    self._check(names, read_manifest(self.folder))

        if self.is_default:
            self.inputs.watch_stdin(at_end=check_files)
        check_files()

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

    def _commit(self, draft: Draft, hashes: Mapping[str, str]) -> None:
        names, entries = list(hashes), read_manifest(self.folder)
        stale = self._check(names, entries)
        run = 1 + max((entry.run for entry in entries.values()), default=0)
        origin = self.inputs.origin(self.folder)
        for name in names:
            new, earlier = draft.new / name, entries.get(name)
            allowed = allowed_by(self.inputs.statuses, new.stat().st_gid)
            # If this limit was set before, then whatever exceeds it is the user's choice.
            is_set = earlier and (earlier.origin, earlier.allowed) == (origin, f"{allowed:o}")
            is_kept = is_set and (self.folder / name).exists()
            set_permissions(new, self.folder / name, () if is_kept else self.inputs.statuses)
            size = str(new.stat().st_size)
            entries[name] = Entry(run, size, hashes[name], self.job, origin, f"{allowed:o}")
        if is_writable(self.folder):
            kept = {name: entry for name, entry in entries.items() if name not in stale}
            # A deleted file's entry stays as long as it leads to the rest of its set.
            runs = {run, *(kept[name].run for name in kept if os.path.lexists(self.folder / name))}
            write_manifest(draft.new, {name: kept[name] for name in kept if kept[name].run in runs})
            set_permissions(draft.new / MANIFEST, self.folder / MANIFEST)
            names.append(MANIFEST)
        draft.commit(names, stale)

    def _check(self, names: Sequence[str], entries: Mapping[str, Entry]) -> list[str]:
        """Refuse what may not be replaced, and return the files that would be left outdated."""
        outdated = {entries[name].run for name in set(names) - _OF_ANY_JOB if name in entries}
        stale = [
            name
            for name, entry in entries.items()
            if entry.run in outdated
            and name not in names
            and entry.matches(self.folder / name)
            and not self._is_input(self.folder / name)
        ]
        for name in [*names, *stale]:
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
        return stale

    def _is_input(self, target: Path) -> bool:
        status = target.stat()
        return any(os.path.samestat(status, each) for each in self.inputs.statuses)

    def _check_entry(self, target: Path, entry: Entry | None) -> None:
        if entry is None:
            if target.stat().st_size:  # an empty file, as mktemp makes one, has nothing to lose
                _refuse(target, "was not written by steinhaus, or its record is gone")
        elif not entry.matches(target):
            _refuse(target, "was changed after steinhaus wrote it")
        elif not self.is_default:
            return
        elif not entry.job:
            _refuse(target, "was written by an earlier version, for an unknown input")
        elif entry.job != self.job:
            _refuse(target, f"holds the results of another command, {quoted(entry.job)}")
        elif not self.inputs.is_pending and entry.origin != self.inputs.origin(self.folder):
            _refuse(target, "holds the results for another input")


def _refuse(target: Path, reason: str) -> NoReturn:
    raise InputError(
        f"{str(target)!r} {reason}; use another {option('out')}, "
        f"or replace it with {option('force', True)}"
    )
