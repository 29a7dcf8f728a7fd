"""Every public call and command beside its rival, on shapes that are drawn from a seed."""

import statistics
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.calls import Call, Contest
from benchmarks.calls.commands import COMMANDS
from benchmarks.calls.fits import FITS
from benchmarks.calls.uses import USES
from benchmarks.harness import OURS, Options, Table, duration, geometric_mean, percent, race, times
from benchmarks.shapes import Shape, draw
from benchmarks.workloads import MissingDataError

CALLS = [*FITS, *USES, *COMMANDS]
GOAL = 2
_ENOUGH = 9, 0.7  # seeds, or seconds


class Outcome(NamedTuple):
    speed: float
    loss: float | None  # ours over the rival's
    seconds: float
    rival: str
    input: str


class RivalError(Exception):
    pass


def _guarded(rival: Callable[[int], object]) -> Callable[[int], object]:
    """Tell a rival's failure from ours, which must end the benchmark."""

    def call(seed: int) -> object:
        try:
            return rival(seed)
        except Exception as error:
            raise RivalError(f"the rival failed with {error!r}") from error

    return call


def compare(contest: Contest, shape: Shape, options: Options) -> Outcome:
    """Race once, and on with further seeds for as long as that takes little time."""
    contenders = {OURS: contest.ours} | {n: _guarded(f) for n, f in contest.rivals.items()}
    timings = race(contenders, options, enough=_ENOUGH)
    ours = timings.pop(OURS)
    rival = min(timings, key=lambda name: timings[name].seconds)
    loss = None
    if contest.loss:
        own, other = (statistics.mean(map(contest.loss, t.results)) for t in (ours, timings[rival]))
        loss = own / other if other > 0 else 1.0
    found = Outcome(
        timings[rival].seconds / ours.seconds,
        loss,
        ours.seconds,
        rival,
        contest.input or str(shape),
    )
    cells = times(found.speed), duration(ours.seconds), percent(loss) if loss else "", found.input
    print("    {:>7} {:>9} {:>8}  {}".format(*cells), file=sys.stderr, flush=True)
    return found


def outcomes(call: Call, options: Options) -> Iterator[Outcome]:
    # A call's shapes do not depend on which other calls run.
    rng = np.random.default_rng([options.seed, zlib.crc32(call.name.encode())])
    longest = call.scope * options.seconds
    for _ in range(call.scope * options.draws):
        shape = draw(rng, call.forms, lambda shape: call.seconds(shape) <= longest)
        try:
            yield compare(call.contest(shape), shape, options)
        except (MissingDataError, RivalError) as error:
            print(f"skipped {shape}: {error}", file=sys.stderr)


def _title(call: Call, names_rival: bool = False) -> str:
    """Return the call as code, and the case unless that only names the rival."""
    name, _, case = call.name.partition(", ")
    is_left_out = case in ("e-means", "faiss") and not names_rival
    return f"`{name}`" if is_left_out or not case else f"`{name}`, {case}"


def run(options: Options) -> Iterator[Table]:
    table, speeds = Table("shapes", ["Call", "Rival", "Speed", "Worst", "Best", "Loss"]), []
    slow = Table("shapes-slow", ["Call", "Draws under 2x", "The worst", "Our time", "Loss"])
    for call in CALLS:
        if not (options.wants(call.name) and (found := list(outcomes(call, options)))):
            continue
        ratios = [outcome.speed for outcome in found]
        losses = [outcome.loss for outcome in found if outcome.loss]
        rivals = " or ".join(sorted({outcome.rival for outcome in found}))
        summary = (times(summarise(ratios)) for summarise in (geometric_mean, min, max))
        table.add(
            _title(call), rivals, *summary, percent(statistics.median(losses)) if losses else ""
        )
        speeds += ratios
        if (worst := min(found, key=lambda outcome: outcome.speed)).speed < GOAL:
            count = f"{sum(ratio < GOAL for ratio in ratios)} of {len(ratios)}"
            loss = percent(worst.loss) if worst.loss else ""
            slow.add(
                _title(call, names_rival=True), count, worst.input, duration(worst.seconds), loss
            )
    summary = (f"**{times(summarise(speeds))}**" for summarise in (geometric_mean, min, max))
    table.add(f"**All {len(speeds)} draws**", "", *summary)
    yield table
    yield slow
