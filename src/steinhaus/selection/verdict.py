"""From the table of criteria to one k, and a sentence that says why."""

import math
from typing import NamedTuple

import numpy as np

from steinhaus.base.errors import InputError, option
from steinhaus.metrics.gap import GapStatistic


class Criterion(NamedTuple):
    title: str
    sign: int  # 1 if higher is better


#: By their columns in the table.
CRITERIA = {
    "elbow": Criterion("the elbow", 1),
    "silhouette": Criterion("the silhouette", 1),
    "calinski_harabasz": Criterion("Calinski-Harabasz", 1),
    "davies_bouldin": Criterion("Davies-Bouldin", -1),
    "gap": Criterion("the gap statistic", 1),
    "bic": Criterion("BIC", -1),
    "aic": Criterion("AIC", -1),
}

RULE = "the silhouette, the elbow and the agreement with other splits, taken together"

# Kaufman and Rousseeuw, "Finding groups in data", 1990: no substantial structure up to here.
_WEAK_SILHOUETTE = 0.25
_FEW_ROWS = 30
_NEARLY = 0.9  # of the best score


#: The value of each column at each k, in rising order. NaN where it is not defined.
Columns = dict[str, dict[int, float]]


class Verdict(NamedTuple):
    k: int
    best_split: int | None
    picks: dict[str, int]
    has_clusters: bool
    reason: str


def decide(
    table: Columns, gap: GapStatistic, criterion: str, n_rows: int, exact_k: int | None
) -> Verdict:
    """Choose k. `n_rows` counts the rows with weight, and `exact_k` is a k with zero inertia."""
    ks = list(table["score"])
    # Every criterion favours a partition into nearly single rows.
    judged = [k for k in ks if k <= max(n_rows // 2, 2, ks[0])]
    picks = _pick_each(table, judged, gap)
    splits = [k for k in judged if k > 1]
    has_clusters = bool(gap.is_clear.any())
    last = judged[-1]
    if criterion == "auto":
        best_split = _best(table["score"], splits)
        k = best_split if best_split and (has_clusters or 1 not in ks) else 1
    else:
        if criterion not in picks:
            raise InputError(
                f"{option('criterion', criterion)} has no answer among "
                f"k={', '.join(map(str, judged))}. "
                f"Give a wider range of k, or {option('criterion', 'auto')}."
            )
        k = picks[criterion]
        best_split = k if k > 1 else _best(table[criterion], splits, CRITERIA[criterion].sign)

    if k == exact_k == 1:
        reason = "k=1: there are no clusters, as all rows are equal"
    elif len(judged) == 1:
        reason = f"k={k} is the only k in the range that this data allows"
    elif k == 1 and not has_clusters:
        few = f" in only {n_rows} rows" if n_rows < _FEW_ROWS else ""
        reason = (
            f"k=1: no clusters were found{few}, as no k up to {last} fits the rows clearly better "
            "than it fits evenly spread points"
        )
    else:
        reason = _explain(k, criterion, table["score"], splits)
        reason += _caveats(table["silhouette"], k, last, exact_k, has_clusters)
    return Verdict(k, best_split, picks, has_clusters, reason + ".")


def _best(values: dict[int, float], ks: list[int], sign: int = 1) -> int | None:
    """Return the first k with the best value. One without a value is the worst."""
    return max(
        ks, key=lambda k: -math.inf if math.isnan(values[k]) else sign * values[k], default=None
    )


def _pick_each(table: Columns, ks: list[int], gap: GapStatistic) -> dict[str, int]:
    picks = {
        name: _best(table[name], [k for k in ks if not math.isnan(table[name][k])], sign)
        for name, (_, sign) in CRITERIA.items()
    }
    is_judged = np.array([k in ks for k in gap.ks])
    if (by_gap := GapStatistic(*(column[is_judged] for column in gap)).k) in ks:
        picks["gap"] = by_gap
    return {name: k for name, k in picks.items() if k}


def _explain(k: int, criterion: str, scores: dict[int, float], splits: list[int]) -> str:
    if criterion != "auto":
        return f"k={k} is best by {CRITERIA[criterion].title}"
    text = f"k={k} is best by {RULE}"
    second = _best(scores, [other for other in splits if other != k])
    if second and scores[second] > _NEARLY * scores[k]:
        return f"{text}, though k={second} is nearly as good"
    return text


def _caveats(
    silhouettes: dict[int, float], k: int, last: int, exact_k: int | None, has_clusters: bool
) -> str:
    caveats = []
    if not has_clusters:
        caveats.append("the rows show no clear clusters")
    elif (silhouette := silhouettes[k]) <= _WEAK_SILHOUETTE:
        caveats.append(f"the clusters overlap much (silhouette {silhouette:.2f})")
    if k == exact_k:
        caveats.append(f"there are only {k} distinct rows")
    elif k == last == max(silhouettes):
        caveats.append("it is at the upper end of the range, so try larger k too")
    elif k == min(silhouettes) > 2:
        caveats.append("it is at the lower end of the range, so try smaller k too")
    return "; " + ", and ".join(caveats) if caveats else ""
