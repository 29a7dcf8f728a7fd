"""A few words on how a cluster differs in one column: "long tenure", "month-to-month"."""

import re
from collections import Counter
from functools import cache

from steinhaus.base.errors import counted
from steinhaus.tables.explain import words
from steinhaus.tables.explain.profiles import Profile
from steinhaus.tables.explain.words import ColumnName
from steinhaus.tables.formatting import percent, shortened
from steinhaus.tables.store.table import folded

_STRIKING = 2.0  # standard deviations
MOST, NEARLY_ALL = 0.55, 0.75  # the shares from which a cluster is "mostly" so, and simply so
_LAPSED_DAYS = 60
_LONGEST_SCALE = 10
_STEM = 5  # letters
_TIMES = {"night": "at night"} | {
    each: f"in the {each}" for each in ("morning", "afternoon", "evening")
}
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_TIMES |= {day: f"on {day.title()}s" for day in _WEEKDAYS}
_IN_DAYS = {"year": 365.25, "month": 365.25 / 12, "week": 7, "day": 1}
_ANSWERS = dict.fromkeys(["yes", "y", "true", "ja"], True)
_ANSWERS |= dict.fromkeys(["no", "n", "false", "nein", "none"], False)
# Values that say nothing without their column's name.
_VAGUE = re.compile(
    r"(very |not )?(low|medium|mid|high|small|large|good|bad|poor|fair|average|normal)"
    r"|.*\b(other|unknown|none|all)\b.*"
    r"|(one|two|three|four|five|six|ten|twelve|for|in|on|by|at)\b.*"
)
# Values that can stand before their column's name, as in "two year contract" and "Premium plan".
_ADJECTIVE = re.compile(
    r"[A-Z].*|\w+(ed|al|ic|ly|ive|less|ful|ous|ble|ium|ular)|(one|two|three|four|five|six|ten) .*"
    r"|(very )?(low|mid|high|small|large|good|bad|poor|fair|average|new|old|other|unknown|full)"
)


class Phrases:
    """The wording for one table, whose columns may share values and language."""

    def __init__(self, profiles: list[Profile]) -> None:
        is_english = words.are_english([*{profile.title for profile in profiles}])
        self._name = cache(lambda column: ColumnName.of(shortened(column, 60), is_english))
        self._is_english = is_english
        self._uses = Counter(folded(p.category) for p in profiles if p.category and not p.is_repeat)

    def of(self, profile: Profile, cluster: int) -> str:
        """Return the phrase, or "" if the figures in the table's units do not bear it out."""
        effect, value = profile.effects[cluster], profile.values[cluster]
        if not effect * (value - profile.values[-1]) > 0:
            return ""
        name = self._name(profile.title)
        if profile.category is not None:
            return _by_share(self._category(name, profile.category), value) if effect > 0 else ""
        if profile.statistic == "share":
            yes, no = words.yes_and_no(name)
            return _by_share(yes, value) if effect > 0 else _by_share(no, 1 - value)
        if profile.statistic == "date":
            event = name.without({"date", "dt", "at", "on", "time", "timestamp", "of"}).text
            return f"{'late' if effect > 0 else 'early'} {event or name.text}"
        if _has_own_answer(profile, cluster):
            return self._answer(name, profile.answer(cluster))
        if profile.answers and profile.description:  # its codes may run either way
            ends = [*profile.answers]
            return self._answer(name, ends[-1 if effect > 0 else 0], "nearer to ")
        is_scale = profile.answers or (profile.is_whole and profile.values[-1] <= _LONGEST_SCALE)
        if name.is_sentence and is_scale:
            return f"{'high' if effect > 0 else 'low'} on “{name.text}”"
        if profile.is_rollup and profile.column in _TIMES and effect < 0:
            return ""  # when they do not come says little
        if special := _time_since(name, profile, cluster) or _of_rollup(profile, cluster):
            return special
        low, high = words.extremes(name, profile.is_whole and not profile.answers)
        if value == 0 and low.startswith("few "):
            return f"no {low.removeprefix('few ')}"
        phrase = high if effect > 0 else low
        degree = "much " if phrase.startswith(("older", "younger")) else "very "
        return degree * bool(abs(effect) >= _STRIKING) + phrase

    def middling(self, profile: Profile) -> str:
        """Return the phrase for a number in which a cluster is like the whole."""
        name = self._name(profile.title)
        if profile.statistic not in ("mean", "median") or name.is_sentence:
            return ""
        if profile.is_rollup and profile.column in _TIMES:
            return ""
        return f"average {'spend' if profile.is_rollup and name.text == 'total' else name.text}"

    def _category(self, name: ColumnName, category: str) -> str:
        key = folded(category)
        if key in _ANSWERS:
            return words.yes_and_no(name)[not _ANSWERS[key]]
        value = self._value(category, is_proper=name.is_place or name.is_label)
        subject = name.subject or name.text
        if name.is_sentence:
            return f"“{value}” on “{name.text}”"
        if re.match(r"\W*\d", key) or (len(key) <= 2) or not re.search(r"[^\W\d]{2}", key):
            return f"{name.text} {value}"
        if name.is_place:
            return f"in {value}"
        is_vague = _VAGUE.fullmatch(key) or self._uses[key] > 1
        is_clear = name.is_label or key in words.CLEAR_VALUES or re.search(r"\w[ -]\w", key)
        if {*key.split()} & {*name.keys} or (is_clear and not is_vague):
            return value
        is_adjective = self._is_english and len(key.split()) <= 2 and _ADJECTIVE.fullmatch(value)
        return f"{value} {subject}" if is_adjective else f"{subject}: {value}"

    def _value(self, category: str, is_proper: bool) -> str:
        """Drop a remark in brackets, and a capital that only starts the cell."""
        value = re.sub(r"(?<=\w{3}) \([^()]{12,}\)$", "", category).replace("_", " ")
        is_sentence_case = re.fullmatch(r"[A-Z][a-z]+([ -][a-z()]+)+", value)
        is_common = value.lower() in words.CLEAR_VALUES or _VAGUE.fullmatch(value.lower())
        if self._is_english and (is_common or (is_sentence_case and not is_proper)):
            value = value.lower()
        return shortened(value.strip() or category, 30)

    def _answer(self, name: ColumnName, answer: str, lead: str = "") -> str:
        if re.search(r"\d", answer) and not name.is_sentence:
            return f"{name.text} {lead}{shortened(answer, 30)}"
        answer = shortened(answer[0].lower() + answer[1:] if answer[1:].islower() else answer, 30)
        answer = lead + answer
        subject = f"“{name.text}”" if name.is_sentence else name.text
        if "agree" in answer.lower() or "neutral" in answer.lower():
            return f"{answer} on {subject}"
        # "Dissatisfied" needs no "satisfaction" before it.
        stem = name.text.lower()[:_STEM]
        is_implied = len(name.words) == 1 and len(stem) == _STEM and stem in answer.lower()
        return answer if is_implied else f"{subject}: {answer}"


def _has_own_answer(profile: Profile, cluster: int) -> bool:
    """Return whether the usual answer is not the whole's, and leans the way the cluster does."""
    if (answer := profile.answer(cluster)) == profile.answer(-1):
        return False
    points = [*profile.answers.values()]
    lean = profile.answers[answer] - (points[0] + points[-1]) / 2
    return bool(re.search(r"\d", answer) or lean * profile.effects[cluster] >= 0)


def _by_share(phrase: str, share: float) -> str:
    if share >= NEARLY_ALL:
        return phrase
    subject, colon, value = phrase.partition(": ")
    part = "mostly" if share >= MOST else percent(share)
    return f"{subject}: {part} {value}" if colon else f"{part} {phrase}"


def _of_rollup(profile: Profile, cluster: int) -> str:
    """Return the phrase for a column that `steinhaus rollup` made, if it has one of its own."""
    column = profile.column if profile.is_rollup else ""
    is_high, value = profile.effects[cluster] > 0, profile.values[cluster]
    if column == "total":
        return "big spend" if is_high else "small spend"
    if column in _TIMES:
        return f"{'mostly' if value >= MOST else 'often'} {_TIMES[column]}"
    if column != "frequency":
        return ""
    if is_high:
        return "frequent buyer" if profile.effects[cluster] >= 1 else "repeat buyer"
    return "one-time buyer" if value <= 1.1 else "occasional buyer"


def _time_since(name: ColumnName, profile: Profile, cluster: int) -> str:
    """Speak of a recency, or of a column like `days_since_login`, as a span of time."""
    units = [words.DAYS[key] for key in name.keys if key in words.DAYS]
    unit = "day" if profile.is_rollup and name.text == "recency" else next(iter(units), None)
    if unit is None or profile.answers or profile.values[cluster] < 0:
        return ""
    days = profile.values[cluster] * _IN_DAYS[unit]
    if "since" in name.keys[:-1]:
        return " ".join([_span(days), *name.words[name.keys.index("since") :]])
    if "recency" not in name.keys:
        return ""
    if profile.effects[cluster] < 0:
        return "recently active" if days < _LAPSED_DAYS else f"active {_span(days)} ago"
    return f"{'lapsed' if days >= _LAPSED_DAYS else 'quiet for'} {_span(days)}"


def _span(days: float) -> str:
    """
    >>> _span(0.2), _span(12), _span(456), _span(1100)
    ('under a day', '12 days', '15 months', '3 years')
    """
    if days < 1:
        return "under a day"
    unit = next((unit for unit, length in _IN_DAYS.items() if days >= 2.5 * length), "day")
    return counted(round(days / _IN_DAYS[unit]), unit)
