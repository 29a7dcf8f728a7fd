"""The public calls and commands, each beside its rival, for inputs of any shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.shapes import FORMS, Shape


class Contest(NamedTuple):
    """Each side is called with a seed. `loss` rates what it returns; lower is better."""

    ours: Callable[[int], Any]
    rivals: dict[str, Callable[[int], Any]]  # of these, the fastest counts
    loss: Callable[[Any], float] | None = None
    input: str = ""  # its description, if that of the shape does not say it


class Call(NamedTuple):
    name: str
    #: Sets up the contest for a shape. That is not timed.
    contest: Callable[[Shape], Contest]
    #: About how long the slowest contender takes. It only keeps a run's length in bounds.
    seconds: Callable[[Shape], float]
    forms: tuple[str, ...] = FORMS
    #: So many times the usual draws, each so many times as long.
    scope: int = 1
