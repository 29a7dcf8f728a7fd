"""The former names of `scratch` and `disk_array`, until their callers import those."""

import numpy as np

from steinhaus.io.disk_array import ArrayBuilder, gather_rows, mapped
from steinhaus.io.scratch import MemoryBudget, ScratchFile, scratch_in

__all__ = ["ScratchFile", "Spool", "gather_rows", "scratch_in"]


class Spool:
    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, max_bytes: float) -> None:
        self._builder = ArrayBuilder(MemoryBudget(max_bytes), shape[0], prefers_memory=True)
        self._builder.add(np.empty((0, *shape[1:]), dtype))

    def put(self, first_row: int, rows: np.ndarray) -> None:
        self._builder.add(rows, first_row)

    def result(self) -> np.ndarray:
        return mapped(self._builder.result(), "r+")
