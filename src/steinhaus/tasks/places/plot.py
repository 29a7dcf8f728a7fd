"""Hot spots on a map of latitudes and longitudes."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from steinhaus.plot.style import axes, cluster_colors
from steinhaus.tables.formatting import shortened
from steinhaus.tables.report.maps import mark_numbers
from steinhaus.tasks.places import globe
from steinhaus.tasks.places.clustering import PlaceClusters
from steinhaus.tasks.places.mixes import Mix

_MAX_POINTS = 20_000
_MAX_CIRCLES = 200
_MAX_BADGES = 40
_MIX_COLORS = colormaps["Set2"](range(7))
_REST_COLOR = "#e6e6e6"


def hot_spots(ax: Axes, result: PlaceClusters) -> None:
    """Draw the places by cluster, and each cluster's circle."""
    sample = result.rows.sample(_MAX_POINTS, 0, result.labels)
    north, east = globe.in_degrees(sample.matrix)
    edge = _western_edge(east)
    east = (east - edge) % 360 + edge
    size = float(np.clip(25_000 / len(sample), 2, 20))
    colors = cluster_colors(result.labels[sample.places])
    axes(ax).scatter(east, north, size, colors, linewidths=0, alpha=0.6, rasterized=True)
    spots = result.centers[["longitude", "latitude"]].to_numpy(copy=True)
    spots[:, 0] = (spots[:, 0] - edge) % 360 + edge
    for at, radius in enumerate(result.centers["radius_km"][:_MAX_CIRCLES]):
        latitudes, longitudes = globe.in_degrees(globe.circle(result.model.centers[at], radius))
        turns = (longitudes - spots[at, 0] + 180) % 360 - 180
        turns[1:][np.abs(np.diff(turns)) > 180] = np.nan  # a circle around a pole
        ax.plot(spots[at, 0] + turns, latitudes, color=cluster_colors([at])[0], linewidth=1)
    if len(spots) <= _MAX_BADGES:
        mark_numbers(ax, spots, np.arange(len(spots)))
    middle = np.radians((north.min() + north.max()) / 2)
    ax.set_aspect(1 / max(np.cos(middle), 0.2), adjustable="datalim")
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _tick((x + 180) % 360 - 180, "EW")))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: _tick(y, "NS") * bool(abs(y) <= 90)))
    ax.grid(linewidth=0.4, alpha=0.5)


def _western_edge(longitudes: np.ndarray) -> float:
    """Return the middle of the widest empty range of longitudes, where the map is cut."""
    ranked = np.sort(longitudes)
    gaps = np.diff(ranked, append=ranked[0] + 360)
    return float(ranked[gaps.argmax()] + gaps.max() / 2 - 360)


def _tick(degrees: float, sides: str) -> str:
    size = round(abs(degrees), 6)
    return f"{size:.9g}°{sides[int(degrees < 0)] * (size not in (0, 180))}"


def mix_bars(ax: Axes, mix: Mix, clusters: list[int]) -> None:
    """Draw a bar for each of these clusters and for all rows, split by category."""
    shares = mix.shares[[*clusters, -1], : len(_MIX_COLORS)]
    heights = np.arange(len(clusters) + 1)
    starts = np.cumsum(shares, axis=1) - shares
    keys = []
    axes(ax).barh(heights, 1, color=_REST_COLOR)
    for at, (category, color) in enumerate(zip(mix.categories, _MIX_COLORS, strict=False)):
        ax.barh(heights, shares[:, at], left=starts[:, at], color=color)
        keys.append(Patch(color=color, label=" " + shortened(category, 32)))
    if shares[-1].sum() < 1 - 1e-9:
        keys.append(Patch(color=_REST_COLOR, label=" others"))
    ax.set_yticks(heights, [*map(str, clusters), "all"])
    ax.set(xlim=(0, 1), ylim=(len(heights) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False, fontsize=8)
