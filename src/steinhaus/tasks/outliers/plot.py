"""The scores of a table's rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from steinhaus.plot.style import ACCENT, INK, MUTED, axes

_BINS = 40


def score_histogram(ax: Axes, scores: np.ndarray, threshold: float) -> None:
    """Draw on logarithmic axes, where a single far row shows, with the threshold at a bin edge."""
    logs = np.log(np.maximum(scores[~np.isnan(scores)] / threshold, 0.1))
    width = max(float(np.ptp(np.r_[logs, 0])), 1) / _BINS
    bins, counts = np.unique(np.ceil(logs / width), return_counts=True)
    lefts, rights = threshold * np.exp([(bins - 1) * width, bins * width])
    colors = [ACCENT if index > 0 else MUTED for index in bins]
    axes(ax).bar(lefts, counts, rights - lefts, align="edge", color=colors, ec="white", lw=0.3)
    ax.axvline(threshold, color=INK, linestyle="--", linewidth=1)
    ax.set(xscale="log", yscale="log", xlabel="score", ylabel="rows")
    ax.set_ylim(0.6, 2 * counts.max(initial=5))
    if width * _BINS < 6:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
