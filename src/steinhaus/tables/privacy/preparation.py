"""Prepare a table so that the model, and what is said about it, keep to the rule of privacy."""

from collections.abc import Sequence
from dataclasses import replace

from steinhaus.tables import options as shared
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.notes import preparation_notes
from steinhaus.tables.prepare.outcomes import Target
from steinhaus.tables.prepare.preparation import CategoryFeature
from steinhaus.tables.prepare.rows import PreparedTable
from steinhaus.tables.privacy.rule import Privacy
from steinhaus.tables.store.table import Table


def prepare_privately(
    table: Table,
    options: shared.TableOptions,
    privacy: Privacy,
    *,
    truth: str | None = None,
    is_mixed: bool = False,
    targets: Sequence[Target] = (),
    focus: bool = False,
) -> PreparedTable:
    """Prepare a table as usual, but without the categories that a model may not store."""
    ignored = resolve_names(table, options.get("ignore") or ())
    identifiers: set[str] = set()
    while True:  # `focus` may replace one identifier by another
        given: shared.TableOptions = {**options, "ignore": sorted(ignored | identifiers)}
        prepared = shared.prepare(
            table, given, truth=truth, is_mixed=is_mixed, targets=targets, focus=focus
        )
        usual = prepared.rows.preparation
        features = [privacy.feature(feature, table) for feature in usual.features]
        empty = {f.column for f in features if isinstance(f, CategoryFeature) and not f.categories}
        if not empty:
            break
        identifiers |= empty

    preparation = replace(usual, features=features)
    choice = prepared.choice
    choice.left_out |= dict.fromkeys(identifiers, "identifier")
    rows = replace(prepared.rows, preparation=preparation)
    notes = prepared.notes
    pairs = zip(usual.features, features, strict=True)
    is_filled_anew = any(old != new and old.column in prepared.missing for old, new in pairs)
    if identifiers or is_filled_anew or preparation.names != usual.names:
        applied = preparation.apply(table)
        rows = replace(rows, matrix=applied.matrix)
        notes = table.notes + preparation_notes(choice, preparation, applied)
    return replace(prepared, rows=rows, notes=notes + privacy.warnings(table, choice.encoded))
