"""The report of `steinhaus compare`."""

import math

import numpy as np

from steinhaus.base.errors import counted
from steinhaus.tables.formatting import percent
from steinhaus.tables.privacy.rule import public_notes
from steinhaus.tables.report.maps import cluster_map
from steinhaus.tables.report.page import ReportFigure, picture, render, source_name
from steinhaus.tasks.compare.comparison import MethodComparison


def comparison_report(result: MethodComparison, is_page: bool) -> str:
    def drawn(title: str, caption: str, labels: np.ndarray) -> ReportFigure:
        return picture(title, caption, cluster_map(result.view, labels, (340, 290), badges=False))

    pictures = []
    if result.classes is not None:
        pictures.append(drawn("Known classes", f"From {result.truth}.", result.classes))
    for name, scores in result.scores.iterrows():
        facts = [counted(int(scores["clusters"]), "cluster")]
        facts += [f"{percent(scores['noise'])} noise"] * bool(scores["noise"])
        facts += [f"match {scores['adjusted_rand']:z.2f}"] if result.truth else []
        pictures.append(drawn(name, " · ".join(facts), result.labels[name].to_numpy()))
    header, rows = score_table(result)
    source = source_name(result.prepared.table)
    values = {"result": result, "header": header, "rows": rows, "pictures": pictures}
    notes = public_notes(result.notes, result.prepared.table)
    return render("compare/report.html", is_page, source=source, notes=notes, **values)


def score_table(result: MethodComparison) -> tuple[list[str], list[list[str]]]:
    """Return the header and one row of text for each method."""

    def text(column: str, value: float) -> str:
        if column == "noise":
            return percent(value)
        digits = {"clusters": 0, "seconds": 3}.get(column, 2)
        return "" if math.isnan(value) else f"{value:z.{digits}f}"

    titles = {"adjusted_rand": "adjusted Rand", "mutual_information": "mutual information"}
    rows = [
        [name, *(text(*score) for score in scores.items())]
        for name, scores in result.scores.iterrows()
    ]
    return ["method", *(titles.get(column, column) for column in result.scores)], rows
