"""A Parquet file, or a folder of them, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from steinhaus.base.errors import InputError, quoted, reading_as
from steinhaus.io.folders import parquet_files


class ParquetReader:
    """The `parts` of a table, with their `schemas` and the `n_rows` that they declare in all."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        self.parts: Sequence[Path | IO[bytes]] = [source]
        self._source = source
        if isinstance(source, Path) and source.is_dir():
            self.parts = parquet_files(source)
        if not self.parts:
            raise InputError(
                f"cannot read {str(source)!r}: it is a folder without .parquet files; name a file"
            )
        self.schemas: list[pa.Schema] = []
        self.n_rows = 0
        for part in self.parts:
            with self.open(part) as file:
                self.schemas.append(file.schema_arrow)
                self.n_rows += file.metadata.num_rows

    @contextmanager
    def open(self, part: Path | IO[bytes]) -> Iterator[pq.ParquetFile]:
        """Open a part, and report any failure while it is read as bad input."""
        where = "" if part is self._source else f" in its part {quoted(Path(part.name).name)}"
        # By default a whole row group is read at once, and that may be the whole file.
        # In nanoseconds, the INT96 times of Spark and Hive would wrap around after the year 2262.
        with (
            reading_as(f"Parquet{where}"),
            pq.ParquetFile(
                part, buffer_size=2**20, pre_buffer=False, coerce_int96_timestamp_unit="us"
            ) as file,
        ):
            yield file

    def first_lengths(self, name: str, n_rows: int) -> list[int | None]:
        """Return the lengths of the first lists in a column, with None for a missing list."""
        for part in self.parts:
            with self.open(part) as file:
                for _, batch in read_batches(file, [name], n_rows):
                    return list(pc.list_value_length(batch[0]).to_pylist())
        return []


def read_batches(
    file: pq.ParquetFile,
    names: list[str] | None,
    size: int,
    group: int | None = None,
    use_threads: bool = False,
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yield the first row and the batch, for each `size` rows of the file or of one row group."""
    declared = (file.metadata if group is None else file.metadata.row_group(group)).num_rows
    done = 0
    for batch in file.iter_batches(size, None if group is None else [group], names, use_threads):
        if done + len(batch) > declared:
            raise ValueError(f"it has more than the {declared:,} rows that it declares")
        if len(batch):
            yield done, batch
        done += len(batch)
    if done != declared:
        raise ValueError(f"it has {done:,} rows, but declares {declared:,}")


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def check_lengths(lengths: pa.Array, expected: int, name: str, first_row: int) -> None:
    """Refuse a column of vectors in which one has another length. Null lengths pass."""
    if (row := pc.index(pc.not_equal(lengths, expected), True).as_py()) >= 0:
        raise InputError(
            f"in column {quoted(name)}, the list in row {first_row + row} has {lengths[row]} "
            f"values, but the first has {expected}; drop such rows"
        )
