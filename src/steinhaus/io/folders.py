"""The files in and below a folder."""

import os
import re
from pathlib import Path

from steinhaus.base.errors import InputError


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename!r}: {error.strerror}; check the path")


def files_below(folder: Path) -> list[Path]:
    """List the visible files in a fixed order, following links to each folder once."""
    files = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return list(filter(os.path.isfile, files))  # reading a pipe would wait for ever


def parquet_files(folder: Path) -> list[Path]:
    """List the Parquet files, with part.2 before part.10, skipping `_` names as Spark does."""
    paths = [
        path
        for path in files_below(folder)
        if path.suffix.lower() in (".parquet", ".parq", ".pq")
        and not any(part.startswith("_") for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))
