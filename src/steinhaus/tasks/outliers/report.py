"""The report of `steinhaus outliers`."""

from typing import TYPE_CHECKING

from steinhaus.tables.formatting import shortened
from steinhaus.tables.privacy.rule import public_notes
from steinhaus.tables.read.stored_types import printed
from steinhaus.tables.report.page import picture, render, source_name
from steinhaus.tasks.outliers.plot import score_histogram

if TYPE_CHECKING:
    from steinhaus.tasks.outliers.result import TableOutliers

_SHOWN_ROWS = 25
_SHOWN_CAUSES = 10
_SHOWN_GROUPS = 12


def outliers_report(result: "TableOutliers", is_page: bool = True) -> str:
    worst = result.varied(_SHOWN_ROWS)
    shown = [result.table[name] for name in result.privacy.shown]
    groups = sorted(result.peer_groups, key=lambda group: -group.outliers)
    return render(
        "outliers/report.html",
        is_page,
        source=source_name(result.table),
        training=source_name(result.training) if result.training.path else "another table",
        result=result,
        count=int(result.outliers.sum()),
        worst=list(zip(worst, result.public_reasons(worst), strict=True)),
        shown_cells=lambda at: [shortened(printed(each.cells[at].as_py()), 60) for each in shown],
        notes=public_notes(result.notes, result.training),
        causes=list(result.causes.items())[:_SHOWN_CAUSES],
        groups=groups[:_SHOWN_GROUPS],
        histogram=picture(
            "Scores",
            "The dashed line is the threshold. Rows just past it may well be false alarms.",
            score_histogram(result.scores, result.threshold),
        ),
    )
