"""Prepare a table so that the model, and what is said about it, keep to the rule of privacy."""

from collections.abc import Sequence
from dataclasses import replace

from steinhaus.tables import options as shared
from steinhaus.tables.prepare.outcomes import Target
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
    """Prepare a table, and warn of the identifiers that take part because the user asked."""
    prepared = shared.prepare(
        table, options, truth=truth, is_mixed=is_mixed, targets=targets, focus=focus
    )
    return replace(
        prepared, notes=prepared.notes + privacy.warnings(table, prepared.choice.encoded)
    )
