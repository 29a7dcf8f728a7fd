"""The bytes of text files, within a memory budget."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO

from steinhaus.base.errors import InputError, option, reading_as
from steinhaus.io.scratch import MemoryBudget

GZIP_MARK = b"\x1f\x8b"
_BLOCK_BYTES = 2**20
# The memory that clustering takes for each byte of text, and for each line.
_BYTE_COST, _LINE_COST = 14, 150
# Real logs shrink to a twentieth or so, and gzip's own limit is a thousandth.
_MOST_COST_OF_PACKED_BYTE = 1_500


class TextFiles:
    """Reads files, and stops as soon as their text together would exceed the budget.

    A budget that is not strict stops only what inflates far more than real text does.
    """

    def __init__(self, budget: MemoryBudget) -> None:
        self.budget = budget
        self._cost = 0
        self._packed_bytes = 0

    def add(self, n_bytes: int, n_lines: int) -> None:
        """Count that much text against the budget."""
        self._cost += _BYTE_COST * n_bytes + _LINE_COST * n_lines
        self.budget.require(self._cost, "the text read so far", "give a part of it")

    def read(self, path: Path | None) -> bytes:
        """Return the unpacked content. None is standard input."""
        return b"".join(self._blocks(path))

    def check_inflation(self, path: Path) -> None:
        """Refuse a gzipped file that inflates too far, before another reader unpacks it."""
        for _ in self._blocks(path, only_gzipped=True):
            pass

    def _blocks(self, path: Path | None, only_gzipped: bool = False) -> Iterator[bytes]:
        try:
            source = path.open("rb") if path else nullcontext(sys.stdin.buffer)
        except OSError as error:
            raise InputError(
                f"cannot read {str(path)!r}: {error.strerror}; check the path"
            ) from None
        with source as file:
            packed = _CountedInput(file)
            is_gzipped = packed.head == GZIP_MARK
            content = gzip.GzipFile(fileobj=packed, mode="rb") if is_gzipped else packed
            while is_gzipped or not only_gzipped:
                before = packed.n_bytes
                with reading_as("gzip" if is_gzipped else "input"):
                    if not (block := content.read(_BLOCK_BYTES)):
                        return
                self._packed_bytes += packed.n_bytes - before
                self.add(len(block), max(block.count(b"\n"), block.count(b"\r")))
                if (
                    self._cost
                    > 2 * self.budget.share + _MOST_COST_OF_PACKED_BYTE * self._packed_bytes
                ):
                    raise InputError(
                        "the gzipped file inflates far more than real text does; "
                        f"if it is sound, unpack it or allow it more {option('memory')}"
                    )
                yield block


class _CountedInput(io.RawIOBase):
    """A file or a pipe whose first two bytes are known, and which counts what is read."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.head = file.read(len(GZIP_MARK))
        self.n_bytes = 0

    def read(self, size: int = -1) -> bytes:
        block = self.head[self.n_bytes :][:size] or self._file.read(size)
        self.n_bytes += len(block)
        return block
