"""What each further cluster of texts gains."""

from steinhaus.plot.colors import ACCENT, MUTED
from steinhaus.tables.report.chart import Chart, extent, linear

TITLE = "Gain of each further cluster"
CAPTION = (
    "How much nearer the texts get to their centres with each further cluster. "
    "After a steep drop, more clusters only cut topics apart."
)


def gain_bars(gains: dict[int, float], chosen: int) -> Chart:
    x = linear(min(gains) - 0.7, max(gains) + 0.7, "number of clusters", is_whole=True)
    low, high = extent([0, *gains.values()], 0)
    chart = Chart(x, linear(low, 1.05 * high, "gain in mean cosine"), (640, 290))
    for k, gain in gains.items():
        chart.box(k - 0.4, k + 0.4, 0, gain, ACCENT if k == chosen else MUTED)
    return chart
