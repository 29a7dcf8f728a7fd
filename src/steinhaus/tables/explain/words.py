"""What the English words in a column's name say about how to speak of it."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache


def _words(text: str) -> set[str]:
    return set(text.split())


def _spread(pairs: dict[str, str]) -> dict[str, str]:
    return {word: meaning for words, meaning in pairs.items() for word in words.split()}


# By a name's head word: the phrases for a low and a high value. {name} is the whole name, and
# {rest} the name without its head.
_MEASURES = _spread(
    {
        "tenure duration term lifetime seniority time stay session wait delay distance commute "
        "history experience": "short {name}|long {name}",
        "amount size area volume balance basket loan debt deposit total budget population "
        "capacity diameter radius perimeter": "small {name}|large {name}",
        "since": "short {rest}|long {rest}",
        "spend spending": "small {name}|big {name}",
        "length": "short {rest}|long {rest}",
        "width breadth": "narrow {rest}|wide {rest}",
        "depth": "shallow {rest}|deep {rest}",
        "thickness": "thin {rest}|thick {rest}",
        "height": "short {rest}|tall {rest}",
        "age": "younger {rest}|older {rest}",
        "frequency": "infrequent {rest}|frequent {rest}",
        "recency": "recent {rest}|lapsed {rest}",
        "monetary": "small spend|big spend",
    }
)
_STAND_ALONE = {"height", "age", "frequency", "recency"}  # with no {rest}
DAYS = _spread({"day days": "day", "week weeks": "week", "month months": "month"})
DAYS |= _spread({"year years yrs": "year"})
_CURRENCIES = _words("usd eur gbp chf")
_UNITS = {*DAYS, *_CURRENCIES} | _words("hours minutes seconds sec min ms mm cm km kg g pct in")
_COUNTING = {"n", "no", "nr", "num", "number", "count", "cnt", "of"}
_MONEY = _words("charges expenses costs fees sales earnings savings assets wages taxes funds")
# Yes-or-no columns that say what a row is, and not what it has.
_PEOPLE = _words(
    "citizen member student smoker owner homeowner subscriber resident veteran employee worker "
    "user customer buyer driver parent retiree senior adult vip graduate donor immigrant"
)
_STATES = _words("single alive new online offline urban rural foreign domestic pregnant mobile")
_PAIRS = {"female": "male", "woman": "man", "active": "inactive", "married": "unmarried"}
_PAIRS |= {"employed": "unemployed", "paid": "unpaid", "urban": "rural", "online": "offline"}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}
CLEAR_VALUES = {*_OPPOSITES, *_PEOPLE} | _words("single divorced widowed widow separated retired")
# Columns whose values are names that need no introduction.
_LABELS = _words("sex gender species breed marital occupation profession brand make product")
_CLASSES = _words("type kind category class status group segment name method")
PLACES = re.findall(  # from the finest kind
    r"\w+",
    "neighbourhood neighborhood suburb borough ward city town village municipality "
    "locality stadt ort district precinct county island province state region bundesland "
    "country",
)
_ROW_NOUNS = _words(
    "customer client user member patient student employee account household respondent store "
    "product order subscriber guest donor visitor player applicant shopper"
)
_COMMON = _words("income price revenue score visits orders rate date value count number")
_ENGLISH = {*_MEASURES, *_MONEY, *_PEOPLE, *_LABELS, *_ROW_NOUNS, *_COMMON, *DAYS}
_ENGLISH -= {"budget", "radius", "student", "patient", "total", "senior"}  # German too
_SENTENCE_WORDS = 4


@dataclass(frozen=True)
class ColumnName:
    """A column's name as words, without a currency or a unit in brackets.

    >>> ColumnName.of("AnnualIncome_USD (k$)", is_english=True).text
    'annual income'
    """

    words: tuple[str, ...]
    is_sentence: bool = False  # such as a survey's question

    @staticmethod
    def of(name: str, is_english: bool) -> "ColumnName":
        bare = re.sub(r"\s*(\([^()]{1,12}\)|\[[^\[\]]{1,12}\])\s*$", "", name) or name
        if len(bare.split()) >= _SENTENCE_WORDS or (bare.endswith("?") and " " in bare):
            return ColumnName(tuple(bare.split()), is_sentence=True)
        bare = bare.removesuffix("?")
        spaced = bare.replace("-", " ") if re.fullmatch(r"[a-z]+(-[a-z]+)+", bare) else bare
        words = re.sub(r"(?<=\w[a-z])(?=[A-Z])|_|(?<=[a-z])\.(?=[A-Za-z]{2})", " ", spaced).split()
        words = words[:-1] if words[1:] and _is_currency(words) else words
        is_shouted = bare.isupper() and (len(words) > 1 or len(bare) > 4)

        def plain(word: str) -> str:
            is_word = word.isalpha() and (word.istitle() or is_shouted)
            return word.lower() if is_english and is_word and len(word) > 1 else word

        return ColumnName(tuple(map(plain, words)) or (name,))

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @cached_property
    def keys(self) -> list[str]:
        return [word.lower() for word in self.words]

    def without(self, dropped: set[str]) -> "ColumnName":
        return ColumnName(tuple(word for word in self.words if word.lower() not in dropped))

    @property
    def is_label(self) -> bool:
        return bool(_LABELS & {*self.keys})

    @property
    def is_place(self) -> bool:
        return any(key in PLACES for key in self.without({"name"}).keys[-1:])

    @property
    def subject(self) -> str:
        """Return the name without a word such as "type", which its values imply."""
        return self.without(_CLASSES).text


def _is_currency(words: list[str]) -> bool:
    """Return whether the last word is only the unit, unlike that of "rate to USD" or "EUR USD"."""
    before, last = (word.lower() for word in words[-2:])
    return last in _CURRENCIES and before not in _CURRENCIES | {"in", "to", "per", "of"}


def are_english(names: list[str]) -> bool:
    """Return whether a table's names may be put in lower case; German nouns may not."""
    return any(_ENGLISH.intersection(ColumnName.of(name, False).keys) for name in names)


@lru_cache(2**10)
def extremes(name: ColumnName, is_whole: bool) -> tuple[str, str]:
    """Return the phrases for a low and for a high value of a number.

    >>> names = ["tenure_months", "Petal Length (cm)", "num_calls", "charges", "x"]
    >>> [extremes(ColumnName.of(name, True), True)[1] for name in names]
    ['long tenure', 'long petal', 'many calls', 'high charges', 'high x']
    >>> extremes(ColumnName.of("Total_Day_Minutes", True), False)
    ('low total day minutes', 'high total day minutes')
    """
    if "per" in name.keys[1:-1]:  # a rate is worded by what it counts
        at = name.keys.index("per", 1)
        low, high = extremes(ColumnName(name.words[:at]), is_whole=True)
        return " ".join([low, *name.words[at:]]), " ".join([high, *name.words[at:]])
    measure = name
    while len(measure.words) > 1 and measure.keys[-1] in _UNITS:
        measure = ColumnName(measure.words[:-1])
    head = measure.keys[-1]
    # In "total day minutes" the units are what is measured, so they must stay.
    phrases = "" if head == "total" and measure is not name else _MEASURES.get(head, "")
    rest = ColumnName(measure.words[:-1]).without(_ROW_NOUNS | {"mean", "avg"}).text
    if phrases and (rest or head in _STAND_ALONE or "{rest}" not in phrases):
        low, high = (each.format(name=measure.text, rest=rest) for each in phrases.split("|"))
        return low.strip(), high.strip()
    things = name.without(_COUNTING)
    is_plural = things.words and re.search(r"[a-z]{2}(?<![sui])s$|^children$", things.keys[-1])
    if is_whole and is_plural and things.keys[-1] not in _MONEY:
        things = things.without({"total"})
        return f"few {things.text}", f"many {things.text}"
    return f"low {name.text}", f"high {name.text}"


def yes_and_no(name: ColumnName) -> tuple[str, str]:
    """Return the phrases for the rows with and without a flag.

    >>> [yes_and_no(ColumnName.of(name, True)) for name in ("female", "has_car", "IsSmoker")]
    [('female', 'male'), ('with car', 'no car'), ('smoker', 'not smoker')]
    """
    first = name.keys[0]
    core = ColumnName(name.words[1:] if first in ("is", "has", "have", "was") else name.words)
    core = core.without({"flag", "ind", "yn"})
    if not core.words or name.is_sentence:
        return f"yes to “{name.text}”", f"no to “{name.text}”"
    if opposite := _OPPOSITES.get(core.text.lower()):
        return core.text, opposite
    if core.keys[0] in ("uses", "owns", "wants", "likes", "needs", "lives", "works"):
        return core.text, f"does not {_verb(core)}"
    last = core.keys[-1]
    is_state = last in _PEOPLE | _STATES | {*_OPPOSITES} or re.search(r"\w\w[^e]ed$", last)
    if first in ("is", "was") or (is_state and first not in ("has", "have")):
        return core.text, f"not {core.text}"
    return f"with {core.text}", f"no {core.text}"


def _verb(name: ColumnName) -> str:
    return " ".join([name.words[0][:-1], *name.words[1:]])


def id_noun(name: str) -> str | None:
    """Return what a column of this name would identify.

    >>> id_noun("CustomerID"), id_noun("member no"), id_noun("id")
    ('customer', 'member', None)
    """
    match = re.fullmatch(r"([a-z]+?)[ _-]*(id|no|nr|number|key|code)?", name.lower())
    return match[1] if match and match[1] in _ROW_NOUNS else None
