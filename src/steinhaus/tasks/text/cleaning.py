"""Texts as their reader sees them, without colour codes and HTML entities."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.threads import default_thread_count, run_tasks

_THREAD_BYTES = 2**18  # each thread compiles the patterns anew
# Patterns that are given as strings are in RE2's syntax, which takes linear time on any text.
#: The escape sequences of ECMA-48, also as syslog, JSON and terminals spell the escape character.
COLOR_CODES = (
    r"(?:\x1b|#033|\\033|\\x1[bB]|\\u001[bB]|\^\[|␛)\[[0-9;:?]*[A-Za-z]"
    r"|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\([A-Z]"
)
_FORMATTING_TAGS = (
    r"(?i)</?(?:a|b|br|div|em|font|i|li|ol|p|span|strong|u|ul)(?:\s+\w+=[^<>]*| ?/)?>"
)
_MARKUP = [(COLOR_CODES, ""), (rf"\x00+|{_FORMATTING_TAGS}", " ")]
# The masks know only the usual forms of spaces, digits and punctuation.
_UNUSUAL = r"&#?\w+;|[\x{A0}\x{202F}\x{3000}\x{FF01}-\x{FF5E}]"
#: `cleaned` changes no text in which none of these occurs.
UNCLEAN = [*(pattern for pattern, _ in _MARKUP), _UNUSUAL]
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")


def replaced(texts: pa.Array, rules: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rules:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def in_parallel(change: Callable[[pa.Array], pa.Array], texts: pa.Array) -> pa.Array:
    """Apply a change of single texts to one part of them on each thread."""
    if (n_parts := min(texts.nbytes // _THREAD_BYTES, len(texts))) < 2:
        return change(texts)
    n_parts = min(n_parts, default_thread_count())
    size = -(-len(texts) // n_parts)
    parts = run_tasks(lambda at, _: change(texts.slice(at * size, size)), n_parts, n_parts)
    return pa.concat_arrays(parts)


def changed_where(
    texts: pa.Array, pattern: str, change: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """Change only the texts in which the pattern occurs."""
    matches = pc.match_substring_regex(texts, pattern)
    if not matches.true_count:
        return texts
    return pc.replace_with_mask(texts, matches, change(texts.filter(matches)))


def rewritten(texts: pa.Array, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Rewrite the texts in which the pattern occurs. Python never sees the others."""
    return changed_where(
        texts, pattern, lambda some: pa.array(map(rewrite, some.to_pylist()), texts.type)
    )


def cleaned(texts: pa.Array) -> pa.Array:
    """
    >>> cleaned(pa.array(["\\x1b[31mcaf&eacute;\\x1b[0m<br />R&amp;amp;D"]))[0].as_py()
    'café R&D'
    """
    return rewritten(replaced(texts, _MARKUP), _UNUSUAL, _plain)


def _plain(text: str) -> str:
    text = _ENTITY.sub(lambda match: html.unescape(f"&{match[1]};"), text)
    return unicodedata.normalize("NFKC", text)
