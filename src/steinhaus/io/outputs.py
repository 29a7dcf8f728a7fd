"""Outputs that appear whole or not at all, and never replace an input or a stranger's file."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from steinhaus.io.errors import InputError

# Lists the files that were written here, which are the only ones that a later run may replace.
_LEDGER = ".steinhaus-outputs"


def check_outputs(folder: Path, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse if writing these files would replace an input or a file that is not ours."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{str(folder)!r} is a file; give --out a folder")
    ours, inputs = written_files(folder), list(inputs)
    for name in names:
        target = folder / name
        if not target.exists():
            continue
        if any(target.samefile(source) for source in inputs):
            raise InputError(f"writing {str(target)!r} would replace the input; use another --out")
        if name not in ours or target.is_dir():
            raise InputError(
                f"{str(target)!r} was not written by steinhaus; move it, or use another --out"
            )


@contextlib.contextmanager
def staged_outputs(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `folder` once all are written."""
    with _scratch_in(folder) as scratch:
        yield scratch
        names = sorted(path.name for path in scratch.iterdir())
        check_outputs(folder, names, inputs)
        listed = "".join(f"{name}\n" for name in sorted({*names, *written_files(folder)}))
        (scratch / _LEDGER).write_text(listed, encoding="utf-8")
        for name in (_LEDGER, *names):
            (scratch / name).replace(folder / name)


def written_files(folder: Path) -> list[str]:
    ledger = folder / _LEDGER
    return ledger.read_text("utf-8", errors="replace").splitlines() if ledger.is_file() else []


def check_output_file(path: Path, inputs: Iterable[Path] = ()) -> None:
    """A file that the user names may be replaced, unless it is an input or no plain file."""
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is no plain file; give the name of a file to write")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise InputError(f"writing {str(path)!r} would replace the input; use another --out")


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
        with tempfile.TemporaryDirectory(prefix=".steinhaus-", dir=folder) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise InputError(
            f"cannot write to {str(folder)!r}: {error.strerror}; use another --out"
        ) from error
    finally:
        for path in created:  # only succeeds where a failure left them empty
            with contextlib.suppress(OSError):
                path.rmdir()
