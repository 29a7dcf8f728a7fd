"""What each further cluster of texts gains."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steinhaus.plot.style import ACCENT, MUTED, axes

TITLE = "Gain of each further cluster"
CAPTION = (
    "How much nearer the texts get to their centres with each further cluster. "
    "After a steep drop, more clusters only cut topics apart."
)


def gain_bars(ax: Axes, gains: dict[int, float], chosen: int) -> None:
    colors = [ACCENT if k == chosen else MUTED for k in gains]
    axes(ax).bar([*gains], [*gains.values()], color=colors)
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.set(xlabel="number of clusters", ylabel="gain in mean cosine")
