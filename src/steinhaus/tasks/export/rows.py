"""A table's cells as the row that the estimator takes: its preparation in SQL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steinhaus.tables.prepare.distribution import MAX_VALUE
from steinhaus.tables.prepare.preparation import (
    CategoryFeature,
    DateFeature,
    Feature,
    NumericFeature,
    Preparation,
)
from steinhaus.tasks.export.cells import CellReader
from steinhaus.tasks.export.dates import read_days
from steinhaus.tasks.export.engines import chained
from steinhaus.tasks.export.filling import filled
from steinhaus.tasks.places.globe import EARTH_KM

_MOST_NAMED = 1_000  # further columns of categories are written out, to stay in a step's limit


@dataclass(frozen=True)
class Row:
    """A prepared row, as formulas.

    Attributes
    ----------
    matrix
        As `Preparation.apply` has it.
    mixed
        As `Preparation.mixed` has it, with the index of each category.
    usable
        1 if the row gets a label, or else 0.
    """

    matrix: list[str]
    mixed: list[str]
    usable: str


def table_row(
    reader: CellReader, cells: Sequence[str], preparation: Preparation, if_missing: str
) -> Row:
    """Prepare a row. `if_missing` is "fill", "omit" (the cell stays NULL) or "refuse"."""
    steps, engine, features = reader.steps, reader.engine, preparation.features
    values = [_read(reader, cell, feature) for cell, feature in zip(cells, features, strict=True)]
    numeric = {at: each for at, each in enumerate(features) if isinstance(each, NumericFeature)}
    # Taking one step for all columns keeps the steps no wider than the table.
    read = ["".join(values)]
    is_bad = chained("OR", ["1 = 0", *(f"ABS({values[at]}) > {MAX_VALUE}" for at in numeric)])
    readable = steps.let("readable", f"CASE WHEN {is_bad} THEN 0 ELSE 1 END", read)
    for at in numeric:
        values[at] = steps.let("scaled", _scaled(reader, values[at], numeric[at]), read)
    present = [f"{value} IS NOT NULL" for value in values]
    has_enough = chained("AND" if if_missing == "refuse" else "OR", present)
    usable = steps.let("usable", f"CASE WHEN {has_enough} THEN {readable} ELSE 0 END")

    if if_missing == "fill" and preparation.factors:
        estimates = filled(steps, [values[at] for at in numeric], np.array(preparation.factors))
        for at, estimate in zip(numeric, estimates, strict=True):
            values[at] = estimate
    elif if_missing != "omit":
        for at in numeric:
            median = engine.constant(numeric[at].prepared(np.array([np.nan]))[0])
            values[at] = steps.let("x", f"COALESCE({values[at]}, {median})")

    matrix, mixed = [], []
    ready = ["".join(values)]
    for value, feature in zip(values, features, strict=True):
        if isinstance(feature, NumericFeature):
            matrix.append(value)
            mixed.append(value)
            continue
        mixed.append(f"COALESCE({value}, {len(feature.categories)})")
        otherwise = f"WHEN {value} >= 0 THEN 0" if if_missing == "omit" else "ELSE 0"
        for at, height in enumerate(feature.heights):
            is_it = engine.double(f"CASE WHEN {value} = {at} THEN 1 {otherwise} END")
            column = f"({is_it} * {engine.constant(height)})"
            is_named = len(matrix) + len(features) < _MOST_NAMED
            matrix.append(steps.let("x", column, ready) if is_named else column)
    return Row(matrix, mixed, usable)


def place_row(reader: CellReader, latitude: str, longitude: str) -> Row:
    """Return the point in space, as `globe.in_space` has it."""
    steps = reader.steps
    north, east = reader.number(latitude), reader.number(longitude)
    is_placed = f"ABS({north}) <= 90 AND {east} BETWEEN -180 AND 360"
    usable = steps.let("usable", f"CASE WHEN {is_placed} THEN 1 ELSE 0 END")
    radians = steps.engine.constant(math.pi / 180)
    north, east = (
        steps.let("angle", f"CASE WHEN {is_placed} THEN {degrees} * {radians} ELSE 0 END")
        for degrees in (north, f"CASE WHEN {east} = -180 THEN 180 ELSE {east} END")
    )
    parts = [f"COS({north}) * COS({east})", f"COS({north}) * SIN({east})", f"SIN({north})"]
    point = [steps.let("x", f"{part} * {steps.engine.constant(EARTH_KM)}") for part in parts]
    return Row(point, point, usable)


def _read(reader: CellReader, cell: str, feature: Feature) -> str:
    if isinstance(feature, CategoryFeature):
        return reader.category(cell, feature)
    if isinstance(feature, DateFeature):
        return read_days(reader, cell, feature.pattern)
    if feature.answers:
        return reader.answer(cell, feature.answers)
    return reader.number(cell, feature.unit, feature.spellings)


def _scaled(reader: CellReader, number: str, feature: NumericFeature) -> str:
    constant = reader.engine.constant
    value, is_value = number, f"ABS({number}) <= {MAX_VALUE}"
    if feature.codes:
        is_value += f" AND {number} NOT IN {reader.codes(feature.codes)}"
    if feature.log_unit is not None:
        template = "SIGN({0}) * LN(1 + ABS({0}) / {1})"
        value = reader.engine.call(template, number, constant(feature.log_unit))
    scaled = f"({value} - {constant(feature.offset)}) / {constant(feature.spread)}"
    return f"CASE WHEN {is_value} THEN {scaled} END"
