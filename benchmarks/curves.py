"""Inertia against time: who reaches each rival's inertia first, as a table and as a picture."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.contenders import DEFAULT, Setting
from benchmarks.harness import OURS, Table, duration, percent, times

_IMAGES = Path(__file__).parents[1] / "docs" / "images"
_COLORS = {OURS: "C0", "e-means": "C1", "faiss": "C2", "superkmeans": "C3", "QGKMeans": "C4"}


class Point(NamedTuple):
    seconds: float
    inertia: float


Curves = dict[Setting, Point]


def new_table(name: str) -> Table:
    header = ["Data", "Settings of rivals", "We are first to", "The closest", "Its time"]
    return Table(name, [*header, "Its inertia over our default's", "Our time to as low", "Speed"])


def add_closest(table: Table, workload: str, curves: Curves) -> None:
    """Add a row for the rival's setting that we beat by least, or lose to by most."""

    def our_time(rival: Setting) -> float:
        ours = (point for setting, point in curves.items() if setting.tool == OURS)
        as_low = [
            seconds for seconds, inertia in ours if inertia <= curves[rival].inertia * (1 + 1e-6)
        ]
        return min(as_low, default=float("inf"))

    speeds = {
        own: point.seconds / our_time(own) for own, point in curves.items() if own.tool != OURS
    }
    closest = min(speeds, key=speeds.__getitem__)
    seconds, inertia = curves[closest]
    ours = [duration(our_time(closest)), times(speeds[closest])] if speeds[closest] else ["never"]
    n_won = sum(speed > 1 for speed in speeds.values())
    excess = percent(inertia / curves[DEFAULT].inertia)
    table.add(workload, len(speeds), n_won, closest.name, duration(seconds), excess, *ours)


def draw(name: str, workloads: dict[str, Curves]) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (workload, curves) in zip(
        figure.subplots(1, len(workloads)), workloads.items(), strict=True
    ):
        lowest = min(point.inertia for point in curves.values())
        for tool, color in _COLORS.items():
            if points := sorted(point for setting, point in curves.items() if setting.tool == tool):
                excess = [100 * (point.inertia / lowest - 1) for point in points]
                style = "o-" if tool == OURS else "o"
                axes.plot(
                    [point.seconds for point in points], excess, style, color=color, label=tool
                )
        axes.set(title=workload, xscale="log", xlabel="seconds", ylim=-0.3)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("inertia above the lowest, %")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), frameon=False, loc="outside right upper"
    )
    figure.savefig(_IMAGES / f"{name}.png", dpi=100)
