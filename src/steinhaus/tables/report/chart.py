"""Charts as SVG, for the reports. Importing Matplotlib would take longer than most fits."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.plot.colors import INK, MUTED, color
from steinhaus.tables.formatting import exact, round_steps

_FONT, _LETTER = 12, 6.8  # the size, and the usual width of a digit
_QUIET, _GRID = "#5d6775", "#eceef2"
_DOTS_AT_ONCE = 250
# XML has no control characters, and UTF-8 no surrogates.
_UNPRINTABLE = dict.fromkeys([*range(32), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF], " ")


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high`, which may descend."""

    low: float
    high: float
    title: str = ""
    ticks: Mapping[float, str] = field(default_factory=dict)
    is_log: bool = False

    def share(self, values: ArrayLike) -> np.ndarray:
        """Return how far along the axis the values lie, from 0 to 1."""
        warp: Callable[[ArrayLike], np.ndarray] = np.log if self.is_log else np.asarray
        low, high = warp([self.low, self.high])
        return np.asarray((warp(values) - low) / (high - low or 1))


def extent(values: ArrayLike, margin: float = 0.05) -> tuple[float, float]:
    """Return the range of the finite values, with a margin."""
    values = np.asarray(values, float)
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = margin * (high - low) if high > low else abs(high) / 2 or 1
    return low - room, high + room


def linear(low: float, high: float, title: str = "", is_whole: bool = False) -> Scale:
    """Return an axis with round ticks."""
    steps = round_steps(low, high, 12 if is_whole else 6, least=float(is_whole))
    is_long = any(len(exact(step)) > 9 for step in steps)
    return Scale(low, high, title, {s: f"{s:z.4g}" if is_long else exact(s) for s in steps})


def logarithmic(low: float, high: float, title: str = "") -> Scale:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    factors = (1, 2, 5) if len(powers) <= 4 else (1,)
    steps = [f * 10.0**power for power in powers[:: 1 + len(powers) // 8] for f in factors]
    return Scale(low, high, title, {step: f"{step:,g}" for step in steps}, is_log=True)


class Chart:
    """Two axes, and marks that are placed in their units. Sizes are in pixels."""

    def __init__(
        self, x: Scale, y: Scale, size: tuple[int, int] = (440, 290), footer: int = 0
    ) -> None:
        self.x, self.y = x, y
        width, self.height = size
        widest = max(map(len, y.ticks.values()), default=0)
        self.left, self.right = 10 + 20 * bool(y.title) + _LETTER * widest, width - 16
        self.top = 16
        self.bottom = self.height - footer - 8 - 20 * bool(x.title) - 16 * bool(x.ticks)
        self._root = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
        self._root.attrib |= {"viewBox": f"0 0 {width} {self.height}", "font-size": str(_FONT)}
        self._root.set("font-family", "system-ui, 'Segoe UI', Roboto, Arial, sans-serif")
        self._draw_axes()

    def svg(self) -> str:
        return ElementTree.tostring(self._root, encoding="unicode")

    def dots(self, x: ArrayLike, y: ArrayLike, labels: np.ndarray, size: float) -> None:
        """Draw points in their clusters' colours, mixed so that no cluster hides another."""
        spots = self._pixels(x, y)
        order = np.random.default_rng(0).permutation(len(spots))
        for batch in np.array_split(order, 1 + len(order) // _DOTS_AT_ONCE):
            for label in np.unique(labels[batch]).tolist():
                own = spots[batch[labels[batch] == label]].tolist()
                path = "".join(f"M{across:g} {down:g}h0" for across, down in own)
                self._stroke(path, color(label), size, stroke_linecap="round", opacity=0.7)

    def line(self, x: ArrayLike, y: ArrayLike, stroke: str = INK, width: float = 1.5) -> None:
        """Join the points. One that is NaN leaves a gap."""
        self._stroke(self._path(x, y), stroke, width, stroke_linejoin="round")

    def area(self, x: ArrayLike, y: ArrayLike, fill: str, opacity: float = 1) -> None:
        self._add("path", d=self._path(x, y), fill=fill, opacity=opacity)

    def box(self, left: float, right: float, low: float, high: float, fill: str) -> None:
        self.area([left, right, right, left], [low, low, high, high], fill)

    def circle(self, x: float, y: float, radius: float, fill: str, stroke: str = "none") -> None:
        ((cx, cy),) = self._pixels([x], [y])
        self._add("circle", cx=cx, cy=cy, r=radius, fill=fill, stroke=stroke, stroke_width=2.5)

    def badge(self, x: float, y: float, cluster: int) -> None:
        """Mark a place with a cluster's number."""
        self.circle(x, y, 10.5, "#fff", color(cluster))
        ((across, down),) = self._pixels([x], [y])
        self._text(across, down + 4, str(cluster), fill=INK, font_weight="bold")

    def vertical(self, x: float, label: str = "") -> None:
        ((across, _),) = self._pixels([x], [self.y.low])
        self._stroke(f"M{across:g} {self.top}V{self.bottom}", _QUIET, 1, stroke_dasharray="4 3")
        room = _LETTER * len(label) / 2
        self._text(np.clip(across, room, self.right + 12 - room), self.top - 5, label)

    def horizontal(self, y: float) -> None:
        self._stroke(self._path([self.x.low, self.x.high], [y, y]), INK, 1, stroke_dasharray="4 3")

    def legend(self, entries: Iterable[tuple[str, str]]) -> None:
        """Fill the footer with pairs of a colour and its meaning, two in a line."""
        for at, (fill, label) in enumerate(entries):
            across, down = 8 + at % 2 * (self.right + 8) / 2, self.bottom + 34 + 18 * (at // 2)
            self._add("rect", x=across, y=down, width=10, height=10, fill=fill)
            self._text(across + 15, down + 9, label, "start", font_size=_FONT - 1)

    def _draw_axes(self) -> None:
        for value, label in self.y.ticks.items():
            if 0 <= self.y.share(value) <= 1:
                ((_, down),) = self._pixels([self.x.low], [value])
                self._stroke(f"M{self.left:g} {down:g}H{self.right}", _GRID, 1)
                self._text(self.left - 6, down + 4, label, "end")
        for value, label in self.x.ticks.items():
            if 0 <= self.x.share(value) <= 1:
                ((across, _),) = self._pixels([value], [self.y.low])
                self._stroke(f"M{across:g} {self.bottom}v4", MUTED, 1)
                self._text(across, self.bottom + 17, label)
        self._stroke(f"M{self.left:g} {self.top}V{self.bottom}H{self.right}", MUTED, 1)
        down = self.bottom + 20 + 16 * bool(self.x.ticks)
        self._text((self.left + self.right) / 2, down, self.x.title, fill=INK)
        middle = -(self.top + self.bottom) / 2
        self._text(middle, 14, self.y.title, fill=INK, transform="rotate(-90)")

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        across = self.left + self.x.share(x) * (self.right - self.left)
        down = self.bottom + self.y.share(y) * (self.top - self.bottom)
        return np.asarray(np.c_[across, down].round(1))

    def _path(self, x: ArrayLike, y: ArrayLike) -> str:
        spots = self._pixels(x, y)
        is_known = np.isfinite(spots).all(axis=1)
        moves = np.where(np.r_[False, is_known[:-1]], "L", "M")[is_known]
        steps = zip(moves.tolist(), spots[is_known].tolist(), strict=True)
        return "".join(f"{move}{across:g} {down:g}" for move, (across, down) in steps)

    def _stroke(self, path: str, stroke: str, width: float, **style: object) -> None:
        self._add("path", d=path, fill="none", stroke=stroke, stroke_width=width, **style)

    def _text(self, x: float, y: float, text: str, anchor: str = "middle", **style: object) -> None:
        if text:
            style = {"fill": _QUIET, "text_anchor": anchor, **style}
            self._add("text", x=f"{x:g}", y=f"{y:g}", **style).text = text.translate(_UNPRINTABLE)

    def _add(self, tag: str, **attributes: object) -> ElementTree.Element:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return ElementTree.SubElement(self._root, tag, named)


def steps(edges: ArrayLike, heights: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return the outline of bars that stand side by side on 0.

    >>> [part.tolist() for part in steps([0, 1, 2], [5, 7])]
    [[0, 0, 1, 1, 2, 2], [0, 5, 5, 7, 7, 0]]
    """
    return np.repeat(edges, 2), np.r_[0, np.repeat(heights, 2), 0]
