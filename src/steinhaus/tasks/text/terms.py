"""From texts to a matrix of term weights.

Salton and Buckley, "Term-weighting approaches in automatic text retrieval", Information Processing
and Management 24, 1988.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from steinhaus.base.errors import counted, option
from steinhaus.io.model_checks import FLOATS, require, require_array
from steinhaus.tables.formatting import listed
from steinhaus.tasks.text.cleaning import in_parallel
from steinhaus.tasks.text.masks import masked, masked_version_1
from steinhaus.tasks.text.privacy import without_private_words
from steinhaus.tasks.text.stop_words import STOP_WORDS, find_languages
from steinhaus.tasks.text.templates import find_templates, is_state, without_values
from steinhaus.tasks.text.words import terms_in, terms_in_version_1, terms_of_all

MOST_TERMS = 100_000
_FEW_TEXTS = 50  # among which a text may share no word with any other
#: Stored models name the rules that made their terms, so a change of those takes a new number.
TOKENIZER = 2
_STATE_WEIGHT, _LEAST_WEIGHT = 2, 0.2
_COMMON_SHARE = 0.25  # of the kinds of line; a word in more of them is probably part of a prefix


@dataclass(frozen=True, repr=False)
class Counts:
    """How often each term occurs in each distinct text."""

    matrix: csr_array
    terms: list[str]
    texts: pa.Array  # the distinct ones, after any masking
    rows: np.ndarray  # each text's index among them
    templates: list[str]


def count_terms(
    texts: pa.Array, is_log: bool, tokenizer: int = TOKENIZER, templates: list[str] | None = None
) -> Counts:
    """Count the terms. The templates of a log are found unless they are given."""
    texts, rows = _distinct(texts.fill_null(""), np.arange(len(texts)))
    if is_log:
        texts, rows = _distinct((masked_version_1 if tokenizer == 1 else masked)(texts), rows)
        if templates is None:
            templates = find_templates(texts.to_pylist())
        if templates:
            lines = without_values(texts.to_pylist(), templates)
            texts, rows = _distinct(pa.array(lines, texts.type), rows)
    elif tokenizer > 1:
        texts = in_parallel(without_private_words, texts)
    # Arrow splits at spaces, so that each distinct piece is read once.
    split = pc.ascii_split_whitespace(texts)
    pieces = split.flatten().dictionary_encode()
    terms, owners = terms_of_all(
        pieces.dictionary, terms_in if tokenizer > 1 else terms_in_version_1
    )
    flat = terms.dictionary_encode()
    in_texts = _count_matrix(pieces, split.offsets.to_numpy())
    in_pieces = _count_matrix(flat, owners.searchsorted(np.arange(len(pieces.dictionary) + 1)))
    return Counts(in_texts @ in_pieces, flat.dictionary.to_pylist(), texts, rows, templates or [])


def _distinct(texts: pa.Array, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct texts, and the index among them of each of `rows`."""
    distinct = texts.dictionary_encode()
    return distinct.dictionary, distinct.indices.to_numpy()[rows]


def _count_matrix(items: pa.DictionaryArray, indptr: np.ndarray) -> csr_array:
    parts = np.ones(len(items), np.float32), items.indices.to_numpy(), indptr
    return csr_array(parts, (len(indptr) - 1, len(items.dictionary)), copy=True)


@dataclass(frozen=True, repr=False, eq=False)
class Vocabulary:
    """A term weighs (1 + log count) x idf. In a log line, its count does not matter."""

    terms: list[str]
    idf: np.ndarray
    is_log: bool
    tokenizer: int = 1
    templates: list[str] = field(default_factory=list)

    @property
    def joins_lines(self) -> bool:
        """Whether a stack trace counts as a part of its event."""
        return self.is_log and self.tokenizer > 1

    def _check_stored(self) -> None:
        require(self.tokenizer in (1, TOKENIZER), "its tokenizer needs a newer steinhaus")
        require(all(isinstance(each, str) for each in self.templates), "a template is not text")
        require(len(set(self.terms)) == len(self.terms), "the vocabulary repeats a term")
        require_array(self.idf, (len(self.terms),), "idf", FLOATS)
        require(((self.idf > 0) & (self.idf < 100)).all(), "idf must lie between 0 and 100")

    def count(self, texts: pa.Array) -> Counts:
        return count_terms(texts, self.is_log, self.tokenizer, self.templates)

    def known_shares(self, counts: Counts) -> np.ndarray:
        """Return the share of each log line's squared weights that falls on known terms."""
        known = dict(zip(self.terms, self.idf.tolist(), strict=True))
        usual = _state_weights(counts.terms) if self.tokenizer > 1 else np.ones(len(counts.terms))
        squares = np.square([known.get(*each) for each in zip(counts.terms, usual, strict=True)])
        is_known = np.array([term in known for term in counts.terms], bool)
        present = counts.matrix.sign()
        return (present @ (squares * is_known)) / (present @ squares).clip(min=1e-30)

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


def _state_weights(terms: list[str]) -> np.ndarray:
    return np.where(list(map(is_state, terms)), _STATE_WEIGHT, 1.0)


def fit_vocabulary(
    counts: Counts, is_log: bool, language: str, stop_words: Sequence[str]
) -> tuple[Vocabulary, list[str]]:
    """Return the vocabulary, and notes on what was decided. Copies of a text count once."""
    matrix, terms = counts.matrix, counts.terms
    totals = dict(zip(terms, matrix.sum(axis=0).tolist(), strict=True))
    languages = [] if is_log and language == "auto" else find_languages(language, totals)
    extra = list(chain.from_iterable(map(terms_in, stop_words)))
    stopped = set(extra).union(*(STOP_WORDS[name] for name in languages))
    if not is_log:
        stopped |= {term for term in terms if term.startswith("<")}  # the masks
    n_texts = matrix.shape[0]
    frequency = np.bincount(matrix.indices, minlength=len(terms))
    least = 1 if is_log or n_texts < _FEW_TEXTS else 2
    usable = [at for at in np.flatnonzero(frequency >= least).tolist() if terms[at] not in stopped]
    usable.sort(key=terms.__getitem__)
    commonest = np.argsort(-frequency[usable], kind="stable")[:MOST_TERMS]
    chosen = np.array(usable, int)[np.sort(commonest)]
    kept = [terms[at] for at in chosen]
    if is_log:  # the rarest words weigh no more than others, as they may be values
        rarity = np.log(frequency[chosen] / (1 + n_texts)) / np.log(_COMMON_SHARE)
        idf = rarity.clip(_LEAST_WEIGHT, 1) * _state_weights(kept)
    else:
        idf = 1 + np.log((1 + n_texts) / (1 + frequency[chosen]))

    notes = []
    if is_log:
        patterns = counted(n_texts, "distinct line")
        notes.append(
            f"Masking numbers, addresses, paths and names left {patterns} ({option('logs')})."
        )
    if languages or not is_log:
        names = " and ".join(map(str.title, languages)) or "no"
        notes.append(f"Dropped {names} stop words ({option('language')}).")
    if extra:
        notes.append(f"Dropped {listed(extra)} ({option('stop_words')}).")
    which = ", each in two texts or more" * (least > 1)
    which += ", the commonest" * (len(usable) > MOST_TERMS)
    notes.append(f"Found {counted(len(chosen), 'term')}{which}.")
    return Vocabulary(kept, idf.astype(np.float32), is_log, TOKENIZER, counts.templates), notes
