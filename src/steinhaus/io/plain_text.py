"""Bytes as text, for files that are not tables."""

import codecs
import re
from contextlib import AbstractContextManager

from steinhaus.base.errors import option, reading_as

#: So many bytes tell whether a file is text.
HEAD_BYTES = 1024
UTF_16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# Control characters, and runs of NUL other than at the end of a line, where C's strings leave them.
_NOT_TEXT = re.compile(rb"[\x01-\x06\x0e-\x1a]|(?<![\n\0])\0++(?![\r\n])")
_MOST_STRAY = 2
_AS_CP1252 = "steinhaus.cp1252"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Logs mix their sources. One encoding for the whole file would let a stray byte garble the rest.
codecs.register_error(_AS_CP1252, _as_cp1252)


def is_binary(raw: bytes) -> bool:
    """Tell a binary file from text, which may have stray NUL bytes.

    >>> is_binary(b"disk\\0 full"), is_binary(b"PK\\3\\4\\0\\0")
    (False, True)
    """
    head = raw[:HEAD_BYTES]
    if head.startswith(UTF_16_MARKS) or b"\0" not in head:
        return head.startswith(b"%PDF-")
    return head.startswith(b"%PDF-") or len(_NOT_TEXT.findall(head)) > _MOST_STRAY


def reading_text(encoding: str | None) -> AbstractContextManager[None]:
    return reading_as(f"{encoding} text; check {option('encoding')}")


def decode_text(raw: bytes, encoding: str | None = None) -> str:
    """Decode the bytes, by default as UTF-8 with Windows-1252 for invalid bytes.

    >>> decode_text("Müller, ".encode() + "Müller".encode("cp1252"))
    'Müller, Müller'
    """
    encoding = encoding or ("utf-16" if raw.startswith(UTF_16_MARKS) else None)
    with reading_text(encoding):
        text = raw.decode(encoding or "utf-8", "strict" if encoding else _AS_CP1252)
    return text.removeprefix("\ufeff")
