"""An output folder whose files appear whole or not at all, and never replace a stranger's."""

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
    ours, inputs = _ledger(folder), list(inputs)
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
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".steinhaus-", dir=folder) as scratch_name:
            scratch = Path(scratch_name)
            yield scratch
            names = sorted(path.name for path in scratch.iterdir())
            check_outputs(folder, names, inputs)
            listed = "".join(f"{name}\n" for name in sorted({*names, *_ledger(folder)}))
            (scratch / _LEDGER).write_text(listed, encoding="utf-8")
            for name in (_LEDGER, *names):
                (scratch / name).replace(folder / name)
    except OSError as error:
        raise InputError(
            f"cannot write to {str(folder)!r}: {error.strerror}; use another --out"
        ) from error
    finally:
        for path in created:  # only succeeds where a failure left them empty
            with contextlib.suppress(OSError):
                path.rmdir()


def _ledger(folder: Path) -> list[str]:
    ledger = folder / _LEDGER
    return ledger.read_text("utf-8", errors="replace").splitlines() if ledger.is_file() else []
