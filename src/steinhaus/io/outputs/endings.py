"""The endings under which a file may be written."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from steinhaus.base.errors import InputError, option, quoted

if TYPE_CHECKING:
    from steinhaus.base.arrays import PathLike

TAB_ENDINGS = ".tsv", ".tab"
WORKBOOK_ENDING = ".xlsx"
CSV_ENDINGS = ".csv", WORKBOOK_ENDING, *TAB_ENDINGS, ".txt", ""
# What names no format: no ending, a date or a version, and those of any or unfinished data.
_NEUTRAL = re.compile(r"|\.(v?[\d_-]+|dat|data|out|tmp|temp|part|new)")


def is_workbook(path: "PathLike | None") -> bool:
    return path is not None and Path(path).suffix.lower() == WORKBOOK_ENDING


def check_ending(path: Path, endings: Sequence[str]) -> None:
    """Refuse a name that promises another format. "" stands for the endings that promise none."""
    ending = path.suffix.lower()
    if ending not in endings and not ("" in endings and _NEUTRAL.fullmatch(ending)):
        named = " or ".join(list(filter(None, endings))[:2])
        raise InputError(f"{option('out')} must end in {named}, not {quoted(ending or path.name)}")
