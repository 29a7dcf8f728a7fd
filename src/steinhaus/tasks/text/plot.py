"""What each further cluster of texts gains."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from steinhaus.plot.style import ACCENT, MUTED, axes


def gain_bars(ax: Axes, gains: dict[int, float], chosen: int) -> None:
    axes(ax).bar(
        [*gains], [*gains.values()], color=[ACCENT if k == chosen else MUTED for k in gains]
    )
    ax.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    ax.set(xlabel="number of clusters", ylabel="gain in mean cosine")
