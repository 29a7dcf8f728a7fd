"""Lloyd's algorithm on a table, recorded step by step."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from steinhaus.base.errors import option
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.base.progress import Iteration
from steinhaus.kmeans.estimator import KMeans
from steinhaus.kmeans.seeding import starts
from steinhaus.tables.explain.projection import View, find_view
from steinhaus.tables.formatting import percent
from steinhaus.tables.prepare.rows import PreparedTable

StepKind = Literal["start", "assign", "update", "end"]

_MAX_ROWS = 5_000
_MAX_ITERATIONS = 30  # that are shown


class AnimationStep(NamedTuple):
    kind: StepKind
    iteration: int
    centers: np.ndarray
    labels: np.ndarray  # -1 before the first assignment
    moved: np.ndarray  # marks the rows that changed cluster in this step
    inertia: float


def record_steps(
    prepared: PreparedTable, k: int, init: str, seed: int
) -> tuple[View, list[AnimationStep], list[str]]:
    """Run on the two dimensions that are drawn, as only there the Voronoi cells are right."""
    rows = prepared.rows.sample(_MAX_ROWS, seed)
    notes = list(prepared.notes)
    if len(rows) < prepared.rows.n_counted:
        notes.append(f"Animated {len(rows):,} random rows.")
    view = find_view(rows)
    points = view.points
    if not view.is_exact:
        notes.append(
            f"Clustered the first two principal components, with {percent(view.share)} of "
            f"the variance, so that the cells are right; {option('columns')} picks two instead."
        )
    replace(rows, matrix=points).check_count(k)
    weights = np.ones(len(points)) if rows.weights is None else rows.weights

    def step(
        kind: StepKind, iteration: int, centers: np.ndarray, labels: np.ndarray
    ) -> AnimationStep:
        inertia = float((weights * np.square(points - centers[labels]).sum(axis=1)).sum())
        return AnimationStep(kind, iteration, centers, labels, labels != steps[-1].labels, inertia)

    data = Dataset(points, rows.weights, n_threads=1)
    start = starts.METHODS[init].start(data, k, np.random.default_rng(seed)).centers.values.copy()
    seen: list[Iteration] = []
    model = KMeans(k, init=start, tol=0, algorithm="lloyd", max_iter=1000, callback=seen.append)
    model.fit(points, sample_weight=rows.weights)

    unassigned = np.full(len(points), -1)
    steps = [AnimationStep("start", 0, start, unassigned, np.zeros(len(points), bool), np.nan)]
    for number, state in enumerate([s for s in seen if s.moved][:_MAX_ITERATIONS], 1):
        labels = np.asarray(state.labels)
        steps.append(step("assign", number, steps[-1].centers, labels))
        steps.append(step("update", number, state.centers, labels))
    if model.n_iter_ > _MAX_ITERATIONS + 1:
        notes.append(
            f"Shown are the first {_MAX_ITERATIONS} of {model.n_iter_} iterations, and the end."
        )
    steps.append(step("end", model.n_iter_, model.cluster_centers_, model.labels_))
    best = KMeans(k, random_state=seed).fit(points, sample_weight=rows.weights).inertia_
    if model.inertia_ > 1.02 * best:
        notes.append(
            f"This run ends in a local minimum, with inertia {model.inertia_:,.5g}; the default "
            f"fit reaches {best:,.5g}. "
            f"Try another {option('seed')} or {option('init', 'k-means++')}."
        )
    return view, steps, notes
