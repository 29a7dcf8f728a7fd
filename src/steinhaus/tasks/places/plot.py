"""Hot spots on a map of latitudes and longitudes."""

import numpy as np

from steinhaus.plot.colors import color
from steinhaus.tables.formatting import round_steps, shortened
from steinhaus.tables.report.chart import Chart, Scale, extent
from steinhaus.tables.report.maps import dot_size
from steinhaus.tasks.places import globe
from steinhaus.tasks.places.clustering import PlaceClusters
from steinhaus.tasks.places.mixes import Mix

_MAX_POINTS = 20_000
_MAX_CIRCLES = 200
_MAX_BADGES = 40
_MAP_SIZE = 620, 500
# Brewer's Set2, which no cluster has.
_MIX_COLORS = "#66c2a5", "#fc8d62", "#8da0cb", "#e78ac3", "#a6d854", "#ffd92f", "#e5c494"
_REST_COLOR = "#e6e6e6"


def hot_spots(result: PlaceClusters) -> Chart:
    """Draw the places by cluster, and each cluster's circle."""
    sample = result.rows.sample(_MAX_POINTS, 0, result.labels)
    north, east = globe.in_degrees(sample.matrix)
    edge = _western_edge(east)
    east = (east - edge) % 360 + edge
    spots = result.centers[["longitude", "latitude"]].to_numpy(copy=True)
    spots[:, 0] = (spots[:, 0] - edge) % 360 + edge
    circles = []
    middles = globe.in_space(spots[:, 1], spots[:, 0])
    for at, radius in enumerate(result.centers["radius_km"].iloc[:_MAX_CIRCLES]):
        latitudes, longitudes = globe.in_degrees(globe.circle(middles[at], radius))
        turns = (longitudes - spots[at, 0] + 180) % 360 - 180
        turns[1:][np.abs(np.diff(turns)) > 180] = np.nan  # a circle around a pole
        circles.append((spots[at, 0] + turns, latitudes))
    chart = _empty_map(*np.hstack([(east, north), *circles]))
    chart.dots(east, north, result.labels[sample.places], dot_size(len(sample), _MAP_SIZE))
    for number, circle in zip(result.numbers, circles, strict=False):
        chart.line(*circle, color(number), 1.2)
    if len(spots) <= _MAX_BADGES:
        for number, (x, y) in zip(result.numbers, spots, strict=True):
            chart.badge(x, y, number)
    return chart


def _empty_map(east: np.ndarray, north: np.ndarray) -> Chart:
    """Return axes around these places, on which a kilometre is as long in both directions."""
    middles = np.array([extent(east), extent(north)]).mean(axis=1)
    widths = np.array([np.nanmax(east) - np.nanmin(east), np.ptp(north)])
    shrink = np.array([max(np.cos(np.radians(middles[1])), 0.2), 1])
    chart = Chart(Scale(0, 1), Scale(0, 1), _MAP_SIZE)
    for _ in range(2):  # the ticks' labels change the room that is left
        room = np.array([chart.right - chart.left, chart.bottom - chart.top]) / shrink
        half = 0.55 * room * max((widths / room).max(), 1e-6)
        (west, south), (far_east, far_north) = middles - half, middles + half
        across = {x: _tick((x + 180) % 360 - 180, "EW") for x in round_steps(west, far_east)}
        up = {y: _tick(y, "NS") for y in round_steps(south, far_north) if abs(y) <= 90}
        chart = Chart(Scale(west, far_east, "", across), Scale(south, far_north, "", up), _MAP_SIZE)
    return chart


def _western_edge(longitudes: np.ndarray) -> float:
    """Return the middle of the widest empty range of longitudes, where the map is cut."""
    ranked = np.sort(longitudes)
    gaps = np.diff(ranked, append=ranked[0] + 360)
    return float(ranked[gaps.argmax()] + gaps.max() / 2 - 360)


def _tick(degrees: float, sides: str) -> str:
    size = round(abs(degrees), 6)
    return f"{size:.9g}°{sides[int(degrees < 0)] * (size not in (0, 180))}"


def mix_bars(mix: Mix, clusters: list[int]) -> Chart:
    """Draw a bar for each of these clusters and for all rows, split by category."""
    shares = mix.shares[[*clusters, -1], : len(_MIX_COLORS)]
    keys = list(zip(_MIX_COLORS, (shortened(each, 36) for each in mix.categories), strict=False))
    keys += [(_REST_COLOR, "others")] * bool(shares[-1].sum() < 1 - 1e-9)
    x = Scale(0, 1, "", {share: f"{share:.0%}" for share in round_steps(0, 1)})
    y = Scale(len(shares) - 0.5, -0.5, "", dict(enumerate([*map(str, clusters), "all"])))
    footer = 14 + 9 * (len(keys) + 1)
    chart = Chart(x, y, (620, 40 + 24 * len(shares) + footer), footer)
    for row, own in enumerate(shares):
        chart.box(0, 1, row - 0.4, row + 0.4, _REST_COLOR)
        for end, share, fill in zip(own.cumsum(), own, _MIX_COLORS, strict=False):
            chart.box(end - share, end, row - 0.4, row + 0.4, fill)
    chart.legend(keys)
    return chart
