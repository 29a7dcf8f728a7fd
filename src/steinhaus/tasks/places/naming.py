"""Names for hot spots from a column of places, such as `city`."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from steinhaus.tables.explain.profiles import ClusterRows
from steinhaus.tables.explain.words import PLACES, ColumnName
from steinhaus.tables.formatting import shortened
from steinhaus.tables.prepare.categories import blank_categories, categories_of
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Column, Table
from steinhaus.tasks.places import globe

_MAX_PLACES = 2_000
_MOST, _SOME = 0.6, 0.15  # the share of a spot's rows that names it, and that places it nearby
_COMPASS = [
    "east",
    "north-east",
    "north",
    "north-west",
    "west",
    "south-west",
    "south",
    "south-east",
]
_CENTRAL = 0.35  # of the distance to the farthest spot of the same name


def place_names(
    table: Table,
    candidates: Sequence[str],
    groups: ClusterRows,
    centers: np.ndarray,
    positions: list[str],
    privacy: Privacy,
) -> tuple[list[str], str | None]:
    """Return the names, and the column that they come from. Without one they are the positions."""
    best: tuple[float, list[str], str | None] = 0, [""] * groups.k, None
    columns = [(name, ColumnName.of(name, True)) for name in candidates]
    kinds = {name: words for name, words in columns if words.is_place}
    # The finest kind comes first, and wins a tie.
    for name in sorted(
        kinds, key=lambda name: PLACES.index(kinds[name].without({"name"}).keys[-1])
    ):
        names, shares = _by_column(table[name], kinds[name], groups, privacy)
        repeats = Counter(names)
        # A good column covers each spot's rows, and tells the spots apart.
        score = sum(share / repeats[each] ** 0.5 for each, share in zip(names, shares, strict=True))
        best = (score, names, name) if score > best[0] else best
    names = _told_apart(best[1], centers)
    repeats = Counter(names)
    pairs = zip(names, positions, strict=True)
    return [n if n and repeats[n] == 1 else f"{n}, {at}" if n else at for n, at in pairs], best[2]


def _by_column(
    column: Column, kind: ColumnName, groups: ClusterRows, privacy: Privacy
) -> tuple[list[str], list[float]]:
    """Return each spot's name, or "", with the share of its rows that the name covers."""
    nameless = [""] * groups.k, [0.0] * groups.k
    if column.kind not in ("text", "number") or not categories_of(column)[1]:
        return nameless
    is_shown = column.name in privacy.shown
    labels = (
        categories_of(column)[1][:_MAX_PLACES] if is_shown else privacy.values(column, _MAX_PLACES)
    )
    blanks = blank_categories(column)
    if not (
        labels := [each for each in labels if each not in blanks and each.lower() != "unknown"]
    ):
        return nameless
    places = CategoryFeature(column.name, labels, blanks=blanks).read(column)
    shares = np.nan_to_num(groups.shares(places, len(labels)))[:-1]

    def name(own: np.ndarray) -> tuple[str, float]:
        top = np.argsort(-own, kind="stable")[:2]
        top = top[:1] if own[top[0]] >= _MOST or own[top].sum() < _MOST else top
        text = " and ".join(_spelled(labels[at], kind) for at in top)
        share = float(own[top].sum())
        if share < _SOME:
            return "", 0
        return (text, share / len(top) ** 0.5) if share >= _MOST else (f"around {text}", share)

    names, covered = zip(*map(name, shares), strict=True)
    return list(names), list(covered)


def _spelled(place: str, kind: ColumnName) -> str:
    """
    >>> [_spelled(place, ColumnName(("ward",))) for place in ("ELK GROVE", "NYC", "3C", "Ward 5")]
    ['Elk Grove', 'NYC', 'ward 3C', 'Ward 5']
    """
    place = shortened(place.title() if place.isupper() and len(place) > 3 else place, 30)
    word = kind.without({"name"}).keys[-1]
    return f"{word} {place}" if re.fullmatch(r"\w?-?\d+\w?", place) else place


def _told_apart(names: list[str], centers: np.ndarray) -> list[str]:
    """Add to the spots that share a name where each lies among them."""
    names = list(names)
    for name in [name for name, count in Counter(names).items() if name and count > 1]:
        spots = [at for at, each in enumerate(names) if each == name]
        north, east = globe.in_degrees(centers[spots])
        east = ((east - east[0] + 180) % 360 - 180) * np.cos(np.radians(north.mean()))
        offsets = east - east.mean() + 1j * (north - north.mean())
        for at, offset in zip(spots, offsets, strict=True):
            is_central = abs(offset) <= _CENTRAL * np.abs(offsets).max()
            side = "centre" if is_central else _COMPASS[round(np.angle(offset) * 4 / np.pi) % 8]
            names[at] = f"{name}, {side}"
    return names
