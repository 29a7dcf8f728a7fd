"""The files in and below a folder."""

import os
import re
from pathlib import Path

from steinhaus.base.errors import InputError

# These keep deleted and replaced rows in their Parquet files, and only a log tells which.
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake",
    "metadata/*.metadata.json*": "an Iceberg",
    ".hoodie": "a Hudi",
    "snapshot/snapshot-*": "a Paimon",
}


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


def part_files(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    """List such files, with part.2 before part.10, skipping `_` names as Spark does."""
    paths = [
        path
        for path in files_below(folder)
        if path.suffix.lower() in endings
        and not any(part.startswith("_") for part in path.relative_to(folder).parts)
    ]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))


def parquet_files(folder: Path) -> list[Path]:
    paths = part_files(folder, (".parquet", ".parq", ".pq"))
    _refuse_table_formats(folder, paths)
    return paths


def _refuse_table_formats(folder: Path, paths: list[Path]) -> None:
    """Refuse a folder that is such a table, holds one, or is a partition of one."""
    places = {folder / above for path in paths for above in path.relative_to(folder).parents}
    place = folder.resolve()
    while re.search(r"=|^data$|^bucket-\d+$", place.name):
        places.add(place := place.parent)
    for place in sorted(places | {folder}):
        for pattern, kind in _TABLE_FORMATS.items():
            if any(place.glob(pattern)):
                raise InputError(
                    f"{str(place)!r} is {kind} table, whose files also hold deleted rows; "
                    "export its current rows to Parquet, or pass them as a DataFrame"
                )
