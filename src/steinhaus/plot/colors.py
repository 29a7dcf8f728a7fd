"""The colours of all figures and reports."""

import colorsys

INK, MUTED, ACCENT = "#222222", "#999999", "#d62728"
# Matplotlib's usual colours without their grey, which marks outliers.
_FIRST = "#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf"


def color(cluster: int) -> str:
    """Return a cluster's colour, the same in every figure. Negative labels are grey.

    >>> color(0), color(-1), color(9)
    ('#1f77b4', '#999999', '#5387a6')
    """
    if cluster < 0:
        return MUTED
    if cluster < len(first := _FIRST.split()):
        return first[cluster]
    # Steps of the golden ratio keep any number of hues apart.
    shade = cluster * 0.618034 % 1, 0.5 + 0.2 * (cluster % 3), 0.9 - 0.25 * (cluster % 2)
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(*shade)).hex()
