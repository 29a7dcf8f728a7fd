"""Curves against k, and against the iteration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.metrics.elbow import CLEAR_BEND
from steinhaus.plot.colors import ACCENT, INK, MUTED
from steinhaus.plot.style import axes
from steinhaus.selection.choose import KChoice
from steinhaus.selection.verdict import CRITERIA

_MOST_MARKERS = 30
_USUAL_CRITERIA = "silhouette", "calinski_harabasz", "davies_bouldin", "gap", "bic"
_LEGEND_ABOVE: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}


def elbow(choice: KChoice, ax: Axes | None = None, *, log: bool = False) -> Axes:
    """Plot the inertia against k, with a clear elbow and the chosen k marked.

    Parameters
    ----------
    choice : KChoice
        From `choose_k`.
    log : bool, default=False
        A logarithmic axis shows an elbow that lies far below the first inertia.
    """
    ax = axes(ax)
    inertia = choice.table["inertia"]
    _curve(ax, inertia.index, inertia, color=INK)
    k = choice.picks.get("elbow")
    if choice.has_clusters and k and choice.table["elbow"][k] >= CLEAR_BEND:
        _ring(ax, k, inertia[k], ACCENT, label=f"elbow at k={k}")
    _mark_choice(ax, choice)
    ax.set_ylabel("inertia")
    if log:
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def criteria(
    choice: KChoice, ax: Axes | None = None, *, names: str | Sequence[str] = _USUAL_CRITERIA
) -> Axes:
    """Plot criteria against k, each with a ring at its own best k.

    Parameters
    ----------
    choice : KChoice
        From `choose_k`.
    names : str or sequence of str
        Criteria, as `choose_k` calls them. One is drawn in its own units, with its standard error
        if it has one. Several are each stretched from their worst value to their best.
    """
    names = [names] if isinstance(names, str) else list(names)
    if not names or set(names) - set(CRITERIA):
        raise InputError(f"names must be some of {', '.join(map(repr, CRITERIA))}, not {names}.")
    ax = axes(ax)
    table = choice.table
    for name in names:
        title = CRITERIA[name].title.removeprefix("the ")
        sign = CRITERIA[name].sign
        values = table[name]
        color = f"C{names.index(name)}"
        if len(names) > 1:
            values = _stretched(sign * values)
        else:
            ax.set_ylabel(f"{title} ({'higher' if sign > 0 else 'lower'} is better)")
            if (error := table.get(f"{name}_error")) is not None:
                ax.fill_between(table.index, values - error, values + error, color=color, alpha=0.2)
        _curve(ax, table.index, values, color=color, label=title if len(names) > 1 else None)
        if name in choice.picks:
            _ring(ax, choice.picks[name], values[choice.picks[name]], color)
    _mark_choice(ax, choice)
    if len(names) > 1:
        ax.set_yticks([0, 1], ["worst", "best"])
        ax.legend(**_LEGEND_ABOVE, frameon=False, fontsize="small", columnspacing=1)
    else:
        ax.legend(frameon=False)
    return ax


def convergence(model: object, ax: Axes | None = None) -> Axes:
    """Plot a fitted model's objective and the rows that changed cluster, by iteration."""
    if not hasattr(model, "history_"):
        raise InputError("convergence needs a fitted estimator, which has a history_.")
    ax = axes(ax)
    history = model.history_
    objective = history.dtype.names[0]
    steps = np.arange(1, len(history) + 1)
    _curve(ax, steps, history[objective], color=INK)
    final = getattr(model, f"{objective}_", None)
    if final is not None and len(history) and final < history[objective][-1] * (1 - 1e-3):
        ax.axhline(final, color=ACCENT, linestyle="--", linewidth=1, label="after the search")
        ax.legend(frameon=False)
    ax.set(xlabel="iteration", ylabel="objective" if final is None else objective)
    if "moved" in history.dtype.names:
        behind = ax.twinx()
        behind.bar(steps, history["moved"], color=MUTED, alpha=0.3, log=True)
        behind.set_ylim(bottom=0.8)
        behind.set_ylabel("rows that changed cluster (bars)")
        behind.spines["top"].set_visible(False)
        ax.set_zorder(behind.get_zorder() + 1)
        ax.patch.set_visible(False)
    return ax


def _stretched(values: pd.Series) -> pd.Series:
    finite = values[np.isfinite(values)]
    return ((values - finite.min()) / (finite.max() - finite.min() or 1)).clip(0, 1)


def _curve(ax: Axes, x: Array, y: Array, color: str, label: str | None = None) -> None:
    marker = "o" if len(x) <= _MOST_MARKERS else None
    ax.plot(x, y, marker=marker, markersize=4, color=color, label=label)
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))


def _ring(ax: Axes, x: float, y: float, color: str, label: str | None = None) -> None:
    ax.plot(x, y, "o", markersize=11, fillstyle="none", color=color, label=label, clip_on=False)


def _mark_choice(ax: Axes, choice: KChoice) -> None:
    ax.axvline(choice.k, color=MUTED, linestyle="--", zorder=0, label=f"chosen k={choice.k}")
    ax.set_xlabel("number of clusters, k")
