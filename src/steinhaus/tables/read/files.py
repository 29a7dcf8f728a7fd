"""From a path, a pipe or a gzipped file to bytes, and from those to text."""

import codecs
import gzip
import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from steinhaus.base.errors import InputError, option, reading_as
from steinhaus.io.plain_text import UTF_16_MARKS, reading_text
from steinhaus.io.scratch import MemoryBudget, writing_scratch

_ENCODINGS = ["utf_8", "cp1252"]
_BLOCK_BYTES = 2**23


@contextmanager
def opened(path: Path | None, budget: MemoryBudget | None = None) -> Iterator[IO[bytes]]:
    """Yield the unpacked content as a file that can seek. None is standard input."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        except OSError as error:
            raise InputError(
                f"cannot read {str(path)!r}: {error.strerror}; check the path"
            ) from None
        if not path or not file.seekable():
            file = stack.enter_context(_copied(file, "input", budget))
        is_gzipped = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        if is_gzipped:
            file = stack.enter_context(
                _copied(gzip.GzipFile(fileobj=file, mode="rb"), "gzip", budget)
            )
        yield file


@contextmanager
def _copied(
    source: IO[bytes] | gzip.GzipFile, kind: str, budget: MemoryBudget | None
) -> Iterator[IO[bytes]]:
    """Yield a copy, which is on disk if it is large and there is a memory budget."""
    copy: IO[bytes] = io.BytesIO()
    if budget:
        copy = tempfile.SpooledTemporaryFile(_BLOCK_BYTES, dir=budget.folder)  # noqa: SIM115
    try:
        with writing_scratch(budget.folder) if budget else nullcontext():
            while True:
                with reading_as(kind):
                    if not (block := source.read(_BLOCK_BYTES)):
                        break
                copy.write(block)
            copy.seek(0)
        yield copy
    finally:
        with suppress(OSError):  # on a full disk, closing tries the last write again
            copy.close()


@contextmanager
def decoded(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    """Yield the file as text from its start, with the line ends as they are."""
    file.seek(0)
    with reading_text(encoding):
        text = io.TextIOWrapper(file, encoding=encoding, newline="")
    try:
        yield text
    finally:
        text.detach()


def find_encoding(file: IO[bytes], named: str | None) -> str:
    has_mark = file.read(3) == codecs.BOM_UTF8
    file.seek(0)
    try:
        encoding = codecs.lookup(named or _detect(file)).name
    except LookupError:
        raise InputError(f"{option('encoding', named)} is unknown; try utf-8 or cp1252") from None
    return "utf-8-sig" if encoding == "utf-8" and has_mark else encoding


def _detect(file: IO[bytes]) -> str:
    """Return the first of our encodings that decodes all of the file."""
    if file.read(2).startswith(UTF_16_MARKS):
        return "utf_16"
    for encoding in _ENCODINGS:
        file.seek(0)
        with suppress(UnicodeDecodeError):
            for _ in codecs.iterdecode(iter(lambda: file.read(_BLOCK_BYTES), b""), encoding):
                pass
            return encoding
    raise InputError(f"the file is not a table, or needs {option('encoding')} to be read")
