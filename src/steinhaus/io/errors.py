"""The error for input that the user has to mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad or ambiguous input. The message is one line that names the cause and the mend."""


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
    """A cell as a message shows it: short, and without control characters."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
