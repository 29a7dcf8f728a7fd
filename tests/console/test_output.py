import io

import pytest

from steinhaus.console.output import printable


@pytest.mark.parametrize(
    ("encoding", "text", "shown"),
    [
        ("cp1252", "Łódź?", r"\u0141ód\u017a?"),
        ("utf-8", "a\x1b[2J\nb\u202ec", "a [2J b c"),
        ("utf-8", "می\u200cروم 👩\u200d🔬", "می\u200cروم 👩\u200d🔬"),
        ("utf-8", "caf\udce9.csv", r"caf\udce9.csv"),
    ],
)
def test_the_terminal_loses_no_letter_and_gets_no_codes(encoding, text, shown):
    assert printable(text, io.TextIOWrapper(io.BytesIO(), encoding)) == shown
