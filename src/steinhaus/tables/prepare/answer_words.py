"""Where a worded answer lies on its scale, in English and German."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from steinhaus.tables.store.table import folded


class Degree(NamedTuple):
    scale: str  # empty for an answer that fits several, such as "neutral"
    strength: float  # only the order matters


def _by_word(groups: dict[float, str]) -> dict[str, float]:
    return {word.strip(): value for value, words in groups.items() for word in words.split(",")}


# By scale, the words for its upper and its lower half.
_POLES = {
    "agreement": (
        "agree zu zustimmung zustimmen zutreffend einverstanden accurate",
        "disagree ab ablehnung ablehnen unzutreffend inaccurate",
    ),
    "satisfaction": ("satisfied zufrieden", "dissatisfied unsatisfied unzufrieden"),
    "importance": ("important importance wichtig", "unimportant unwichtig"),
    "likelihood": ("likely wahrscheinlich", "unlikely unwahrscheinlich"),
    "quality": ("good gut", "poor bad schlecht"),
}
_SIGNS = {
    word: (scale, sign)
    for scale, poles in _POLES.items()
    for sign, words in zip((1, -1), poles, strict=True)
    for word in words.split()
}
_SLIGHTLY, _PLAIN, _UTTERLY = 1.0, 4.0, 6.0
_ADVERBS = _by_word(
    {
        _SLIGHTLY: "slightly, little, mildly, leicht, bisschen",
        2: "somewhat, tend, rather, partly, partially, eher, etwas, teilweise",
        2.5: "moderately, mässig, mittelmässig, einigermassen",
        3: "fairly, quite, mostly, largely, ziemlich, überwiegend, weitgehend, grösstenteils",
        5: "very, strongly, highly, much, lot, sehr, stark",
        _UTTERLY: "extremely, completely, totally, fully, entirely, absolutely, definitely, voll, "
        "ganz, völlig, vollkommen, vollständig, absolut, extrem, äusserst, total",
    }
)
_USUAL_ADVERBS = ["", "slightly", "somewhat", "moderately", "fairly", "very", "strongly"]
_USUAL_ADVERBS += ["extremely", "completely", "not", "not very", "not at all", "eher", "sehr"]
_FILLERS = {"i", "a", "am", "to", "of", "bit", "do", "ich", "bin", "ein", "und"}
_FILLERS |= {"stimme", "trifft", "lehne"}
_NEGATIONS = {"not", "nicht", "dont"}
_EMPHASES = {"at", "all", "überhaupt", "gar"}
_HEDGES = {"so", "too", "really", "that", "besonders"}
_HARDLY = {"less", "hardly", "low", "wenig", "weniger", "kaum"}
_NEUTRAL = re.compile(
    r"(neither|weder) .*(nor|noch)\b.*|(agree|satisfied) nor \w+|neither|neutral|undecided|unsure"
    r"|not sure|uncertain|indifferent|unentschieden|teils( teils)?|mittel"
)
_WHOLE_ANSWERS = {
    "quality": _by_word(
        {-7: "terrible", -1: "below average", 0: "average, ok, okay", 0.5: "fair, befriedigend"}
        | {2: "above average", 7: "excellent, ausgezeichnet, hervorragend"}
    ),
    "importance": _by_word({7: "essential, absolutely essential, unverzichtbar"}),
    # Those that name a period are in times a year.
    "frequency": _by_word(
        {
            0: "never, nie, niemals, none of the time",
            0.2: "almost never, hardly ever, fast nie",
            0.3: "very rarely, very seldom, sehr selten",
            0.4: "rarely, seldom, infrequently, less often, a little of the time, selten, seltener",
            0.5: "eher selten, once in a while",
            1: "yearly, annually, jährlich",
            2.5: "occasionally, gelegentlich, ab und zu, hin und wieder",
            3.5: "sometimes, some of the time, manchmal",
            4: "quarterly, vierteljährlich",
            5: "about half the time, half the time, fairly often, eher oft, eher häufig",
            6: "often, frequently, regularly, oft, häufig, regelmässig",
            7: "very often, very frequently, sehr oft, sehr häufig",
            8: "usually, most of the time, meistens, meist",
            9: "almost always, nearly always, fast immer",
            12: "monthly, every month, monatlich",
            52: "weekly, every week, wöchentlich",
            300: "almost daily, almost every day, nearly every day, most days, fast täglich",
            365: "daily, every day, täglich, jeden tag",
            1e6: "always, all the time, all of the time, immer, ständig",
        }
    ),
}
_TIMES = _by_word(
    {0.5: "less than once, seltener als einmal, weniger als einmal", 1: "once, einmal"}
    | {1.5: "once or twice", 2: "twice, zweimal"}
    | {3: "a few times, several times, multiple times, more than once, mehrmals"}
)
_PERIODS = _by_word({1: "year, jahr", 12: "month, monat", 52: "week, woche", 365: "day, tag"})
_RATE = re.compile(
    r"(?:about |etwa )?(?:(\d+)(?: (?:to |bis )?\d+)? ?(?:times?|mal|x)|(.+)) "
    r"(?:a|per|pro|im|am|die|in der) (\w+)"
)


def degree_of(answer: str) -> Degree | None:
    """Return None for words that are on no known scale.

    >>> degree_of("Strongly disagree"), degree_of("stimme eher zu").strength, degree_of("red")
    (Degree(scale='agreement', strength=-5.0), 2.0, None)
    """
    words = re.findall(r"[^\W_]+", re.sub("['\u2019]", "", folded(answer)))
    text = " ".join(words)
    if _NEUTRAL.fullmatch(text):
        return Degree("", 0)
    for scale, strengths in _WHOLE_ANSWERS.items():
        if text in strengths:
            return Degree(scale, strengths[text])
    if (rate := _RATE.fullmatch(text)) and rate[3] in _PERIODS:
        times = float(rate[1]) if rate[1] else _TIMES.get(rate[2])
        return Degree("frequency", times * _PERIODS[rate[3]]) if times else None
    return _graded(set(words) - _FILLERS)


def _graded(words: set[str]) -> Degree | None:
    """Read a pole such as "agree" with its adverbs and negation, or those alone."""
    poles = [_SIGNS[word] for word in words if word in _SIGNS]
    adverbs = [_ADVERBS[word] for word in words if word in _ADVERBS]
    rest = words - _SIGNS.keys() - _ADVERBS.keys()
    is_negated = bool(rest & _NEGATIONS)
    if not words or len(poles) > 1 or rest - _HARDLY - _NEGATIONS - _EMPHASES - _HEDGES:
        return None
    scale, sign = poles[0] if poles else ("", 1)
    strength = max(adverbs, default=_PLAIN) + 0.5 * ({"very", "strongly"} <= words)
    if is_negated:
        is_hedged = rest & _HEDGES or words & {"very", "sehr"}
        strength = -(_UTTERLY if rest & _EMPHASES else 2 if is_hedged else strength)
    elif rest:
        if rest - _HARDLY or (not poles and "low" in rest):
            return None
        strength = -1.5
    return Degree(scale, float(sign * strength))


def scale_words(answers: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return further usual answers of these answers' scale, and the words that mark rarer ones.

    >>> usual, marks = scale_words(["Unlikely", "Likely"])
    >>> "very unlikely" in usual, marks
    (True, ['likely', 'wahrscheinlich'])
    """
    answers = list(map(folded, answers))
    scales = {degree.scale for degree in map(degree_of, answers) if degree}
    used = {word for answer in answers for word in answer.split()}
    usual = ["neutral", "undecided", "not sure", "teils teils"]
    marks: list[str] = []
    for scale in sorted(scales):
        usual += _WHOLE_ANSWERS.get(scale, ())
        marks += _PERIODS if scale == "frequency" else ()
        poles = [half.split() for half in _POLES.get(scale, ())]
        marks += [word for half in poles for word in half if len(word) > 2]
        for pole in (w for half in poles for w in half if w in used or w == half[0]):
            usual += [f"{adverb} {pole}".strip() for adverb in _USUAL_ADVERBS]
        usual += [f"neither {poles[0][0]} nor {poles[1][0]}"] if poles else []
    return usual, [mark for mark in marks if not any(m in mark for m in marks if m != mark)]


def ranked(strengths: set[float]) -> list[float]:
    """Return the strengths of one scale from the lowest answer to the highest."""
    # "Slightly important" comes before "neutral", on a scale that has no lower half.
    negative = [strength for strength in strengths if strength < 0]
    is_one_sided = len(negative) == 1 and negative[0] <= -_PLAIN
    return sorted(strengths, key=lambda each: -1 if each == _SLIGHTLY and is_one_sided else each)
