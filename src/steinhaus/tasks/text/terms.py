"""From texts to a matrix of term weights.

Salton and Buckley, "Term-weighting approaches in automatic text retrieval", Information Processing
and Management 24, 1988.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from steinhaus.base.errors import counted, option
from steinhaus.io.model_checks import FLOATS, require, require_array
from steinhaus.tables.formatting import listed
from steinhaus.tasks.text.masks import masked
from steinhaus.tasks.text.stop_words import STOP_WORDS, find_languages

MOST_TERMS = 100_000
_FEW_TEXTS = 50  # among which a text may share no word with any other
_PUNCTUATION = ".,;:!?\"'()"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff"  # which \w lacks
_WORD = rf"[^\W\d_{_UNSPACED}](?:[^\W_{_UNSPACED}]|[{_MARKS}])+"
# Scripts without spaces are read as overlapping pairs of characters.
_TERMS = re.compile(rf"(<(?:\*|address|path)>|{_WORD})|(?=([{_UNSPACED}]{{2}}))")


def terms_in(text: str) -> list[str]:
    """
    >>> terms_in("Straße, MP3's: 42 東京都")
    ['strasse', 'mp3', '東京', '京都']
    """
    text = text.strip(_PUNCTUATION)
    if text.isascii() and text.isalpha():
        return [text.lower()] if len(text) > 1 else []
    return [
        word or pair
        for word, pair in _TERMS.findall(unicodedata.normalize("NFKC", text).casefold())
    ]


@dataclass(frozen=True, repr=False)
class Counts:
    """How often each term occurs in each distinct text."""

    matrix: csr_array
    terms: list[str]
    texts: pa.Array  # the distinct ones, after any masking
    rows: np.ndarray  # each text's index among them


def count_terms(texts: pa.Array, is_log: bool) -> Counts:
    """Count the terms. Arrow splits at spaces, so that Python sees each distinct piece once."""
    distinct = texts.fill_null("").dictionary_encode()
    texts, rows = distinct.dictionary, distinct.indices.to_numpy()
    if is_log:
        distinct = masked(texts).dictionary_encode()
        texts, rows = distinct.dictionary, distinct.indices.to_numpy()[rows]
    split = pc.utf8_split_whitespace(texts)
    pieces = split.flatten().dictionary_encode()
    found = list(map(terms_in, pieces.dictionary.to_pylist()))
    flat = pa.array(list(chain.from_iterable(found)), pa.large_string()).dictionary_encode()
    in_texts = _count_matrix(pieces, split.offsets.to_numpy())
    in_pieces = _count_matrix(flat, np.cumsum([0, *map(len, found)]))
    return Counts(in_texts @ in_pieces, flat.dictionary.to_pylist(), texts, rows)


def _count_matrix(items: pa.DictionaryArray, indptr: np.ndarray) -> csr_array:
    parts = np.ones(len(items), np.float32), items.indices.to_numpy(), indptr
    return csr_array(parts, (len(indptr) - 1, len(items.dictionary)), copy=True)


@dataclass(frozen=True, repr=False, eq=False)
class Vocabulary:
    """A term weighs (1 + log count) x idf. In a log line it weighs 1, as rare words are values."""

    terms: list[str]
    idf: np.ndarray
    is_log: bool

    def _check_stored(self) -> None:
        require(len(set(self.terms)) == len(self.terms), "the vocabulary repeats a term")
        require_array(self.idf, (len(self.terms),), "idf", FLOATS)
        require(((self.idf > 0) & (self.idf < 100)).all(), "idf must lie between 0 and 100")

    def weigh(self, counts: Counts) -> csr_array:
        known = {term: index for index, term in enumerate(self.terms)}
        indices = np.array([known.get(term, -1) for term in counts.terms], np.int32)
        kept = counts.matrix[:, indices >= 0]
        columns = indices[indices >= 0][kept.indices]
        values = self.idf[columns] * (1 if self.is_log else 1 + np.log(kept.data))
        # Kernels are compiled for each type of index, and SciPy's extra are short where they fit.
        indptr = kept.indptr.astype(np.int32 if kept.nnz < 2**31 else np.int64)
        matrix = csr_array((values, columns, indptr), (kept.shape[0], len(self.terms)))
        matrix.sort_indices()
        return matrix


def fit_vocabulary(
    counts: Counts, is_log: bool, language: str, stop_words: Sequence[str]
) -> tuple[Vocabulary, list[str]]:
    """Return the vocabulary, and notes on what was decided. Copies of a text count once."""
    matrix, terms = counts.matrix, counts.terms
    totals = dict(zip(terms, matrix.sum(axis=0).tolist(), strict=True))
    languages = [] if is_log and language == "auto" else find_languages(language, totals)
    extra = list(chain.from_iterable(map(terms_in, stop_words)))
    stopped = set(extra).union(*(STOP_WORDS[name] for name in languages))
    n_texts = matrix.shape[0]
    frequency = np.bincount(matrix.indices, minlength=len(terms))
    least = 1 if is_log or n_texts < _FEW_TEXTS else 2
    usable = [at for at in np.flatnonzero(frequency >= least).tolist() if terms[at] not in stopped]
    usable.sort(key=terms.__getitem__)
    commonest = np.argsort(-frequency[usable], kind="stable")[:MOST_TERMS]
    chosen = np.array(usable, int)[np.sort(commonest)]
    idf = np.ones(len(chosen)) if is_log else 1 + np.log((1 + n_texts) / (1 + frequency[chosen]))

    notes = []
    if is_log:
        patterns = counted(n_texts, "distinct line")
        notes.append(
            f"Masking numbers, addresses, paths and IDs left {patterns} ({option('logs')})."
        )
    if languages or not is_log:
        names = " and ".join(map(str.title, languages)) or "no"
        notes.append(f"Dropped {names} stop words ({option('language')}).")
    if extra:
        notes.append(f"Dropped {listed(extra)} ({option('stop_words')}).")
    which = ", each in two texts or more" * (least > 1)
    which += ", the commonest" * (len(usable) > MOST_TERMS)
    notes.append(f"Found {counted(len(chosen), 'term')}{which}.")
    return Vocabulary([terms[at] for at in chosen], idf.astype(np.float32), is_log), notes
