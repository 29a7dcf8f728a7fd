"""KPrototypes against the package kmodes, each with its defaults and the same gamma."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from kmodes.kmodes import KModes
from kmodes.kprototypes import KPrototypes

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times

RIVAL = "kmodes"
GAMMA = 0.5
# Rows, columns of numbers, columns of categories, and clusters.
WORKLOADS = {
    "mixed-small": (500, 4, 4, 4),
    "mixed": (3_000, 6, 6, 6),
    "categories-small": (2_000, 0, 12, 5),
    "categories": (30_000, 0, 20, 8),
}


def customers(n_rows: int, n_numbers: int, n_categories: int, k: int) -> pd.DataFrame:
    """Groups that overlap: half of the categories are the group's own, and the rest random."""
    rng = np.random.default_rng(0)
    groups = rng.integers(k, size=n_rows)
    numbers = rng.normal(size=(k, n_numbers))[groups] + rng.normal(size=(n_rows, n_numbers))
    shape = n_rows, n_categories
    usual = rng.integers(5, size=(k, n_categories))[groups]
    codes = np.where(rng.random(shape) < 0.5, usual, rng.integers(5, size=shape))
    words = pd.DataFrame(np.array([*"abcde"])[codes]).add_prefix("category")
    return pd.DataFrame(numbers).add_prefix("number").join(words)


def compare(frame: pd.DataFrame, n_numbers: int, k: int) -> list[str]:
    rows, categorical = frame.to_numpy(), list(range(n_numbers, frame.shape[1]))

    def rival(seed: int) -> object:
        if n_numbers:
            return KPrototypes(k, gamma=GAMMA, random_state=seed).fit(rows, categorical=categorical)
        return KModes(k, random_state=seed).fit(rows)

    gamma = GAMMA if n_numbers else 1
    fit = {OURS: lambda seed: sh.KPrototypes(k, gamma=gamma, random_state=seed).fit(frame)}
    ours = race(fit, Options())[OURS]
    theirs = race({RIVAL: rival}, Options(repeats=1))[RIVAL]
    cost = np.mean([model.inertia_ for model in ours.results]) / theirs.results[0].cost_
    speed = times(theirs.seconds / ours.seconds)
    return [duration(ours.seconds), duration(theirs.seconds), speed, percent(cost)]


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival(RIVAL):
        header = ["Rows", "Numbers", "Categories", "k", OURS, RIVAL, "Speed", "Cost"]
        table = Table("prototypes", header)
        for name, (n_rows, n_numbers, n_categories, k) in WORKLOADS.items():
            if options.wants(name):
                frame = customers(n_rows, n_numbers, n_categories, k)
                table.add(f"{n_rows:,}", n_numbers, n_categories, k, *compare(frame, n_numbers, k))
        yield table
