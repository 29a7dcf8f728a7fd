"""Vectors that are spread over several files, each of them a .npy, .fvecs, .bvecs or .fbin file."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError
from steinhaus.io.disk_array import gather_rows
from steinhaus.io.folders import parquet_files, part_files
from steinhaus.io.pages import Pages
from steinhaus.io.vectors import ENDINGS, MOST_HELD_BYTES, blocks_of, map_vectors


class ShardRows:
    """The rows of several files, in their order. One file is open at a time."""

    names = None

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._layouts = [(shard.shape, shard.dtype) for shard in map(_map_shard, paths)]
        self.n_rows = sum(shape[0] for shape, _ in self._layouts)
        self.n_columns = self._layouts[0][0][1]
        for path, (shape, _) in zip(paths, self._layouts, strict=True):
            if shape[1] != self.n_columns:
                raise InputError(
                    f"{str(path)!r} has vectors of length {shape[1]:,}, but {str(paths[0])!r} of "
                    f"length {self.n_columns:,}; move one of them, or list the files to use"
                )
        if not self.n_rows or not self.n_columns:
            raise InputError(f"{str(paths[0])!r} and the files with it hold no vectors")
        self.dtype = np.result_type(*{dtype for _, dtype in self._layouts})

    def chunks(self) -> Iterator[np.ndarray]:
        for path, layout in zip(self._paths, self._layouts, strict=True):
            shard = _map_shard(path)
            if (shard.shape, shard.dtype) != layout:
                raise InputError(f"{str(path)!r} changed while in use; run again")
            pages = Pages(shard)
            for span in blocks_of(*shard.shape):
                yield pages.read(shard[span], np.empty(shard[span].shape, self.dtype))


def _map_shard(path: Path) -> np.ndarray:
    try:
        shard = None if path.is_dir() else map_vectors(path)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    if shard is None:
        raise InputError(f"{str(path)!r} is not a .npy, .fvecs, .bvecs or .fbin file")
    if shard.ndim != 2 or shard.dtype.kind not in "biuf":
        raise InputError(
            f"{str(path)!r} holds {shard.dtype} of shape {shard.shape}, not a row of numbers for "
            "each vector; move it, or list the files to use"
        )
    return shard


def find_vectors(source: PathLike | Sequence[PathLike]) -> np.ndarray | ShardRows | None:
    """Map a file, or open a list or folder of files. Return None for a table, such as Parquet."""
    if not isinstance(source, str | os.PathLike):
        return ShardRows([Path(path).expanduser() for path in source])
    path = Path(source).expanduser()
    if not os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises if a name is too long)
        return map_vectors(path)
    shards = [] if parquet_files(path) else part_files(path, ENDINGS)
    return ShardRows(shards) if shards else None


def open_vectors(source: PathLike | Sequence[PathLike]) -> np.ndarray | None:
    """Return the vectors of a file, or of a list or folder of files, as one array.

    A file is mapped. Shards are joined, in a scratch file if they are large. The result for a
    table, such as CSV or Parquet, is None.
    """
    found = find_vectors(source)
    if isinstance(found, ShardRows):
        return gather_rows(found.chunks(), found.n_rows, MOST_HELD_BYTES)
    return found
