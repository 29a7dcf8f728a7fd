"""The scores of a table's rows."""

import numpy as np

from steinhaus.plot.colors import ACCENT, MUTED
from steinhaus.tables.report.chart import Chart, extent, logarithmic

_BINS = 40
_FLOOR = 0.6  # rows


def score_histogram(scores: np.ndarray, threshold: float) -> Chart:
    """Draw on logarithmic axes, where a single far row shows, with the threshold at a bin edge."""
    logs = np.log(np.maximum(scores[~np.isnan(scores)] / threshold, 0.1))
    width = max(float(np.ptp(np.r_[logs, 0])), 1) / _BINS
    bins, counts = np.unique(np.ceil(logs / width), return_counts=True)
    low, high = threshold * np.exp(extent(width * np.r_[bins - 1, bins, 0]))
    y = logarithmic(_FLOOR, 2 * counts.max(initial=5), "rows")
    chart = Chart(logarithmic(low, high, "score"), y)
    for index, count in zip(bins, counts, strict=True):
        left, right = threshold * np.exp(width * (index - np.array([0.95, 0.05])))
        chart.box(left, right, _FLOOR, count, ACCENT if index > 0 else MUTED)
    chart.vertical(threshold)
    return chart
