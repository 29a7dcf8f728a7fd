"""The places in log lines where words are values, such as the names of users and hosts.

A place holds values if lines that are otherwise alike have many words there, as in Makanju,
Zincir-Heywood and Milios, "Clustering event logs using iterative partitioning", KDD 2009.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import regex

from steinhaus.tasks.text.events import KIND_KEYS, LEVELS, STATES
from steinhaus.tasks.text.words import UNSPACED

VALUE = "<?>"  # in a template, which keeps <*> for what the masks have replaced
_MANY_WORDS, _FEW_WORDS = 7, 3
_SAMPLED_LINES = 20_000
_MOST_WORDS = 100  # of a line that has a template

_WORDS_BEFORE_VALUES = """
account as by client customer for from host hostname login name on owner tenant user username
"""
_BEFORE_VALUES = frozenset(_WORDS_BEFORE_VALUES.split())
_LEVELS = frozenset(LEVELS.lower().split("|"))
_STATES = _LEVELS | STATES
_LIKE_A_STATE = regex.compile(rf"\w{{3}}(?:ed|ing)$|(?:error|exception)$|{UNSPACED}{{4}}", regex.V1)
_FULL_NAME = (  # which "User Ann left" and "Welcome Ann" are not
    r"\b(?!User |\w+(?:ed|ing) )(?:(?<=\p{Ll} |['=])|(?=\w+ \w+ \p{Ll}))"
    r"\p{Lu}\p{Ll}+ \p{Lu}\p{Ll}+\b"
)
_WORD = regex.compile(rf"(<[\w*?]+>|{_FULL_NAME}|\w+(?:[.'@-]\w+)*)")

Line = tuple[str, ...]


@lru_cache(2**16)
def is_state(word: str) -> bool:
    """Tell whether the word seems to say what happened, rather than to whom."""
    word = word.lower()
    return word.rpartition(" ")[2] in _STATES or bool(_LIKE_A_STATE.search(word))


def find_templates(lines: list[str]) -> list[str]:
    """Return the templates of those distinct masked lines that have words as values.

    >>> find_templates([f"mail for {name} sent" for name in ("ann", "bo", "cy")] + ["disk full"])
    ['mail for <?> sent']
    """
    sample = (_WORD.split(line) for line in lines[:: 1 + len(lines) // _SAMPLED_LINES])
    split = [tuple(parts) for parts in sample if len(parts) <= 2 * _MOST_WORDS]
    # Words have odd positions. Those that vary between the same neighbours are blanked at once,
    # so that lines with several values meet in one group.
    between: dict[Line, set[str]] = defaultdict(set)
    for line in split:
        for at in range(1, len(line), 2):
            between[_neighbors(line, at)].add(line[at])
    groups: dict[Line, list[Line]] = defaultdict(list)
    for line in split:
        varying = [at for at in range(1, len(line), 2) if len(between[_neighbors(line, at)]) > 1]
        groups[_blanked(line, [at for at in varying if not _is_fixed(line[at])])].append(line)

    choices = {
        (group, at): {line[at] for line in members}
        for group, members in groups.items()
        for at, part in enumerate(group)
        if part == VALUE
    }
    # A rare kind has few names, but they are known from the common kinds.
    values = set().union(*(words for at, words in choices.items() if _holds_values(*at, words)))
    places: dict[Line, list[int]] = defaultdict(list)
    for (group, at), words in choices.items():
        if len(words) > 1 and words <= values:
            places[group].append(at)
    templates = {
        "".join(_blanked(line, places[group])) for group in places for line in groups[group]
    }
    return sorted(templates)


def _holds_values(line: Line, at: int, words: set[str]) -> bool:
    before = line[at - 2].lower() if at > 1 else ""
    n_names = sum(not is_state(word) for word in words)
    if n_names and len(words) >= _MANY_WORDS and before in _BEFORE_VALUES and _has_state(line):
        n_names = len(words)  # another word says what happened, so "alfred" only looks like a verb
    if 2 * n_names <= len(words) or before in KIND_KEYS:
        return False
    is_last = at == len(line) - 2
    if before in _BEFORE_VALUES:
        # As the whole message, "user checkout" is likelier than "user ann".
        is_bare = is_last and line[at - 1] == " " and _starts_message(line, at - 2)
        return n_names >= (_MANY_WORDS if is_bare else _FEW_WORDS)
    return n_names >= _MANY_WORDS and not (is_last and _starts_message(line, at))


def _has_state(line: Line) -> bool:
    return any(is_state(word) and word.lower() not in _LEVELS for word in line[1::2])


def _starts_message(line: Line, at: int) -> bool:
    """Tell whether the word follows a time, a level, a bracket or a label such as "app: "."""
    if at < 2 or line[at - 2] == "<*>" or line[at - 2].lower() in _LEVELS or "]" in line[at - 1]:
        return True
    return line[at - 1] in (": ", " - ") and _starts_message(line, at - 2)


def _is_fixed(word: str) -> bool:
    return word.lower() in _STATES


def _neighbors(line: Line, at: int) -> Line:
    return line[max(at - 2, 0) : at] + line[at + 1 : at + 3]


def _blanked(line: Line, places: Iterable[int], blank: str = VALUE) -> Line:
    parts = list(line)
    for at in places:
        parts[at] = blank
    return tuple(parts)


def without_values(lines: list[str], templates: list[str]) -> list[str]:
    """Mask the values of each line that fits a template.

    >>> without_values(["mail for dee sent", "mail for dee lost"], ["mail for <?> sent"])
    ['mail for <*> sent', 'mail for dee lost']
    """
    by_length: dict[int, dict[tuple[int, ...], set[Line]]] = defaultdict(dict)
    for template in map(tuple, map(_WORD.split, templates)):
        places = tuple(at for at, part in enumerate(template) if part == VALUE)
        by_length[len(template)].setdefault(places, set()).add(template)

    def mask(text: str) -> str:
        line = tuple(_WORD.split(text))
        for places, known in by_length.get(len(line), {}).items():
            if _blanked(line, places) in known:
                return "".join(_blanked(line, (p for p in places if not _is_fixed(line[p])), "<*>"))
        return text

    return list(map(mask, lines))
