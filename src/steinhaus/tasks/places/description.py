"""What is to be said of the hot spots, beside where they lie."""

from collections.abc import Sequence
from dataclasses import dataclass

from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.outcomes import Target
from steinhaus.tables.privacy.rule import Privacy, find_privacy
from steinhaus.tables.report.presentation import Presentation
from steinhaus.tables.store.table import Table


@dataclass(frozen=True)
class Description:
    mixed: list[str]  # the columns whose mix may be given
    are_given: bool  # whether the user named those
    namers: list[str]  # the columns that may name the spots
    privacy: Privacy
    targets: Sequence[Target]
    presentation: Presentation


def read_description(
    table: Table,
    coordinates: Sequence[str],
    targets: Sequence[Target],
    presentation: Presentation,
    show: str | Sequence[str] | None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
) -> Description:
    taken = {*resolve_names(table, coordinates), *resolve_names(table, ignore or ())}
    taken |= {target.column for target in targets}
    own = [name for name in table.names if name not in taken and not table.is_result(name)]
    given = resolve_names(table, columns or ()) - taken
    mixed = [name for name in table.names if name in given] if columns else own
    privacy = find_privacy(table, show, columns)
    return Description(mixed, bool(columns), own, privacy, targets, presentation)
