"""What each cluster of texts is about."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from steinhaus.tasks.text.stop_words import STOP_WORDS
from steinhaus.tasks.text.words import terms_in

_TERMS, _NAMING_TERMS = 10, 4
_NAME_LENGTH = 140


class Term(NamedTuple):
    text: str
    share: float  # of the cluster's texts that have it
    share_elsewhere: float


@dataclass(frozen=True)
class Topic:
    """One cluster of texts, explained."""

    number: int
    name: str
    size: int
    terms: list[Term]  # the most distinctive first
    typical_rows: list[int]  # the indices of the distinct texts nearest to its centre
    examples: list[str]  # those texts, with addresses and secrets masked
    cohesion: float  # the mean cosine of its texts with its centre


class TermStatistics:
    """Each term's weight, and the texts that have it, summed by cluster."""

    def __init__(self, members: csr_array, units: csr_array, terms: list[str]) -> None:
        """`members` says how many copies of each row of `units` each cluster has."""
        self._terms = terms
        self._sizes = members.sum(axis=1)
        self._sums, self._counts = members @ units, members @ units.sign()
        self._sums.sort_indices()
        self._counts.sort_indices()
        self._all_sums, self._all_counts = self._sums.sum(axis=0), self._counts.sum(axis=0)

    def _terms_of(self, cluster: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        span = slice(*self._sums.indptr[cluster : cluster + 2])
        return self._sums.indices[span], self._sums.data[span], self._counts.data[span]

    def shares(self, cluster: int) -> dict[str, float]:
        columns, _, counts = self._terms_of(cluster)
        names = (self._terms[column] for column in columns)
        return dict(zip(names, (counts / self._sizes[cluster]).tolist(), strict=True))

    def distinctive_terms(self, cluster: int) -> list[Term]:
        """Return the terms whose mean weight in the cluster most exceeds that in other texts."""
        columns, sums, counts = self._terms_of(cluster)
        size = self._sizes[cluster]
        others = max(self._sizes.sum() - size, 1)
        excess = sums / size - (self._all_sums[columns] - sums) / others
        elsewhere = (self._all_counts[columns] - counts) / others
        terms = (
            Term(self._terms[columns[at]], float(counts[at] / size), float(elsewhere[at]))
            for at in np.argsort(-excess, kind="stable")
            if excess[at] > 0
        )
        return list(islice((term for term in terms if not term.text.startswith("<")), _TERMS))


def name_by_terms(terms: list[Term]) -> str:
    """
    >>> name_by_terms([Term(text, 1, 0) for text in ("film", "films", "award")])
    'film, award'
    """
    words: list[str] = []
    for term in terms:
        if term.text in STOP_WORDS["english"]:  # from quotations in another language's texts
            continue
        pairs = (sorted((word, term.text), key=len) for word in words)
        if not any(len(a) > 3 and b.startswith(a) and len(b) <= len(a) + 2 for a, b in pairs):
            words.append(term.text)
    return ", ".join(words[:_NAMING_TERMS]) or "no telling term"


def name_by_pattern(line: str, shares: dict[str, float]) -> str:
    """Return a masked line, with the words that most of its kind lack masked too.

    >>> name_by_pattern("login  by ann at <*>", {"login": 1, "by": 1, "ann": 0.1, "at": 1})
    'login by <*> at <*>'
    """
    words = [
        word if all(shares.get(term, 1) > 0.5 for term in terms_in(word)) else "<*>"
        for word in line[: 2 * _NAME_LENGTH].split()
    ]
    name = " ".join(words)
    return name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"


def with_unique_names(topics: list[Topic]) -> list[Topic]:
    counts = Counter(topic.name for topic in topics)
    return [t if counts[t.name] == 1 else replace(t, name=f"{t.name} ({t.number})") for t in topics]
