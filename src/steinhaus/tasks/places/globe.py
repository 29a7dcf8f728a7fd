"""Latitudes and longitudes as points in space, where the date line is nothing special."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.tables.prepare.codes import TELLING
from steinhaus.tables.read.columns import as_angles
from steinhaus.tables.read.missing import stored_forms
from steinhaus.tables.store.table import Table, has_only

EARTH_KM = 6371.0088  # the mean radius


def in_space(latitudes: np.ndarray, longitudes: np.ndarray) -> np.ndarray:
    """Return x, y and z in kilometres from the Earth's centre."""
    north, east = np.radians(latitudes), np.radians(np.where(longitudes == -180, 180, longitudes))
    radius = np.cos(north)
    return EARTH_KM * np.c_[radius * np.cos(east), radius * np.sin(east), np.sin(north)]


def in_degrees(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = points.T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))


def kilometres(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return great-circle distances by row. Unlike a cosine, this is exact for near points."""
    (x, y, z), (u, v, w) = np.moveaxis(points, -1, 0), np.moveaxis(others, -1, 0)
    across = np.sqrt((y * w - z * v) ** 2 + (z * u - x * w) ** 2 + (x * v - y * u) ** 2)
    return np.asarray(EARTH_KM * np.arctan2(across, x * u + y * v + z * w))


def circle(center: np.ndarray, radius_km: float) -> np.ndarray:
    up = center / np.linalg.norm(center)
    first = np.cross(up, np.eye(3)[np.abs(up).argmin()])
    first /= np.linalg.norm(first)
    turns = np.linspace(0, 2 * np.pi, 91)[:, None]
    angle = radius_km / EARTH_KM
    ring = np.cos(turns) * first + np.sin(turns) * np.cross(up, first)
    return np.asarray(np.cos(angle) * up + np.sin(angle) * ring)


def area_km2(radius_km: float) -> float:
    return float(4 * np.pi * (EARTH_KM * np.sin(radius_km / EARTH_KM / 2)) ** 2)


def position_text(latitude: float, longitude: float, decimals: int = 3) -> str:
    """
    >>> position_text(-33.8688, 151.2093)
    '33.869°S 151.209°E'
    """
    north, east = "NS"[int(latitude < 0)], "EW"[int(longitude < 0)]
    return f"{abs(latitude):.{decimals}f}°{north} {abs(longitude):.{decimals}f}°{east}"


def _degrees(table: Table, name: str) -> np.ndarray:
    """Return a coordinate, with a hemisphere letter as its sign, and NaN for a code like -999."""
    column = table[name]
    is_text = pa.types.is_string(column.cells.type) and not column.is_worded
    if is_text and not has_only(column.cells, b"-+.,0123456789"):
        # Any word may name a hemisphere, so none is dropped as a unit.
        is_angle = pc.match_substring_regex(column.cells, r"\d\W*\pL[\pL.\s]*$|^\s*\pL+ ?\d")
        if pc.any(is_angle).as_py():
            column = as_angles(column, table.row_numbers)
    values = column.numbers()
    if not (is_code := np.abs(values) > 360).any():
        return values
    is_code &= np.isin(values, stored_forms(TELLING))
    return np.where(is_code, np.nan, values) if is_code.mean() < 0.5 else values


def read_places(table: Table, latitude: str, longitude: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the points of the rows that have both coordinates, and those rows' positions."""
    north, east = _degrees(table, latitude), _degrees(table, longitude)
    for name, values, is_bad, span in [
        (latitude, north, np.abs(north) > 90, "latitude lies from -90 to 90"),
        (longitude, east, (east < -180) | (east > 360), "longitude lies from -180 to 360"),
    ]:
        if (is_bad := is_bad & ~table.subtotals).any():
            row = int(is_bad.argmax())
            raise InputError(
                f"row {table.row_numbers[row]} of {quoted(name)} has {values[row]:g}, but a {span} "
                f"degrees; give the latitude first, or name a placeholder with {option('missing')}"
            )
    rows = np.flatnonzero(~np.isnan(north) & ~np.isnan(east) & ~table.subtotals)
    return in_space(north[rows], east[rows]), rows
