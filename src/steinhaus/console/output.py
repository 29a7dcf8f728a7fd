"""What all commands share: options, and what goes to which stream."""

import json
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from steinhaus.console.second_core import compiling_ahead

Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print a JSON summary, alone, on stdout.")]

EVERY_COLUMN = "*"
_QUIET_SECONDS = 4  # after which a log file gets a line for each step


class Command(TyperCommand):
    """Lets `--encode` stand with or without a value, which Typer cannot declare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        args = [
            f"--encode={EVERY_COLUMN}" if word == "--encode" and following[:1] == "-" else word
            for word, following in zip(args, [*args[1:], "-"], strict=False)
        ]
        return super().parse_args(ctx, args)


def default_folder(source: str, kind: str) -> Path:
    """
    >>> default_folder("data/sales.2024.csv.gz", "clusters").name
    'sales.2024-clusters'
    """
    path = Path("stdin" if source == "-" else source)
    path = path.resolve() if path.name in ("", "..") else path
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return Path(f"{stem}-{kind}")


def printable(text: str) -> str:
    """Users' text on one line, without terminal codes or letters that the terminal lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    text = "".join(character if character.isprintable() else " " for character in text)
    return text.encode(encoding, "replace").decode(encoding)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def fail(message: str) -> NoReturn:
    note(f"steinhaus: {message}")
    sys.exit(2)


def print_json(summary: dict[str, Any]) -> None:
    print(json.dumps(summary, allow_nan=False))


def print_table(header: list[str], rows: list[list[str]], text_column: int) -> None:
    """One column is text, and the others are set to the right."""
    lines = [list(map(printable, line)) for line in (header, *rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    print()
    for line in lines:
        cells = (
            cell.ljust(width) if at == text_column else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
    print(flush=True)


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """Let a kill or a closed terminal unwind as Ctrl-C does, so that no draft stays behind."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    # Under nohup, a signal that is ignored stays so.
    numbers = [own for own in numbers if is_main and signal.getsignal(own) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def working(*rehearsals: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current step. Warnings become notes.

    `rehearsals` name the kernels that a first run compiles ahead; see `console.second_core`.
    """
    from rich.console import Console

    console, starts = Console(stderr=True), []
    status = console.status("Starting")

    def show(step: str) -> None:
        status.update(step)
        starts.append(time.monotonic())
        if not console.is_terminal and starts[-1] - starts[0] > _QUIET_SECONDS:
            note(f"{step}...")

    catching = warnings.catch_warnings(record=True)
    with catching as caught, _ending_tidily(), status, compiling_ahead(*rehearsals):
        yield show
    for warning in caught:
        note(f"Warning: {warning.message}")
