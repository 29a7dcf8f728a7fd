"""Masks for the addresses, secrets and people that must not reach the report or the model."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tables.privacy.given_names import GIVEN_NAMES
from steinhaus.tasks.text.cleaning import UNCLEAN, changed_where, cleaned, replaced, rewritten
from steinhaus.tasks.text.stop_words import STOP_WORDS

# In RE2's syntax.
IP_ADDRESS = (
    r"/?\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b"
    r"|\b([[:xdigit:]]{2}:){5,}[[:xdigit:]]{2}\b"
    r"|\b([[:xdigit:]]{1,4}:){7}[[:xdigit:]]{1,4}\b"
    r"|\b([[:xdigit:]]{1,4}:)+(:[[:xdigit:]]{1,4})+\b"
)
_LETTER = r"\w\x{C0}-\x{52F}"  # Latin, Greek and Cyrillic
_AT = r"(?:@|%40|\\u0040| ?[\[(]at[\])] ?)"
_DOT = r"(?:\.| ?[\[(]dot[\])] ?)"
_EMAIL_ADDRESS = (
    rf"[{_LETTER}][{_LETTER}.%+'-]*{_AT}(?:[{_LETTER}-]+(?:{_DOT}[{_LETTER}-]+)+|localhost\b)"
    r"|[\pL\pM\w.+-]+@[\pL\pM\w-]+(?:\.[\pL\pM\w-]+)+"  # in any other script
)
_SECRET_NAME = (
    r"(?:pass(?:word|wort|wd|phrase|code)|kennwort|contraseña|mot de passe|пароль|密码|pwd"
    r"|wachtwoord|senha|hasło|lösenord|パスワード|비밀번호|secret|token|credential|authorization"
    r"|(?:api|access|private|secret|licen[cs]e|account)[ _.-]?key|session[_-]?id)s?"
    r"(?:[_-]?(?:hash|value|id|base|confirmation|\d))?"
)
# Anything may follow "password" in a field's name, while "token_count" is no secret.
_SECRET_FIELD = rf"(?:{_SECRET_NAME}|passw(?:or)?d[\w-]*)(?:\[\w*\])?"
# These are everyday words too, so they name a secret only where they are clearly a field.
_FIELD_NAME = (
    r"(?:(?:\b|_)(?:pass|pw|key|auth|pin|otp|cvv|sig|sid|jwt|session)|signature|cookie"
    r"|(?-i:[a-z](?:Key|Pass|Pin|Auth)))"
)
_VALUE = (
    r"(?:(?:bearer|basic|digest|token|negotiate|ntlm|api-?key|oauth|aws4-\S+) +)?"
    r"""(?:\\"[^"\n]*"|"(?:[^"\\\n]|\\.)*"|[bu]?'[^'\n]*'|\[[^\[\]\n]*\]|\{[^{}\n]*\}"""
    r"""|["']?[^\s"]+)"""
)
_BEFORE_SECRET = (
    rf"""{_SECRET_FIELD}(?:\\?["'\]]*|%22)[ \t]*(?:=>|->|:=|[=:]|%3[AD])[ \t]*""",
    # The name is itself a value, as in a form or a list of environment variables.
    rf"""{_SECRET_NAME}\\?["']?,?\s+\\?["']?value\\?["']? *[=:] *""",
    rf"""{_SECRET_NAME}\\?["'],\\?["']value\\?["']:""",
    rf"""{_FIELD_NAME}(?: ?=>? ?|\\?["'] *(?:=>|:) *)""",
    r"(?:\b(?:pin|otp|cvv|pw)|[._](?:pass|key)|\bx-[\w-]*(?:auth|key)): *",
    r"\b(?:user(?:name)?|login): *\S+\s+pass: *",
    rf"(?:--[\w-]*|(?:^|\s)-){_SECRET_NAME} +",
    r"\bcurl (?:\S+ ){0,6}(?:-u|--user) +",
    r"\b(?:sshpass|docker login) (?:\S+ ){0,6}?-p *",
    r"\b(?:mysql|mariadb)\w* (?:\S+ ){0,6}?(?-i:-p)\B",
)
# Each secret that is masked by its name follows one of these, which are far quicker to search for.
_SECRET_CUE = (
    rf"""(?i){_SECRET_NAME}[^a-z]|passw(?:or)?d|{_FIELD_NAME}(?: ?=|\\?["'])"""
    r"|(?:pin|otp|cvv|pw|pass|key|auth|cookie):|curl |sshpass |docker login |mysql|mariadb"
    r"|identified by |bearer "
)
# What programs say about a secret. RE2 cannot look ahead, so a NUL hides the colon from the masks.
_VERDICT = (
    r"(?:expired|revoked|malformed|invalid|missing|required|incorrect|failed|denied|rejected"
    r"|accepted|granted|not|too)(?:[.,;]?(?:\s|$))"
)
_STATED_PASSWORD = (
    r"\b(?:(?:pass(?:word|wort|phrase|code)|kennwort) (?:is|was|ist|war|lautet)(?: now| jetzt)?"
    r"|(?:chang|set|reset|updat)\w* (?:\w+ )?password to):? +"
)
# What people say about a password. Any other word in its place may be the password itself.
_STATES = """
    accepted blank blocked broken changed compromised correct definitely denied different
    disabled empty entered expired expiring failing fine forgotten going incorrect invalid locked
    long lost missing needed null ok old refused rejected required reset right saved sent set short
    stolen stored strong unchanged unknown updated used valid weak working wrong abgelaufen falsch
    gesperrt korrekt leer richtig ungültig
"""
_REMARKS = frozenset(_STATES.split()).union(*STOP_WORDS.values())
_STATED_WORD = re.compile(rf"({_STATED_PASSWORD})([^\s<]*[^\s<.,;:!?])", re.IGNORECASE)
_SURNAME = r"(?:(?:van|von|de|der|da|di|\p{Lu}\.) )*\p{Lu}(?:['\x{2019}]\p{Lu})?\p{Ll}[\pL\pM-]*"
_PERSON = (
    rf"\b(?:{'|'.join(sorted(map(str.title, GIVEN_NAMES)))}|(?:Mr|Mrs|Ms|Dr|Prof)\.?|Herrn?|Frau)"
    rf"(?: {_SURNAME}){{1,2}}"
)
_INTRODUCTION = r"(?i:my name is|mein name ist|regards,?|sincerely,?)\s+"
_INTRODUCED_PERSON = rf"\b({_INTRODUCTION}){_SURNAME}(?: {_SURNAME})?"
_JUDGED_SECRET = rf"(?i)({_SECRET_NAME})(: +{_VERDICT})"
_NAMED_SECRET = (
    rf"(?i)(\bcookie: *)\S+=[^\n\"]*|(<\w*{_SECRET_NAME}>)[^<]+"
    rf"|({'|'.join(_BEFORE_SECRET)}){_VALUE}"
    # In a sentence, a digit or quotation marks tell a secret from the next word.
    rf"|({_SECRET_NAME}(?: (?:is|was|ist|to):? | - | |: *\r?\n\s*)|identified by )"
    r"""(?:[^\s<]*\d\S*|"[^"\n]*"|'[^'\n]*')"""
    r"|(\bbearer +)(?:[\w.~+/=-]{12,}|[a-z]*[\d_-][\w.~+/=-]*)"
)
_SECRETS = [
    (_JUDGED_SECRET, "\\1\0\\2"),
    (r"(?s)-----BEGIN [A-Z ]*(?:KEY|KEY BLOCK)-----.*?(?:-----END [A-Z ]*-----|$)", "<secret>"),
    (r"(jdbc:oracle:\w+:)[^\s@]+@", r"\1"),
    (r"(://)[^\s/:@\"<>]*(?::[^\s\"<>]*)?@", r"\1"),
    (_NAMED_SECRET, r"\1\2\3\4\5<secret>"),
    (
        r"\beyJ[\w-]+\.[\w.-]+|\bA[KS]IA[A-Z0-9]{16}"
        r"|\b(?:[spr]k_(?:live|test)_|sk-|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_)[\w-]{12,}",
        "<secret>",
    ),
    (_EMAIL_ADDRESS, "<address>"),
    (r"\x00", ""),
    (_INTRODUCED_PERSON, r"\1<*>"),
]
_ADDRESSES = [
    (IP_ADDRESS, "<address>"),
    (r"(://[^\s?\"]+\?)[^\s\"]+|(/[^\s?\"]*\?)[^\s\"=]+=[^\s\"]*", r"\1\2<*>"),
]
_WORD_PART, _CHANGE = "[A-Za-z0-9+/_-]", r"(?:[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])"
_LONG_WORD = f"{_WORD_PART}{{16,}}"
# Of the 14 other characters of such a word, 7 are on one side of a change.
_MIXED_WORD = f"{_CHANGE}{_WORD_PART}{{7}}|{_WORD_PART}{{7}}{_CHANGE}"
# Long patterns and Unicode's classes are slow to compile, so a part of each match is sought first.
_PART_OF = {
    _JUDGED_SECRET: _SECRET_CUE,
    _NAMED_SECRET: _SECRET_CUE,
    _EMAIL_ADDRESS: _AT,
    _INTRODUCED_PERSON: _INTRODUCTION,
}
# Most texts have no letter beyond Latin-1, and then these smaller classes match the same.
_BEYOND_LATIN_1 = r"[^\x00-\xFF\x{2000}-\x{206F}\x{20A0}-\x{20CF}]"  # punctuation, currencies
_IN_LATIN_1 = {
    r"\p{Lu}": "[A-ZÀ-ÖØ-Þ]",
    r"\p{Ll}": "[a-zµß-öø-ÿ]",
    r"\pL\pM": "A-Za-zªµºÀ-ÖØ-öø-ÿ",
}
_LETTER_AND_DIGIT = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
_CHANGE_OF_CASE = re.compile("[a-z][A-Z]")
_NUMBER = re.compile(
    r"(?P<plain>\b(?:\d{4}([-./])\d\d\2\d\d|\d\d?([-./])\d\d?\3\d{4})(?![-./]?\d)"
    r"|\b\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r"|\+?\(?\d(?:[ ()./\u2010-\u2013-]{0,3}\d(?!\d?:\d\d)){6,}"
)


def _any_of(*patterns: str) -> str:
    """Return a pattern by which one search spares most texts a pass for each of these."""
    return "|".join(dict.fromkeys(f"(?:{_PART_OF.get(each, each)})" for each in patterns))


def _masked(texts: pa.Array, pattern: str, mask: str) -> pa.Array:
    if r"\p" in pattern and not pc.match_substring_regex(texts, _BEYOND_LATIN_1).true_count:
        for wide, narrow in _IN_LATIN_1.items():
            pattern = pattern.replace(wide, narrow)
    return replaced(texts, [(pattern, mask)])


def _without_named_secrets(texts: pa.Array) -> pa.Array:
    for pattern, mask in _SECRETS:
        change = partial(_masked, pattern=pattern, mask=mask)
        part = _PART_OF.get(pattern)
        texts = changed_where(texts, part, change) if part else change(texts)
    return texts


def _without_stated_passwords(texts: pa.Array) -> pa.Array:
    def mask(match: re.Match[str]) -> str:
        return match[0] if match[2].lower() in _REMARKS else f"{match[1]}<secret>"

    return rewritten(texts, f"(?i){_STATED_PASSWORD}", lambda text: _STATED_WORD.sub(mask, text))


def without_secrets(texts: pa.Array) -> pa.Array:
    """Clean the texts, and mask e-mail addresses, people, and secrets of a known name or form."""
    rare = _any_of(*UNCLEAN, *dict(_SECRETS))
    texts = changed_where(texts, rare, lambda some: _without_named_secrets(cleaned(some)))
    return _without_stated_passwords(_masked(texts, _PERSON, "<*>"))


def without_random_words(texts: pa.Array) -> pa.Array:
    """Mask what looks generated, as it may be a key."""

    def mask(match: re.Match[str]) -> str:
        word = match[0]
        changes = len(_LETTER_AND_DIGIT.findall(word)) + len(_CHANGE_OF_CASE.findall(word))
        has_long_mix = any(
            len(part) >= 16 and _LETTER_AND_DIGIT.search(part) for part in re.split("[+/_-]", word)
        )
        return "<*>" if has_long_mix or 6 * changes > max(len(word), 24) else word

    return rewritten(texts, _MIXED_WORD, lambda text: re.sub(_LONG_WORD, mask, text))


def without_private_words(texts: pa.Array) -> pa.Array:
    """Return the texts cleaned, with all masks."""
    return changed_where(
        without_secrets(texts),
        _any_of(*dict(_ADDRESSES), _MIXED_WORD),
        lambda some: without_random_words(replaced(some, _ADDRESSES)),
    )


def without_long_numbers(text: str) -> str:
    """Mask numbers of seven digits or more, such as those of phones and cards.

    They need a mask only where a text is shown, as they never become terms.
    """
    return _NUMBER.sub(lambda match: match["plain"] or "<*>", text)


def shareable(texts: list[str]) -> list[str]:
    """Return the texts as a report may show them.

    >>> shareable(["2024-03-14 10:00 ann@example.org, +44 20 7946 0958, pwd=tulip, 3 tries"])
    ['2024-03-14 10:00 <address>, <*>, pwd=<secret> 3 tries']
    """
    masked = without_private_words(pa.array(texts, pa.large_string()))
    return list(map(without_long_numbers, masked.to_pylist()))
