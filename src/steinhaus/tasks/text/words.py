"""From a piece of text to its terms."""

import re
import unicodedata
from collections.abc import Callable
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

#: A character of Chinese or Japanese, or of a script such as Thai or Khmer, which have no spaces.
UNSPACED = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Line_Break=SA}]&&[\p{L}\p{Mc}]]"

_PUNCTUATION = ".,;:!?\"'()"
_SIMPLE_PIECE = rf"^[{_PUNCTUATION}]*[A-Za-z'-]*[{_PUNCTUATION}]*$"
_LETTER = rf"[\p{{L}}--{UNSPACED}]"
_TERM = regex.compile(
    r"(<(?:\*|address|path|secret)>"
    r"|\p{Regional_Indicator}{2}|[\p{ExtPict}--[©®]](?:\u200d\p{ExtPict})*"
    rf"|{_LETTER}[{_LETTER}\p{{M}}\p{{Nd}}]+|\p{{Hangul}})"
    rf"|({UNSPACED}[{UNSPACED}\p{{M}}]*)",
    regex.V1,
)
# What does not change a word: skin tones, soft hyphens and joiners, the vowel points that Arabic
# and Hebrew mostly leave out, and the dot that case folding leaves of a Turkish "İ".
_OPTIONAL = regex.compile(
    r"[[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}]--[\u200b\u200d]]|\u200d(?!\p{ExtPict})"
    r"|[\p{Mn}&&[\u0591-\u06ff]]|\u0640|(?<=i)\u0307",
    regex.V1,
)
_CHARACTER = regex.compile(r"\X")
_LONG_NUMBER = re.compile(r"\d{7}")  # which may be that of a phone or an account


def terms_in(text: str) -> list[str]:
    """Return the words and emoji. Scripts without spaces give overlapping pairs of characters.

    Characters are the grapheme clusters of Unicode Standard Annex 29, and so keep their marks.

    >>> terms_in("Straße, MP3's: 42 東京都 👍🏽")
    ['strasse', 'mp3', '東京', '京都', '👍']
    """
    text = text.strip(_PUNCTUATION)
    if text.isalpha() and (text.isascii() or max(text) <= "ÿ"):
        return [word] if len(word := text.casefold()) > 1 else []
    text = unicodedata.normalize("NFKC", text).casefold()
    terms = []
    for word, run in _TERM.findall(text if text.isascii() else _OPTIONAL.sub("", text)):
        if run:
            terms += list(map("".join, pairwise(_CHARACTER.findall(run)))) or [run]
        elif not _LONG_NUMBER.search(word):
            terms.append(word)
    return terms


_UNSPACED_1 = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_MARKS_1 = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_WORD_1 = rf"[^\W\d_{_UNSPACED_1}](?:[^\W_{_UNSPACED_1}]|[{_MARKS_1}])+"
_TERM_1 = re.compile(rf"(<(?:\*|address|path)>|{_WORD_1})|(?=([{_UNSPACED_1}]{{2}}))")


def terms_in_version_1(text: str) -> list[str]:
    """Return the terms as the models of steinhaus 0.2 know them."""
    found = _TERM_1.findall(unicodedata.normalize("NFKC", text).casefold())
    return [word or pair for word, pair in found]


def terms_of_all(
    pieces: pa.Array, tokenize: Callable[[str], list[str]]
) -> tuple[pa.Array, np.ndarray]:
    """Return the terms of all pieces in their order, and the piece that each is from.

    >>> terms, owners = terms_of_all(pa.array(["Don't", "a", "(Stop)", "co-op's"]), terms_in)
    >>> terms.to_pylist(), owners.tolist()
    (['don', 'stop', 'co', 'op'], [0, 2, 3, 3])
    """
    # Arrow reads the pieces whose terms are simply their runs of ASCII letters.
    is_simple = np.asarray(pc.match_substring_regex(pieces, _SIMPLE_PIECE))
    simple = pc.ascii_lower(pc.ascii_trim(pieces.filter(is_simple), _PUNCTUATION))
    for mark in "-'":
        simple = pc.replace_substring(simple, mark, " ")
    runs = pc.ascii_split_whitespace(simple)
    words = runs.flatten()
    is_long = pc.binary_length(words).to_numpy() > 1
    sources = np.flatnonzero(is_simple)[pc.list_parent_indices(runs).to_numpy()[is_long]]

    others = pieces.filter(~is_simple).to_pylist()
    found = [[term for part in piece.split() for term in tokenize(part)] for piece in others]
    rest = pa.array(list(chain.from_iterable(found)), words.type)
    owners = np.r_[sources, np.flatnonzero(~is_simple).repeat(list(map(len, found)))]
    order = np.argsort(owners, kind="stable")
    return pa.concat_arrays([words.filter(is_long), rest]).take(order), owners[order]
