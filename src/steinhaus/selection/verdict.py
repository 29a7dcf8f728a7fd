"""From the table of criteria to one k, and a sentence that says why."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from steinhaus.base.errors import InputError, option
from steinhaus.metrics.gap import GapStatistic


class Criterion(NamedTuple):
    title: str
    sign: int  # 1 if higher is better
    drifts: bool = False  # it improves with every k on data that is skewed or not round
    votes: bool = True


#: By their columns in the table.
CRITERIA = {
    "elbow": Criterion("the elbow", 1),
    "silhouette": Criterion("the silhouette", 1),
    "calinski_harabasz": Criterion("Calinski-Harabasz", 1),
    "davies_bouldin": Criterion("Davies-Bouldin", -1, drifts=True),
    "gap": Criterion("the gap statistic", 1, drifts=True),
    "bic": Criterion("BIC", -1, drifts=True),
    # It differs too little from BIC to be a second opinion.
    "aic": Criterion("AIC", -1, drifts=True, votes=False),
}

# A gentler bend occurs by chance, and gets no vote.
_CLEAR_BEND = 1.25
# Kaufman and Rousseeuw, "Finding groups in data", 1990: no substantial structure up to here.
_WEAK_SILHOUETTE = 0.25
_FEW_ROWS = 30


class Verdict(NamedTuple):
    k: int
    best_split: int | None
    picks: dict[str, int]
    has_clusters: bool
    reason: str


def decide(
    table: pd.DataFrame, gap: GapStatistic, criterion: str, n_rows: int, exact_k: int | None
) -> Verdict:
    """Choose k. `n_rows` counts the rows with weight, and `exact_k` is a k with zero inertia."""
    # Every criterion favours a partition into nearly single rows.
    judged = table.loc[: max(n_rows // 2, 2, table.index[0])]
    picks = _pick_each(judged, gap)
    splits = judged.loc[2:]
    has_clusters = bool(gap.is_clear.any())
    last = int(judged.index[-1])
    if criterion == "auto":
        votes = _votes(judged, picks)
        best_split = _winner(splits, votes)
        k = best_split if best_split and (has_clusters or 1 not in table.index) else 1
    else:
        if criterion not in picks:
            raise InputError(
                f"{option('criterion', criterion)} has no answer among "
                f"k={', '.join(map(str, judged.index))}. "
                f"Give a wider range of k, or {option('criterion', 'auto')}."
            )
        k = picks[criterion]
        votes = {criterion: k}
        best_split = k if k > 1 else _winner(splits, {criterion: _best(splits, criterion) or 1})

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
        reason = _explain(k, votes) + _caveats(table, k, last, exact_k, has_clusters)
    return Verdict(k, best_split, picks, has_clusters, reason + ".")


def _best(table: pd.DataFrame, name: str) -> int | None:
    scores = (CRITERIA[name].sign * table[name]).dropna()
    return int(scores.idxmax()) if len(scores) else None


def _pick_each(table: pd.DataFrame, gap: GapStatistic) -> dict[str, int]:
    picks = {name: _best(table, name) for name in CRITERIA}
    gap = GapStatistic(*(column[pd.Index(gap.ks).isin(table.index)] for column in gap))
    if gap.k in table.index:
        picks["gap"] = gap.k
    return {name: k for name, k in picks.items() if k}


def _votes(table: pd.DataFrame, picks: dict[str, int]) -> dict[str, int]:
    votes = {name: k for name, k in picks.items() if CRITERIA[name].votes}
    if table["elbow"].max() < _CLEAR_BEND:
        del votes["elbow"]
    return votes


def _winner(splits: pd.DataFrame, votes: dict[str, int]) -> int | None:
    """Return the k above 1 with the most votes; of several, that with the highest silhouette."""
    if splits.empty:
        return None
    counts = Counter(votes.values())
    last = splits.index[-1]
    if all(CRITERIA[name].drifts for name, k in votes.items() if k == last):
        counts[last] = 0
    silhouettes = splits["silhouette"].fillna(-1)
    return int(max(splits.index, key=lambda k: (counts[k], silhouettes[k])))


def _explain(k: int, votes: dict[str, int]) -> str:
    in_favor = _titles(votes, k)
    text = f"k={k} is best by {_listed(in_favor or ['default'])}"
    others = [
        f"{other} by {_listed(_titles(votes, other))}"
        for other in sorted(set(votes.values()) - {k})
    ]
    if not others:
        return text
    doubt = ", but the criteria disagree" if 2 * len(in_favor) < len(votes) else ""
    return f"{text}{doubt} ({'; '.join(others)})"


def _caveats(
    table: pd.DataFrame, k: int, last: int, exact_k: int | None, has_clusters: bool
) -> str:
    caveats = []
    if not has_clusters:
        caveats.append("the rows show no clear clusters")
    elif (silhouette := table.loc[k, "silhouette"]) <= _WEAK_SILHOUETTE:
        caveats.append(f"the clusters overlap much (silhouette {silhouette:.2f})")
    if k == exact_k:
        caveats.append(f"there are only {k} distinct rows")
    elif k == last == table.index[-1]:
        caveats.append("it is at the upper end of the range, so try larger k too")
    elif k == table.index[0] > 2:
        caveats.append("it is at the lower end of the range, so try smaller k too")
    return "; " + ", and ".join(caveats) if caveats else ""


def _titles(votes: dict[str, int], k: int) -> list[str]:
    return [CRITERIA[name].title for name, pick in votes.items() if pick == k]


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
