"""The preparation's decisions in words, each with the option that overrules it."""

from collections.abc import Mapping

from steinhaus.base.errors import counted, option
from steinhaus.tables.formatting import listed
from steinhaus.tables.prepare.categories import MAX_CATEGORIES
from steinhaus.tables.prepare.column_choice import ColumnChoice
from steinhaus.tables.prepare.preparation import CategoryFeature, Preparation, Prepared
from steinhaus.tables.store import spans

# By reason, the note's words and the options that overrule it.
_LEFT_OUT = {
    "identifier": ("Left out as identifiers", ["columns"]),
    "running number": ("Left out as running numbers", ["columns"]),
    "code": ("Left out as codes for categories", ["encode", "columns"]),
    "text": ("Left out as text", ["encode"]),
    "date": ("Left out as dates", ["encode"]),
    "constant": ("Left out as constant", []),
    "empty": ("Left out as empty", []),
    "earlier result": ("Left out as an earlier result", ["columns"]),
    "survey details": ("Left out as the survey tool's own records", ["columns"]),
    "unrelated": ("Left out as adding little about the target", ["focus"]),
    "weights": ("Rows are weighted by", []),
}
_SCALED = {
    "auto": "Standardised the numbers",
    "standard": "Standardised the numbers",
    "robust": "Scaled the numbers by median and quartiles",
    "minmax": "Scaled the numbers to run from 0 to 1",
    "none": "Left the numbers unscaled",
}


def preparation_notes(
    choice: ColumnChoice, preparation: Preparation, prepared: Prepared
) -> list[str]:
    notes = [f"Using {counted(len(choice.used), 'column')}: {listed(choice.used)}."]
    for reason, (words, keywords) in _LEFT_OUT.items():
        if names := [name for name, why in choice.left_out.items() if why == reason]:
            hint = f" ({', '.join(map(option, keywords))})" if keywords else ""
            notes.append(f"{words}{hint}: {listed(names)}.")

    logged, encoded = [], []
    for feature in preparation.features:
        if isinstance(feature, CategoryFeature):
            count = len(feature.categories)
            capped = " most frequent" if count == MAX_CATEGORIES else ""
            encoded.append(f"{feature.column} ({count}{capped})")
        elif feature.log_unit is not None:
            logged.append(feature.column)
    notes += _order_notes(preparation)
    if encoded:
        notes.append(f"Encoded as categories: {listed(encoded)}.")
    if repeated := [
        f"{f.column}: {f.repeated[0]}"
        for f in preparation.features
        if isinstance(f, CategoryFeature) and f.repeated
    ]:
        notes.append(f"Not counted again, as they repeat another column: {listed(repeated)}.")
    if len(encoded) < len(preparation.features):
        after = f", after a logarithm of the heavy-tailed {listed(logged)}" if logged else ""
        notes.append(f"{_SCALED[preparation.scale]}{after} ({option('scale')}).")
    return notes + choice.notes + missing_value_notes(preparation, prepared)


def _order_notes(preparation: Preparation) -> list[str]:
    scales: dict[str, list[str]] = {}
    for feature in preparation.numeric:
        if feature.answers:
            points = (f"{point:g} = {answer}" for answer, point in feature.answers.items())
            scales.setdefault(listed(points, 300), []).append(feature.column)
    return [
        f"Ordered answers count as numbers ({option('order')}) in {listed(names)}: {points}."
        for points, names in scales.items()
    ]


def weight_notes(column_weights: Mapping[str, float]) -> list[str]:
    weights = listed(f"{name} ({weight:g})" for name, weight in column_weights.items())
    return [f"Weighted the columns ({option('column_weight')}): {weights}."] if weights else []


def missing_value_notes(preparation: Preparation, prepared: Prepared) -> list[str]:
    notes = []
    if spans.budget_of(prepared.matrix):
        notes.append(f"The large table was streamed through a scratch file ({option('memory')}).")
    encoded = {f.column for f in preparation.features if isinstance(f, CategoryFeature)}
    filled = {name: count for name, count in prepared.missing.items() if name not in encoded}
    if filled:
        how = "from the row's other numbers" if preparation.factors else "with the column's median"
        notes.append(
            f"Filled {counted(sum(filled.values()), 'missing cell')} {how}: "
            f"{listed(f'{name} ({count:,})' for name, count in filled.items())}."
        )
    if unusable := spans.count(lambda usable: ~usable, prepared.usable):
        notes.append(f"No usable value, and so no cluster, for {counted(unusable, 'row')}.")
    return notes
