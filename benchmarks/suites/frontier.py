"""Inertia against time on the widest workloads, beside faiss and SuperKMeans."""

import functools
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race
from benchmarks.workloads import DENSE

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "frontier.png"
WIDEST = "mnist", "embeddings", "patches-768"
Point = tuple[float, float, str]


def ours(X: Any, k: int, seed: int, **options: Any) -> Any:
    return sh.KMeans(k, random_state=seed, **options).fit(X).cluster_centers_


def faiss(X: Any, k: int, seed: int, **options: Any) -> Any:
    import faiss

    model = faiss.Kmeans(X.shape[1], k, seed=seed, **options)
    model.train(X)
    return model.centroids


def superkmeans(X: Any, k: int, seed: int, **options: Any) -> Any:
    from superkmeans import SuperKMeans

    return SuperKMeans(k, X.shape[1], seed=seed, **options).train(X)


RANDOM = {"init": "random", "n_init": 1, "effort": "quick"}
SETTINGS: dict[str, tuple[Callable[..., Any], list[dict[str, Any]]]] = {
    OURS: (
        ours,
        [
            RANDOM | {"max_iter": 1},
            RANDOM | {"max_iter": 4},
            {"init": "bisecting", "effort": "quick", "max_iter": 2},
            {"effort": "quick", "max_iter": 3},
            {"effort": "quick"},
            {},
        ],
    ),
    "faiss": (faiss, [{"niter": 2}, {"niter": 8}, {}]),
    "superkmeans": (
        superkmeans,
        [
            {"iters": 2},
            {},
            {"hierarchical": True},
            {"sampling_fraction": 1.0, "iters": 5},
            {"sampling_fraction": 1.0, "iters": 25},
        ],
    ),
}


def measure(X: Any, k: int, options: Options) -> dict[str, list[Point]]:
    """Each tool's median time, mean inertia and settings, in order of time."""
    runs = {
        f"{tool}|{', '.join(f'{key}={value}' for key, value in setting.items()) or 'default'}": (
            functools.partial(fit, X, k, **setting)
        )
        for tool, (fit, settings) in SETTINGS.items()
        if tool == OURS or options.wants_rival(tool)
        for setting in settings
    }
    curves: dict[str, list[Point]] = {}
    for name, timing in race(runs, Options(repeats=options.repeats)).items():
        tool, setting = name.split("|")
        cost = statistics.mean(inertia(X, centers) for centers in timing.results)
        curves.setdefault(tool, []).append((timing.seconds, cost, setting))
    return {tool: sorted(points) for tool, points in curves.items()}


def draw(all_curves: dict[str, dict[str, list[Point]]]) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, (name, curves) in zip(figure.subplots(1, 3), all_curves.items(), strict=True):
        lowest = min(cost for points in curves.values() for _, cost, _ in points)
        for tool, points in curves.items():
            excess = [100 * (cost / lowest - 1) for _, cost, _ in points]
            axes.plot([seconds for seconds, *_ in points], excess, "o-", label=tool)
        axes.set(title=name, xscale="log", xlabel="seconds", ylim=0)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("inertia above the lowest, %")
    figure.axes[0].legend(frameon=False)
    figure.savefig(PICTURE, dpi=100)


def run(options: Options) -> Iterator[Table]:
    header = ["Data", "Rival and settings", "Its inertia over our default's", "Its time"]
    table, all_curves = Table("frontier", [*header, "Our time to as low", "First"]), {}
    for name, X, k in options.load({name: DENSE[name] for name in WIDEST}):
        curves = all_curves[name] = measure(X, k, options)
        default = next(cost for _, cost, setting in curves[OURS] if setting == "default")
        for tool in list(curves)[1:]:
            for seconds, cost, setting in curves[tool]:
                our_time = min(
                    (t for t, our_cost, _ in curves[OURS] if our_cost <= cost), default=None
                )
                first = OURS if our_time is not None and our_time < seconds else f"**{tool}**"
                cells = duration(seconds), duration(our_time) if our_time else "never", first
                table.add(name, f"{tool}, {setting}", percent(cost / default), *cells)
    if len(all_curves) == len(WIDEST) and not options.rivals:
        draw(all_curves)
    yield table
