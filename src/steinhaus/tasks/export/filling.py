"""The estimates of `tables/prepare/filling.py` in SQL.

They solve a system of at most eight equations, which depends on the cells that a row lacks. Its
matrix is symmetric and positive definite, so Gauss-Jordan elimination needs no pivoting.
"""

import numpy as np

from steinhaus.tables.prepare.filling import scaled_loadings
from steinhaus.tasks.export.engines import Engine, chained
from steinhaus.tasks.export.steps import Steps

# Beside a diagonal of at least 1 these add nothing, and PostgreSQL refuses a product's underflow.
_NEGLIGIBLE = 1e-20


def filled(steps: Steps, numbers: list[str], factors: np.ndarray) -> list[str]:
    """Return the prepared numbers, with an estimate in place of each NULL."""
    engine, constant = steps.engine, steps.engine.constant
    means, deviations, loadings = factors[:, 0], factors[:, 1], factors[:, 2:]
    scaled = scaled_loadings(loadings)
    lacks = chained("OR", [f"{number} IS NULL" for number in numbers])
    incomplete = steps.let("incomplete", f"CASE WHEN {lacks} THEN 1 ELSE 0 END")
    known = [
        steps.let("known", engine.double(f"CASE WHEN {number} IS NULL THEN 0 ELSE 1 END"))
        for number in numbers
    ]
    scores = [
        steps.let("score", f"COALESCE(({number} - {constant(mean)}) / {constant(deviation)}, 0)")
        if deviation > 0
        else "0"
        for number, mean, deviation in zip(numbers, means, deviations, strict=True)
    ]

    def entry(total: str) -> str:
        return steps.let("a", f"CASE WHEN {incomplete} = 1 THEN {engine.double(total)} END")

    # The upper triangle, with the right-hand side as column `size`.
    size = loadings.shape[1]
    system = {
        (i, j): entry(f"{int(i == j)} + {_dot(engine, known, scaled[:, i] * loadings[:, j])}")
        for i in range(size)
        for j in range(i, size)
    }
    system |= {(i, size): entry(_dot(engine, scores, scaled[:, i])) for i in range(size)}
    found = _solved(steps, system, size)
    estimates = (
        f"{constant(mean)} + {constant(deviation)} * {_dot(engine, found, row)}"
        for mean, deviation, row in zip(means, deviations, loadings, strict=True)
    )
    return [
        steps.let("x", f"COALESCE({number}, {estimate})", found)
        for number, estimate in zip(numbers, estimates, strict=True)
    ]


def _solved(steps: Steps, system: dict[tuple[int, int], str], size: int) -> list[str]:
    for p in range(size):
        system = system | {
            (i, j): steps.let(
                "a", f"{old} - {system[min(i, p), max(i, p)]} * {system[p, j]} / {system[p, p]}"
            )
            for (i, j), old in system.items()
            if i != p and j > p
        }
    return [steps.let("factor", f"{system[i, size]} / {system[i, i]}") for i in range(size)]


def _dot(engine: Engine, values: list[str], weights: np.ndarray) -> str:
    pairs = zip(values, weights, strict=True)
    return chained("+", [engine.apply(v, "*", w) for v, w in pairs if abs(w) > _NEGLIGIBLE])
