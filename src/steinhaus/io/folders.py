"""The files in and below a folder."""

import os
from pathlib import Path

from steinhaus.io.errors import InputError


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename!r}: {error.strerror}; check the path")


def files_below(folder: Path) -> list[Path]:
    """In a fixed order, without hidden ones. Links to folders are followed, to each folder once."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return list(filter(os.path.isfile, files))  # reading a pipe would wait for ever
