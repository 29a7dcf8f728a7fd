"""The distance from a row to a centre in SQL, by the name of its metric.

Terms are added in the order in which `predict` adds them, so that the same rows tie.
"""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias, cast

import numpy as np

from steinhaus.tasks.export.engines import Engine, chained
from steinhaus.tasks.export.steps import Steps

Distance: TypeAlias = Callable[[np.ndarray], str]

# From the counts of columns that are set in both rows (0), in one alone (1, 2) and in neither (3).
_ON_TRUTH_VALUES = {
    "dice": "({1} + {2}) / NULLIF(2 * {0} + {1} + {2}, 0)",
    "jaccard": "COALESCE(({1} + {2}) / NULLIF({0} + {1} + {2}, 0), 0)",
    "rogerstanimoto": "2 * ({1} + {2}) / ({0} + {3} + 2 * ({1} + {2}))",
    "russellrao": "{1} + {2} + {3}",
    "sokalsneath": "2 * ({1} + {2}) / NULLIF({0} + 2 * ({1} + {2}), 0)",
    "yule": "COALESCE(2 * {1} * {2} / NULLIF({0} * {3} + {1} * {2}, 0), 0)",
}


def squared(engine: Engine, row: list[str], center: np.ndarray, omits: bool = False) -> str:
    """Return the squared Euclidean distance. With `omits`, a NULL adds nothing."""
    return _sum(engine, "COALESCE({0} * {0}, 0)" if omits else "{0} * {0}", row, center)


def whitened(engine: Engine, row: list[str], center: np.ndarray, factor: np.ndarray) -> str:
    """Return the squared length of `(row - center) @ factor`. A vector stands for a diagonal."""
    differences = _differences(engine, row, center)
    if factor.ndim == 1:
        sums = [f"{d} * {engine.constant(f)}" for d, f in zip(differences, factor, strict=True)]
    else:
        sums = [
            chained("+", [engine.apply(differences[at], "*", f[at]) for at in f.nonzero()[0]])
            for f in factor.T
            if f.any()
        ]
    return chained("+", [f"POWER({each}, 2)" for each in sums])


def unit_row(steps: Steps, row: list[str]) -> tuple[list[str], str]:
    """Return the row scaled to length 1, and its length. A row of zeros stays as it is."""
    length = steps.let("length", f"SQRT({chained('+', [f'{x} * {x}' for x in row])})")
    divisor = steps.let("divisor", f"CASE WHEN {length} > 0 THEN {length} ELSE 1 END")
    return [f"({x} / {divisor})" for x in row], length


def gower(engine: Engine, row: list[str], center: np.ndarray, ranges: np.ndarray) -> str:
    """Return the mean of the columns' distances. A category's range is NaN."""
    terms = [
        mismatch(x, value)
        if math.isnan(width)
        else f"ABS({x} - {engine.constant(value)}) * {engine.constant(1 / width)}"
        for x, value, width in zip(row, center, ranges, strict=True)
        if width != 0
    ]
    return f"{engine.double(chained('+', terms))} / {len(row)}"


def mismatch(category: str, index: int | str) -> str:
    return f"CASE WHEN {category} = {int(index)} THEN 0 ELSE 1 END"


def by_metric(
    steps: Steps, row: list[str], name: str, params: Mapping[str, object], statistics: np.ndarray
) -> Distance | None:
    """Return the function that writes the distance to a centre, or one that ranks alike."""
    engine = steps.engine
    if params.keys() - {"p", "V", "VI"}:
        return None
    power = float(cast(float, params.get("p", 2)))
    if name == "minkowski":
        name = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}.get(power, name)
    if name in ("cosine", "correlation"):
        return _by_angle(steps, row, name == "correlation")
    if name in _ON_TRUTH_VALUES:
        return lambda center: _by_counts(engine, row, center, _ON_TRUTH_VALUES[name])
    if name == "mahalanobis":
        variances, axes = np.linalg.eigh((statistics + statistics.T) / 2)
        factor = axes * np.sqrt(variances.clip(0))
        turned = [
            steps.let(
                "x",
                chained(
                    "+", [f"{x} * {engine.constant(f)}" for x, f in zip(row, column, strict=True)]
                ),
            )
            for column in factor.T
        ]
        return lambda center: squared(engine, turned, center @ factor)

    def total(term: str) -> Distance:
        return lambda center: _sum(engine, term, row, center)

    def root(center: np.ndarray) -> str:
        return f"SQRT({squared(engine, row, center)})"

    def haversine(center: np.ndarray) -> str:
        north, east = (f"POWER(SIN({d} / 2), 2)" for d in _differences(engine, row, center))
        return f"{north} + COS({row[0]}) * {engine.constant(math.cos(center[0]))} * {east}"

    sizes = "ABS({1} + {2})"
    distances: dict[str, Distance] = {
        **dict.fromkeys(["euclidean", "l2", "nan_euclidean"], root),
        **dict.fromkeys(["manhattan", "cityblock", "l1"], total("ABS{0}")),
        **dict.fromkeys(["hamming", "matching"], total("CASE WHEN {0} = 0 THEN 0 ELSE 1 END")),
        "sqeuclidean": total("{0} * {0}"),
        "minkowski": total(f"POWER(ABS{{0}}, {engine.constant(power)})"),
        "chebyshev": lambda c: engine.highest([f"ABS{d}" for d in _differences(engine, row, c)]),
        "canberra": total("COALESCE(ABS{0} / NULLIF(ABS({1}) + ABS({2}), 0), 0)"),
        "braycurtis": lambda c: f"{total('ABS{0}')(c)} / NULLIF({total(sizes)(c)}, 0)",
        "seuclidean": lambda c: whitened(engine, row, c, 1 / np.sqrt(statistics)),
        "haversine": haversine,
    }
    return distances.get(name)


def _by_angle(steps: Steps, row: list[str], is_centered: bool) -> Distance:
    if is_centered:
        mean = steps.let("mean", f"{chained('+', row)} / {len(row)}")
        row = [f"({x} - {mean})" for x in row]
    units, length = unit_row(steps, row)
    # Rows of zeros point along a further axis, as in `core/distances/geometric.py`.
    units.append(steps.engine.double(f"CASE WHEN {length} > 0 THEN 0 ELSE 1 END"))

    def distance(center: np.ndarray) -> str:
        center = center - center.mean() * is_centered
        point = np.r_[center, not center.any()]
        return squared(steps.engine, units, point / np.linalg.norm(point))

    return distance


def _by_counts(engine: Engine, row: list[str], center: np.ndarray, formula: str) -> str:
    counts = (
        [
            f"CASE WHEN {x} {test} 0 THEN 1 ELSE 0 END"
            for x, c in zip(row, center, strict=True)
            if bool(c) == is_set
        ]
        for test, is_set in [("<>", True), ("<>", False), ("=", True), ("=", False)]
    )
    return formula.format(*(engine.double(chained("+", terms)) for terms in counts))


def _differences(engine: Engine, row: list[str], center: np.ndarray) -> list[str]:
    return [f"({engine.apply(x, '-', value)})" for x, value in zip(row, center, strict=True)]


def _sum(engine: Engine, term: str, row: list[str], center: np.ndarray) -> str:
    """Add up a term of each column's difference {0}, the row's value {1} and the centre's {2}."""
    columns = zip(_differences(engine, row, center), row, map(engine.constant, center), strict=True)
    return chained("+", [term.format(*column) for column in columns])
