"""Codebooks in .npz files, alone or with further arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array, PathLike
from steinhaus.base.errors import InputError, reading_as
from steinhaus.io.archive import Archive, write_archive
from steinhaus.tasks.codebooks.codebook import Codebook

_FORMAT = "steinhaus codebook"
# Version 2 adds levels and penalties. Others stay at 1, so that earlier releases read them.
_PLAIN_VERSION, _VERSION = 1, 2
_MOST_BYTES = 2**34


def write_codebook(path: Path, codebook: Codebook, **arrays: Array) -> None:
    header = {"format": _FORMAT, "version": _PLAIN_VERSION, "columns": codebook.columns}
    if codebook.levels > 1 or codebook.balanced:
        header |= {"version": _VERSION, "levels": codebook.levels, "balanced": codebook.balanced}
    if codebook.penalties is not None:
        arrays["penalties"] = codebook.penalties
    write_archive(path, header, {"centers": codebook.centers, **arrays})


def read_codebook(path: Path, names: Sequence[str] = ()) -> tuple[Codebook, list[np.ndarray]]:
    if not path.is_file():
        raise InputError(f"there is not a codebook {str(path)!r}; check the path")
    with reading_as("as a codebook"), path.open("rb") as file:
        archive = Archive(file, _MOST_BYTES) if file.read(2) == b"PK" else None
        if archive is None or (header := archive.header()).get("format") != _FORMAT:
            raise InputError(f"{str(path)!r} is not a codebook; give what `codebook train` wrote")
        if header["version"] not in (_PLAIN_VERSION, _VERSION):
            raise InputError("the codebook is from a later steinhaus; upgrade to read it")
        centers = archive.array("centers")
        columns = list(map(str, header["columns"]))
        if centers.ndim != 3 or not centers.size or centers.dtype not in (np.float32, np.float64):
            raise ValueError("its centres have the wrong shape or type")
        levels, penalties = 1, None
        if header["version"] == _VERSION:
            levels = header["levels"]
            penalties = archive.array("penalties") if header["balanced"] else None
        codebook = Codebook(np.ascontiguousarray(centers), columns, levels, penalties)
        if not float(abs(centers).max()) <= MAX_MAGNITUDE:
            raise ValueError("its centres are not all finite")
        if len(columns) not in (0, codebook.dimensions):
            raise ValueError("its columns do not match its centres")
        return codebook, [archive.array(name) for name in names]


def load_codebook(path: PathLike) -> Codebook:
    """Read what `train_codebook` or `steinhaus codebook train` wrote. This never runs code."""
    return read_codebook(Path(path))[0]
