"""Each estimator's rule for a row's label, in SQL."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.kmeans.estimator import KMeans
from steinhaus.kmeans.spherical import SphericalKMeans
from steinhaus.methods.balanced.estimator import BalancedKMeans
from steinhaus.methods.bisecting.estimator import BisectingKMeans
from steinhaus.methods.fuzzy.estimator import FuzzyCMeans
from steinhaus.methods.medians.estimator import KMedians
from steinhaus.methods.medoids.estimator import KMedoids
from steinhaus.methods.minibatch.estimator import MiniBatchKMeans
from steinhaus.methods.mixture.estimator import GaussianMixture
from steinhaus.methods.prototypes.estimator import KPrototypes
from steinhaus.methods.trimmed.estimator import TrimmedKMeans
from steinhaus.methods.xmeans.estimator import XMeans
from steinhaus.tasks.export import distances
from steinhaus.tasks.export.engines import chained
from steinhaus.tasks.export.rows import Row
from steinhaus.tasks.export.steps import Steps

_BY_MEANS = KMeans, MiniBatchKMeans, XMeans, FuzzyCMeans, TrimmedKMeans, BalancedKMeans
_WITH_RULES = *_BY_MEANS, BisectingKMeans, KMedians, KMedoids, KPrototypes, GaussianMixture
_MOST_COLUMNS = 1_600  # in a step: PostgreSQL allows 1,664, and SQLite 2,000
_MOST_SCORES = range(50, 501)  # in a step, as far as the row's own columns leave room
_MOST_NESTED = 6  # levels of CASE; SQL Server allows 10, and SQLite's parser few more


def check_has_rule(estimator: object) -> None:
    if not isinstance(estimator, _WITH_RULES):
        raise InputError(
            f"{type(estimator).__name__} compares a new row with stored training rows, which a "
            f"query does not hold; fit a model with centres, such as {option('method', 'kmeans')}"
        )


def label_of(steps: Steps, row: Row, estimator: BaseEstimator) -> str:
    """Return the formula of the estimator's label."""
    engine, x = steps.engine, row.matrix
    if isinstance(estimator, GaussianMixture):
        return _lowest(steps, x, _mixture_scores(steps, x, estimator))[0]
    if isinstance(estimator, BisectingKMeans):
        return _leaf(steps, x, estimator.tree_)
    if isinstance(estimator, KPrototypes):
        return _lowest(steps, row.mixed, _prototype_costs(steps, row.mixed, estimator))[0]
    if isinstance(estimator, KMedoids) and estimator.metric == "gower":
        centers, ranges = estimator.cluster_centers_, estimator._statistics
        scores = (distances.gower(engine, row.mixed, center, ranges) for center in centers)
        return _lowest(steps, row.mixed, scores)[0]

    centers = np.asarray(estimator.cluster_centers_, float)
    if isinstance(estimator, KMedians | KMedoids):
        return _lowest(steps, x, map(_metric(steps, x, estimator), centers))[0]
    if isinstance(estimator, SphericalKMeans):
        units, length = distances.unit_row(steps, x)
        label, _ = _lowest(steps, units, (distances.squared(engine, units, c) for c in centers))
        return f"CASE WHEN {length} > 0 THEN {label} ELSE 0 END"
    omits = getattr(estimator, "nan_policy", None) == "omit"
    scores = (distances.squared(engine, x, center, omits) for center in centers)
    if isinstance(estimator, BalancedKMeans):
        prices = estimator._penalty_roots * np.abs(estimator._penalty_roots)
        scores = (f"{s} + {engine.constant(p)}" for s, p in zip(scores, prices, strict=True))
    label, least = _lowest(steps, x, scores)
    if isinstance(estimator, TrimmedKMeans) and math.isfinite(estimator.threshold_):
        # A training row lies on the threshold itself, and must not fall beyond it by rounding.
        limit = engine.constant(estimator.threshold_ * (1 + 1e-13))
        return f"CASE WHEN SQRT({least}) > {limit} THEN -1 ELSE {label} END"
    return label


def _lowest(steps: Steps, row: list[str], scores: Iterable[str]) -> tuple[str, str]:
    """Return the index of the lowest score, the first in a tie, and that score."""
    size = int(np.clip(_MOST_COLUMNS - len(row), _MOST_SCORES[0], _MOST_SCORES[-1]))
    numbered = enumerate(scores)
    label, least = "", "".join(row)
    while batch := list(islice(numbered, size)):
        rivals = [(label, least)] if label else []
        rivals += [(str(at), steps.let("distance", score, [least])) for at, score in batch]
        least = steps.let("least", steps.engine.lowest([score for _, score in rivals]))
        cases = " ".join(f"WHEN {score} THEN {index}" for index, score in rivals)
        label = steps.let("nearest", f"CASE {least} {cases} END")
    return label, least


def _metric(steps: Steps, row: list[str], estimator: KMedians | KMedoids) -> distances.Distance:
    name, params, statistics = "manhattan", {}, np.empty(0)
    if isinstance(estimator, KMedoids):
        name, params = str(estimator.metric), dict(estimator.metric_params or {})
        statistics = estimator._statistics
    if distance := distances.by_metric(steps, row, name, params, statistics):
        return distance
    given = f" with {', '.join(params)}" if params else ""
    raise InputError(
        f"the metric {quoted(name)}{given} has no formula in SQL; "
        f"fit the model with another {option('metric')}, such as manhattan"
    )


def _mixture_scores(steps: Steps, row: list[str], estimator: GaussianMixture) -> Iterable[str]:
    """Yield -2 times the logarithm of each component's weighted density."""
    mixture, engine = estimator._mixture(), steps.engine
    factors = mixture.factors if mixture.kind in ("full", "tied") else mixture.diagonal_factors()
    for at, (mean, peak) in enumerate(zip(mixture.means, mixture.log_peaks(), strict=True)):
        if math.isfinite(peak):
            factor = factors if mixture.kind == "tied" else factors[at]
            yield f"{distances.whitened(engine, row, mean, factor)} - {engine.constant(2 * peak)}"
        else:  # it has no weight
            yield engine.double(engine.constant(1e308))


def _prototype_costs(steps: Steps, row: list[str], estimator: KPrototypes) -> Iterable[str]:
    engine, is_category = steps.engine, estimator.is_categorical_
    numbers = [row[at] for at in np.flatnonzero(~is_category)]
    for center in estimator.cluster_centers_:
        unequal = [distances.mismatch(row[at], center[at]) for at in np.flatnonzero(is_category)]
        cost = f"{engine.double(chained('+', unequal))} * {engine.constant(estimator.gamma_)}"
        yield f"{cost} + {distances.squared(engine, numbers, center[~is_category])}"


def _leaf(steps: Steps, row: list[str], tree: np.ndarray) -> str:
    """Return the label of the leaf that a row reaches by always going to the nearer child."""
    formulas: dict[int, str] = {}
    depths = np.zeros(len(tree), int)  # of the cases in each node's formula
    for node in reversed(range(len(tree))):  # children come after their parents
        if (left := int(tree["left"][node])) < 0:
            formulas[node] = str(tree["label"][node])
            continue
        first, second = (distances.squared(steps.engine, row, c) for c in tree["center"][left:][:2])
        children = f"THEN {formulas[left]} ELSE {formulas[left + 1]}"
        formulas[node] = f"CASE WHEN {first} <= {second} {children} END"
        depths[node] = 1 + depths[left : left + 2].max()
        if depths[node] == _MOST_NESTED:
            formulas[node], depths[node] = steps.let("leaf", formulas[node]), 0
    return formulas[0]
