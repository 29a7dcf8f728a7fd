"""The error for bad input, and the words that its messages share."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from steinhaus.base.public import public

_on_command_line = ContextVar("on_command_line", default=False)


@public
class InputError(ValueError):
    """Bad or ambiguous input. The message is one line that names the cause and the fix."""


@contextmanager
def command_line() -> Iterator[None]:
    """Make messages name the command's options instead of the Python keywords."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def option(keyword: str, value: object = None, flag: str | None = None) -> str:
    """Spell a setting as the caller would. Give `flag` where it does not follow from the keyword.

    >>> option("header_row"), option("decimal", ","), option("force", True)
    ('header_row', "decimal=','", 'force=True')
    >>> with command_line():
    ...     option("k"), option("header_row", 2), option("sep", ","), option("force", True)
    ('-k', '--header-row 2', '--sep ,', '--force')
    """
    if not _on_command_line.get():
        return keyword if value is None else f"{keyword}={value!r}"
    flag = flag or ("-k" if keyword == "k" else f"--{keyword.replace('_', '-')}")
    return flag if value is None or value is True else f"{flag} {_for_shell(str(value))}"


def _for_shell(text: str) -> str:
    word = shlex.quote(text)
    if sys.platform == "win32" and word != text:  # cmd.exe would pass single quotes on
        return '"' + text.replace('"', '""') + '"'
    return word


@contextmanager
def reading_as(kind: str) -> Iterator[None]:
    """Report a library's failure on a damaged file, whatever its class, as bad input."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(f"the file is not valid {kind} ({cause}); export it again") from error


def quoted(cell: object) -> str:
    """Return a cell as a message shows it: short, and without control characters."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    """Return a count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
