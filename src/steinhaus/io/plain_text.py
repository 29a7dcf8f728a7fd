"""Bytes as text, for files that are not tables."""

import codecs
from contextlib import AbstractContextManager

from steinhaus.base.errors import option, reading_as

#: So many bytes tell whether a file is text.
HEAD_BYTES = 1024
UTF_16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_AS_CP1252 = "steinhaus.cp1252"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Logs mix their sources. One encoding for the whole file would let a stray byte garble the rest.
codecs.register_error(_AS_CP1252, _as_cp1252)


def is_binary(raw: bytes) -> bool:
    head = raw[:HEAD_BYTES]
    return head.startswith(b"%PDF-") or (b"\0" in head and not head.startswith(UTF_16_MARKS))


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
