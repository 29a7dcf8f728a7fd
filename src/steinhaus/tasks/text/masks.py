"""Log lines without the parts that change from one event of a kind to the next."""

import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.tasks.text.cleaning import COLOR_CODES, replaced
from steinhaus.tasks.text.events import messages
from steinhaus.tasks.text.privacy import IP_ADDRESS, without_random_words, without_secrets

_DAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# In RE2's syntax, which takes linear time on any line. Saved models depend on these patterns.
_DATES_AND_PLACES = [
    (rf"\b((({_DAY}),? +)?(\d\d?[ /-])?({_MONTH})[ /-]+\d+)\b", "0"),
    (r"\b[a-zA-Z]+://[^\s\"'<>]+|[\w.+-]+@[\w-]+(\.[\w-]+)+", "<address>"),
    (
        rf"{IP_ADDRESS}"
        r"|\b([a-zA-Z0-9-]+\.)+(com|org|net|edu|gov|io|de|uk|eu|local|internal|example)\b",
        "<address>",
    ),
    (r"(^|[\s=(\[\"':,])((~|\.\.?)?/|[a-zA-Z]:\\)[\pL\pN_.][^\s,;:()\[\]\"']*", r"\1<path>"),
]
_NUMBERS = [
    # Any word with a digit, together with what is joined to it: node-7, blk_-42, 12:30:05, 0x1f.
    (r"(\B[-+])?[\pL\pN_-]*\pN([\pL\pN_-]|[.:,/]\pN)*|\b[a-f]{8,}\b|\b[A-F]{8,}\b", "<*>"),
    # Lists of any length are one kind.
    (r"<\*>([ ,]+<\*>)+", "<*>"),
    (r"<address>([ ,]+<address>)+", "<address>"),
]
# Without spaces around such scripts, a number or a path would take the sentence into its mask.
_SPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
_SYSLOG_HOST = (
    rf"^((?:{_MONTH}) +\d+ [\d:.]+|\d+-\d+-\d+T\S+) [a-z][\w.-]* (\S+\[\d+\]|kernel|sudo):"
)


def masked(lines: pa.Array) -> pa.Array:
    """
    >>> masked(pa.array(["job a7f3 on 10.0.0.7:80 took 1.5 s, see /var/log/x"]))[0].as_py()
    'job <*> on <address> took <*> s, see <path>'
    """
    lines = without_secrets(messages(replaced(lines, [(COLOR_CODES, "")])))
    lines = replaced(lines, [(_SYSLOG_HOST, r"\1 <*> \2:"), (_SPACED, r" \0 "), *_DATES_AND_PLACES])
    # Columns are padded to the width of their values.
    lines = replaced(without_random_words(lines), [*_NUMBERS, (r"\s\s+", " ")])
    return pc.utf8_trim_whitespace(lines)


def masked_version_1(lines: pa.Array) -> pa.Array:
    """Return the lines as the models of steinhaus 0.2 know them."""
    return replaced(lines, _DATES_AND_PLACES + _NUMBERS)
