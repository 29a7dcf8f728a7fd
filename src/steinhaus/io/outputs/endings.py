"""The endings under which a file may be written."""

import re
from collections.abc import Sequence
from pathlib import Path

from steinhaus.base.errors import InputError, option, quoted

TAB_ENDINGS = ".tsv", ".tab"
CSV_ENDINGS = ".csv", ".xlsx", *TAB_ENDINGS, ".txt", ""
# What names no format: no ending, a date or a version, and those of any or unfinished data.
_NEUTRAL = re.compile(r"|\.(v?[\d_-]+|dat|data|out|tmp|temp|part|new)")


def check_ending(path: Path, endings: Sequence[str]) -> None:
    """Refuse a name that promises another format. "" stands for the endings that promise none."""
    ending = path.suffix.lower()
    if ending not in endings and not ("" in endings and _NEUTRAL.fullmatch(ending)):
        named = " or ".join(list(filter(None, endings))[:2])
        raise InputError(f"{option('out')} must end in {named}, not {quoted(ending or path.name)}")
