"""Outputs that appear whole or not at all, and never replace an input or another program's file."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option, quoted

# Lists the files that were written here, which are the only ones that a later run may replace.
# After a name come its run's number and its size and time, with a tab before each.
_MANIFEST = ".steinhaus-outputs"
_DRAFT = ".steinhaus-draft-"
_OF_ANY_JOB = {"model.npz", "report.html"}


def check_outputs(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse if writing these files would replace an input or a file that is not ours."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{str(folder)!r} is a file; give {option('out')} a folder")
    ours = written_files(folder)
    inputs = list(inputs)
    for name in names:
        target = folder / name
        _protect_inputs(target, inputs)
        if target.exists() and (name not in ours or target.is_dir()):
            raise InputError(
                f"{str(target)!r} was not written by steinhaus; "
                f"move it, or use another {option('out')}"
            )


@contextlib.contextmanager
def staged_outputs(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written.

    What else an earlier run of the same job wrote there is removed, unless it has been changed.
    """
    with _scratch_in(folder) as scratch:
        yield scratch
        names = sorted(path.name for path in scratch.iterdir())
        inputs = list(inputs)
        check_outputs(folder, names, inputs)
        earlier = _read_manifest(folder)
        outdated = {earlier[name][0] for name in set(names) - _OF_ANY_JOB if name in earlier}
        stale = [
            name
            for name, (run, stamp) in earlier.items()
            if run in outdated
            and name not in names
            and stamp == _stamp(folder / name) != "no file"
            and not any((folder / name).samefile(source) for source in inputs)
        ]
        run = str(1 + max((int(run) for run, _ in earlier.values() if run.isdecimal()), default=0))
        entries = earlier | {name: (run, _stamp(scratch / name)) for name in names}
        _write_manifest(folder, scratch, entries)
        for name in names:
            (scratch / name).replace(folder / name)
        for name in stale:
            (folder / name).unlink()
            del entries[name]
        if stale:
            _write_manifest(folder, scratch, entries)


def written_files(folder: Path) -> list[str]:
    return list(_read_manifest(folder))


def _read_manifest(folder: Path) -> dict[str, tuple[str, str]]:
    manifest = folder / _MANIFEST
    lines = manifest.read_text("utf-8", errors="replace").splitlines() if manifest.is_file() else []
    entries = ([*line.rsplit("\t", 2), "", ""] for line in lines)
    # A manifest may come with a downloaded folder, and must not reach beyond it.
    return {name: (run[:9], stamp) for name, run, stamp, *_ in entries if Path(name).name == name}


def _write_manifest(folder: Path, scratch: Path, entries: dict[str, tuple[str, str]]) -> None:
    lines = ("\t".join([name, *entries[name]]) + "\n" for name in sorted(entries))
    (scratch / _MANIFEST).write_text("".join(lines), encoding="utf-8")
    (scratch / _MANIFEST).replace(folder / _MANIFEST)


def _stamp(path: Path) -> str:
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises if a name is too long)
        return "no file"
    return f"{path.lstat().st_size} {path.lstat().st_mtime_ns}"


def check_output_file(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse to replace an input, or anything but a regular file."""
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is not a regular file; give the name of a file to write")
    _protect_inputs(path, inputs)


def _protect_inputs(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(
            f"writing {str(path)!r} would replace the input; use another {option('out')}"
        )


@contextlib.contextmanager
def staged_file(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path whose file becomes `path` once it is written."""
    check_output_file(path, inputs)
    target = path.resolve()  # a link stays a link
    with _scratch_in(target.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(target)


@contextlib.contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(folder)
        with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder) as scratch, _locked(scratch):
            yield Path(scratch)
    except OSError as error:
        raise InputError(
            f"cannot write to {str(folder)!r}: {error.strerror}; use another {option('out')}"
        ) from error
    finally:
        for path in created:  # only succeeds where a failure left them empty
            with contextlib.suppress(OSError):
                path.rmdir()


def _remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts of killed runs. An empty one may be about to be locked, and stays."""
    for draft in folder.glob(f"{_DRAFT}*"):
        with contextlib.suppress(OSError):
            if any(draft.iterdir()):
                with _locked(draft) as is_free:
                    if is_free:
                        shutil.rmtree(draft)


@contextlib.contextmanager
def _locked(folder: str | Path) -> Iterator[bool]:
    """Yield whether we hold the folder's lock, which the system drops when its holder dies."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    is_ours = False
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours
    finally:
        os.close(handle)


_OTHER_FORMATS = ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".npy", ".npz", ".gz"


def check_csv_name(out: PathLike | None) -> None:
    """Refuse the extension of another format, as programs would find that file damaged."""
    if out is not None and (ending := Path(out).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"the output is CSV; end {option('out')} in .csv, not {quoted(ending)}")
