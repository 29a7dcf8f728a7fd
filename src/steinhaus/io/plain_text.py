"""Bytes as text, for files that are no tables."""

import codecs

from steinhaus.base.errors import reading_as

#: So many bytes tell whether a file is text.
HEAD_BYTES = 1024
_UTF_16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_AS_CP1252 = "steinhaus.cp1252"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Logs mix their sources. One encoding for the whole file would let a stray byte garble the rest.
codecs.register_error(_AS_CP1252, _as_cp1252)


def is_binary(raw: bytes) -> bool:
    head = raw[:HEAD_BYTES]
    return head.startswith(b"%PDF-") or (b"\0" in head and not head.startswith(_UTF_16_MARKS))


def decode_text(raw: bytes, encoding: str | None = None) -> str:
    """
    >>> decode_text("Müller, ".encode() + "Müller".encode("cp1252"))
    'Müller, Müller'
    """
    encoding = encoding or ("utf-16" if raw.startswith(_UTF_16_MARKS) else None)
    with reading_as(f"{encoding} text; check --encoding"):
        text = raw.decode(encoding or "utf-8", "strict" if encoding else _AS_CP1252)
    return text.removeprefix("\ufeff")
