"""What commands print: results on standard output, and notes and progress on standard error."""

import json
import signal
import sys
import threading
import time
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TextIO

from steinhaus.console.precompile import compiling_ahead
from steinhaus.io.outputs import is_workbook

_QUIET_SECONDS = 4  # after which a log file gets a line for each step
_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, Indic scripts and emoji


@dataclass(frozen=True)
class Printout:
    """What a command prints when it has finished, in this order."""

    notes: Sequence[str]
    summary: Mapping[str, object]  # with --json
    lines: Iterable[str]  # without it
    last_notes: Sequence[str]

    def print(self, as_json: bool) -> None:
        for text in self.notes:
            note(text)
        if as_json:
            print(json.dumps(self.summary, allow_nan=False))
        else:
            for line in self.lines:
                print(printable(line), flush=True)
        for text in self.last_notes:
            note(text)


def wrote_report(names: Sequence[str], folder: Path) -> str:
    """Return the note on a folder's outputs, of which the last is the report."""
    if is_workbook(folder) and not folder.is_dir():
        return f"Wrote {folder}. For the report and the model, give --out a folder."
    return f"Wrote {', '.join(names[:-1])} and the report, {folder / names[-1]}"


def printable(text: str, stream: TextIO | None = None) -> str:
    """Return users' text on one line and without terminal codes. What it cannot show is escaped."""
    encoding = (stream or sys.stdout).encoding or "utf-8"
    text = "".join(" " if _is_control(character) else character for character in text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in _JOINERS


def note(text: str) -> None:
    print(printable(text, sys.stderr), file=sys.stderr)


def fail(message: str) -> NoReturn:
    note(f"steinhaus: {message}")
    sys.exit(2)


def table_lines(header: list[str], rows: list[list[str]], text_column: int) -> Iterator[str]:
    """Yield a table between blank lines. All columns but the one of text are aligned right."""
    lines = [list(map(printable, line)) for line in (header, *rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    yield ""
    for line in lines:
        cells = (
            cell.ljust(width) if at == text_column else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        yield "  ".join(cells).rstrip()
    yield ""


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Let a kill or a closed terminal unwind as Ctrl-C does, so that no temporary file remains."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    # Under nohup, a signal that is ignored stays so.
    numbers = [each for each in numbers if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def working(*warm_ups: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current step. Warnings become notes.

    `warm_ups` name the kernels that a first run compiles ahead; see `console.precompile`.
    """
    from rich.console import Console

    console = Console(stderr=True)
    starts = []
    status = console.status("Starting")

    def show(step: str) -> None:
        status.update(step)
        starts.append(time.monotonic())
        if not console.is_terminal and starts[-1] - starts[0] > _QUIET_SECONDS:
            note(f"{step}...")

    catching = warnings.catch_warnings(record=True)
    with catching as caught, _exiting_on_signals(), status, compiling_ahead(*warm_ups):
        yield show
    for warning in caught:
        note(f"Warning: {warning.message}")
