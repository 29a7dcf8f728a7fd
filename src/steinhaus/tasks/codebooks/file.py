"""Codebooks in .npz files, alone or with further arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from steinhaus.base.arrays import MAX_MAGNITUDE, Array, PathLike
from steinhaus.base.errors import InputError, reading_as
from steinhaus.io.archive import Archive, write_archive
from steinhaus.tasks.codebooks.codebook import Codebook

_FORMAT, _VERSION = "steinhaus codebook", 1
_MOST_BYTES = 2**34


def write_codebook(path: Path, codebook: Codebook, **arrays: Array) -> None:
    header = {"format": _FORMAT, "version": _VERSION, "columns": codebook.columns}
    write_archive(path, header, {"centers": codebook.centers, **arrays})


def read_codebook(path: Path, names: Sequence[str] = ()) -> tuple[Codebook, list[np.ndarray]]:
    if not path.is_file():
        raise InputError(f"there is not a codebook {str(path)!r}; check the path")
    with reading_as("as a codebook"), path.open("rb") as file:
        archive = Archive(file, _MOST_BYTES) if file.read(2) == b"PK" else None
        if archive is None or (header := archive.header()).get("format") != _FORMAT:
            raise InputError(f"{str(path)!r} is not a codebook; give what `codebook train` wrote")
        if header["version"] != _VERSION:
            raise InputError("the codebook is from a later steinhaus; upgrade to read it")
        centers = archive.array("centers")
        columns = list(map(str, header["columns"]))
        if centers.ndim != 3 or not centers.size or centers.dtype not in (np.float32, np.float64):
            raise ValueError("its centres have the wrong shape or type")
        codebook = Codebook(np.ascontiguousarray(centers), columns)
        if not float(abs(centers).max()) <= MAX_MAGNITUDE:
            raise ValueError("its centres are not all finite")
        if len(columns) not in (0, codebook.dimensions):
            raise ValueError("its columns do not match its centres")
        return codebook, [archive.array(name) for name in names]


def load_codebook(path: PathLike) -> Codebook:
    """Read what `train_codebook` or `steinhaus codebook train` wrote. This never runs code."""
    return read_codebook(Path(path))[0]
