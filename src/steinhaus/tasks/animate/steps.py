"""Lloyd's algorithm on a table, recorded step by step."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from steinhaus.base.errors import InputError, quoted
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.estimator import KMeans
from steinhaus.kmeans.seeding import starts
from steinhaus.tables.explain.view import View, find_view
from steinhaus.tables.prepare.rows import PreparedTable
from steinhaus.tables.wording import percent

MOST_CLUSTERS = 50
_MOST_ROWS = 5_000
_MOST_ITERATIONS = 30  # that are shown


class AnimationStep(NamedTuple):
    kind: Literal["start", "assign", "update", "end"]
    iteration: int
    centers: np.ndarray
    labels: np.ndarray  # -1 before the first assignment
    moved: np.ndarray  # marks the rows that changed cluster in this step
    inertia: float


@dataclass(frozen=True, repr=False, eq=False)
class Recording:
    """The fields are described at `Animation`."""

    view: View
    points: np.ndarray
    steps: list[AnimationStep]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        last = self.steps[-1]
        return {
            "k": len(last.centers),
            "rows": len(self.points),
            "iterations": last.iteration,
            "frames": len(self.steps),
            "inertia": last.inertia,
            "notes": self.notes,
        }


def record_steps(prepared: PreparedTable, k: int, init: str, seed: int) -> Recording:
    """It runs on the two dimensions that are drawn, as only there the cells are true."""
    if init not in starts.METHODS:
        raise InputError(f"--init takes one of {', '.join(starts.METHODS)}, not {quoted(init)}")
    rows, notes = prepared.rows.sample(_MOST_ROWS, seed), list(prepared.notes)
    if len(rows) < prepared.rows.n_counted:
        notes.append(f"Animated {len(rows):,} random rows.")
    view = find_view(rows)
    points = view.of(rows.matrix)
    if not view.is_exact:
        notes.append(
            f"Clustered the first two principal components, with {percent(min(view.share, 1))} of "
            "the variance, so that the cells are true; --columns A,B picks two columns instead."
        )
    replace(rows, matrix=points).check_count(k)
    weights = np.ones(len(points)) if rows.weights is None else rows.weights

    def step(kind: Any, iteration: int, centers: np.ndarray, labels: np.ndarray) -> AnimationStep:
        inertia = float((weights * np.square(points - centers[labels]).sum(axis=1)).sum())
        return AnimationStep(kind, iteration, centers, labels, labels != steps[-1].labels, inertia)

    data = Dataset(points, rows.weights, n_threads=1)
    start = starts.METHODS[init].start(data, k, np.random.default_rng(seed)).centers.values.copy()
    seen: list[Any] = []
    model = KMeans(k, init=start, tol=0, algorithm="lloyd", max_iter=1000, callback=seen.append)
    model.fit(points, sample_weight=rows.weights)

    steps = [
        AnimationStep(
            "start", 0, start, np.full(len(points), -1), np.zeros(len(points), bool), np.nan
        )
    ]
    for number, state in enumerate([s for s in seen if s.moved][:_MOST_ITERATIONS], 1):
        steps.append(step("assign", number, steps[-1].centers, state.labels))
        steps.append(step("update", number, state.centers, state.labels))
    if model.n_iter_ > _MOST_ITERATIONS + 1:
        notes.append(
            f"Shown are the first {_MOST_ITERATIONS} of {model.n_iter_} iterations, and the end."
        )
    steps.append(step("end", model.n_iter_, model.cluster_centers_, model.labels_))
    best = KMeans(k, random_state=seed).fit(points, sample_weight=rows.weights).inertia_
    if model.inertia_ > 1.02 * best:
        notes.append(
            f"This run ends in a local minimum, with inertia {model.inertia_:,.5g}; the default "
            f"fit reaches {best:,.5g}. Try another --seed, or --init k-means++."
        )
    return Recording(view, points, steps, notes)
