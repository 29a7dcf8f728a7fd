"""Log lines without the parts that change from one event of a kind to the next."""

import pyarrow as pa
import pyarrow.compute as pc

_DAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# In RE2's syntax, which takes linear time on any line. Saved models depend on these patterns.
_MASKS = [
    (rf"\b((({_DAY}),? +)?(\d\d?[ /-])?({_MONTH})[ /-]+\d+)\b", "0"),
    (r"\b[a-zA-Z]+://[^\s\"'<>]+|[\w.+-]+@[\w-]+(\.[\w-]+)+", "<address>"),
    (
        r"/?\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b"
        r"|\b([[:xdigit:]]{2}:){5,}[[:xdigit:]]{2}\b"
        r"|\b([[:xdigit:]]{1,4}:){7}[[:xdigit:]]{1,4}\b"
        r"|\b([[:xdigit:]]{1,4}:)+(:[[:xdigit:]]{1,4})+\b"
        r"|\b([a-zA-Z0-9-]+\.)+(com|org|net|edu|gov|io|de|uk|eu|local|internal|example)\b",
        "<address>",
    ),
    (r"(^|[\s=(\[\"':,])((~|\.\.?)?/|[a-zA-Z]:\\)[\pL\pN_.][^\s,;:()\[\]\"']*", r"\1<path>"),
    # Any word with a digit, together with what is joined to it: node-7, blk_-42, 12:30:05, 0x1f.
    (r"(\B[-+])?[\pL\pN_-]*\pN([\pL\pN_-]|[.:,/]\pN)*|\b[a-f]{8,}\b|\b[A-F]{8,}\b", "<*>"),
    # Lists of any length are one kind.
    (r"<\*>([ ,]+<\*>)+", "<*>"),
    (r"<address>([ ,]+<address>)+", "<address>"),
]


def masked(lines: pa.Array) -> pa.Array:
    """
    >>> masked(pa.array(["job a7f3 on 10.0.0.7:80 took 1.5 s, see /var/log/x"]))[0].as_py()
    'job <*> on <address> took <*> s, see <path>'
    """
    for pattern, mask in _MASKS:
        lines = pc.replace_substring_regex(lines, pattern, mask)
    return lines
