"""`steinhaus compare`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.options import default_out, out_folder, value
from steinhaus.console.output import Printout, table_lines, working, wrote_report


def compare(
    table: options.TablePath,
    k: options.ClusterCount = "auto",
    out: Annotated[Path | None, out_folder("comparison")] = None,
    methods: Annotated[
        list[str] | None,
        value(
            "A,B",
            f"all, or some of {options.METHOD_NAMES}.  "
            "[default: kmeans, kmedoids, gmm and the last three]",
        ),
    ] = None,
    truth: Annotated[str | None, value("COLUMN", "Known classes to score against.")] = None,
    *,
    flags: options.TableFlags,
    common: options.SeededFlags,
) -> Printout:
    """Run several methods on a table, side by side.

    Writes report.html (pictures, scores, times and agreement) and compared.csv (the rows, plus
    their cluster by each method).
    """
    out = out or default_out(table, "comparison")
    with working("table", "mixture") as progress:
        from steinhaus.tasks.compare.api import OUTPUTS, USUAL_METHODS, compare_table
        from steinhaus.tasks.compare.report import score_table

        chosen = methods or USUAL_METHODS
        result = compare_table(
            table, k, methods=chosen, truth=truth, out=out, progress=progress, **flags, **common
        )
    lines = table_lines(*score_table(result), text_column=0)
    return Printout(result.notes, result.summary(), lines, [wrote_report(OUTPUTS, out)])
