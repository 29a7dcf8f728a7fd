"""The events of a log: the lines that make up each, and the part that says what happened."""

import json
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tasks.text.cleaning import COLOR_CODES, replaced, rewritten

MESSAGE_KEYS = "message", "msg", "log", "event"
#: The fields whose values tell one kind of event from another.
KIND_KEYS = frozenset(
    (*MESSAGE_KEYS, "level", "lvl", "levelname", "severity", "action", "status", "state")
) | {"result", "outcome", "error", "err", "exception", "exc_info", "stack", "stack_trace"}
LEVELS = "TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|CRITICAL"
_STATE_WORDS = """
aborted accepted added allowed begin closed complete completed connected crashed created deleted
denied disabled disconnected done down enabled end expired failed failure false finished invalid
killed locked login logout lost not off offline ok on online open opened paused ready refused
rejected removed restarted resumed start started stop stopped succeeded success timeout true
unlocked up updated
"""
STATES = frozenset(_STATE_WORDS.split())
_FLAGS = frozenset(("true", "false", "on", "off"))

# A frame of Java, JavaScript or .NET; Python; Ruby or Go; PHP or gdb.
_FRAME = (
    r'(?:[ \t]+at \S.*(?:\)|\]|:\d+|:line \d+)|[ \t]+File ".*", line \d+.*'
    r"|[ \t]+(?:from )?\S+\.(?:rb|go):\d+.*|#\d+ +(?:0x|/|\{main).*)[ \t]*"
)
_EXCEPTION = r"[\w.$]*(?:Error|Exception)\b"
# The time, with what Android, Kubernetes or syslog add to it.
_TIME = r"^(?:\S.{0,40}?)?\d\d:\d\d:\d\d\S*"
_STAMP = _TIME + r"(?: +\d+ +\d+ [VDIWEF] [^:\n]+:| std(?:out|err) [FP]| \S+ \S+:)? ?"
_SERVICE = r"^(?:[\w.-]+ +\| ?|\[pod/\S+\] )"  # as Docker Compose and kubectl name it
# An event is found by the letters of its lines: Blank, Frame, Traceback, Link between two traces,
# Exception, Start of an event, Inner line, or Other. The first pattern that fits gives the letter.
_LINE_CLASSES = {
    "B": r"^\s*$",
    "F": rf"^{_FRAME}$",
    "T": r"^Traceback \(most recent",
    "L": r"^(?:Caused by|During handling of|The above exception|Stack trace:|goroutine \d+ \[)",
    "E": rf"^(?:{_EXCEPTION}|(?:\w+\.)+[A-Z]\w+:|panic:)",
    "S": rf"^\W*(?:{LEVELS})\b",
    "I": r"^(?:\t|  | ?--->? |created by |[\w./*()-]+\(.*\)$)",
}
_PYTHON_TRACE = "T[FI]+[EO]?"
_EVENT = re.compile(
    rf"(?:(?P<start>S)O{{0,3}}?|O)?B{{0,2}}"
    rf"(?:{_PYTHON_TRACE}|(?:E[OI]{{0,5}}?)?(?:B?L)?I{{0,5}}F[FI]*)"
    rf"(?:B?LB?(?:{_PYTHON_TRACE}|[OI]{{0,5}}F[FI]*|I*))*"
    # Where events start with a time or a level, lines without one end the exception's message.
    r"(?(start)(?:[OI]{1,10}(?=B*(?:S|$)))?)"
    r"|SI+|."
)
_FIELD = re.compile(r'(?<!\S)([\w.@-]+)=("(?:[^"\\]|\\.)*"|\S*)')


def find_events(lines: pa.Array) -> np.ndarray:
    """Return the first line of each event. A stack trace, or an indented rest, continues one.

    >>> find_events(pa.array(["failed", "a.BadError: x", "\\tat a.B.c(B.java:4)", "done"])).tolist()
    [0, 3]
    """
    lines = replaced(lines, [(COLOR_CODES, "")])
    # What collects a program's output puts its own prefix before each line of a trace too.
    if _matches(lines, f"{_SERVICE}(?:{_STAMP[1:]})?{_FRAME}$").any():
        lines = replaced(lines, [(_SERVICE, "")])
    if _matches(lines, f"{_STAMP}{_FRAME}$").any():
        # These two look like syslog's host and program.
        lines = replaced(lines, [(f"{_TIME} (Caused by:|Stack trace:)|{_STAMP}", r"\1")])
    is_stamped = _matches(lines, _STAMP)
    classes = np.where(is_stamped, ord("S"), ord("O")).astype(np.uint8)
    rows = np.flatnonzero(~is_stamped)
    lines = lines.take(rows)
    for letter, pattern in reversed(_LINE_CLASSES.items()):
        classes[rows[_matches(lines, pattern)]] = ord(letter)
    return np.fromiter(
        (event.start() for event in _EVENT.finditer(classes.tobytes().decode())), int
    )


def _matches(lines: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(lines, pattern))


def messages(events: pa.Array) -> pa.Array:
    """Drop the fields of JSON and logfmt that do not tell the kind, and the frames of a trace.

    >>> messages(pa.array(['{"level": "info", "user": "ann", "msg": "disk full"}']))[0].as_py()
    'info disk full'
    """
    events = rewritten(events, r'\{\s*".*\}\s*$', _json_message)
    events = rewritten(events, r"(?:^|\s)(?:msg|message)=", _logfmt_message)
    return rewritten(
        events, rf"(?m)\n(?:{_SERVICE})?(?:{_STAMP[1:]})?{_FRAME}\r?$", _without_frames
    )


def _json_message(event: str) -> str:
    prefix, brace, rest = event.partition("{")
    try:
        fields = list(_text_fields(json.loads(brace + rest)))
    except (ValueError, RecursionError):
        return event
    if not any(key in MESSAGE_KEYS for key, _ in fields):
        return event
    message = prefix + " ".join(value for key, value in fields if _tells_kind(key, value))
    return message.encode(errors="ignore").decode()  # JSON can spell half of a surrogate pair


def _text_fields(record: dict[str, object]) -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _text_fields(value)
        elif isinstance(value, str):
            yield key.rpartition(".")[2].lstrip("@").lower(), value


def _logfmt_message(event: str) -> str:
    prefix, *parts = _FIELD.split(event)
    if any(between.strip() for between in parts[2::3]):  # a sentence with fields in it
        return event
    fields = zip(parts[::3], (value.strip('"') for value in parts[1::3]), strict=True)
    return prefix + " ".join(value for key, value in fields if _tells_kind(key.lower(), value))


def _tells_kind(key: str, value: str) -> bool:
    """Tell whether the field says what happened, by its name or by a value such as "vm paused"."""
    if key in KIND_KEYS:
        return True
    words = value.lower().split(maxsplit=3)
    return 0 < len(words) <= 3 and words[-1] in STATES and words[-1] not in _FLAGS


def _without_frames(event: str) -> str:
    """Return the first line and the exception's class, as the same fault has many traces."""
    first, _, rest = event.partition("\n")
    exception = re.search(rf"(?<![\w.$]){_EXCEPTION}(?=:|\r?$)", rest, re.MULTILINE)
    return f"{first} {exception[0]}" if exception else first
