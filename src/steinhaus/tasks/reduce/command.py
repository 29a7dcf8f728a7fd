"""`steinhaus reduce`."""

from pathlib import Path
from typing import Annotated

from steinhaus.base.errors import counted
from steinhaus.console import options
from steinhaus.console.options import count, default_out, flag, out_file, value
from steinhaus.console.output import Printout, working


def reduce(
    table: options.TablePath,
    k: Annotated[int, count("The number of rows to keep.")] = 1000,
    out: Annotated[Path | None, out_file("CSV or .xlsx file", "reduced.csv")] = None,
    real: Annotated[
        bool, flag("--real", "Keep real rows, with all their columns, not means.")
    ] = False,
    per_class: Annotated[
        str | None, value("COLUMN", "Make prototypes of each class, for a classifier.")
    ] = None,
    *,
    flags: options.TableFlags,
    device: options.Device = "auto",
    common: options.SeededFlags,
) -> Printout:
    """Replace many rows by few weighted ones, and report the error.

    The column weight says how many rows each stands for; give it to cluster as --weights.
    """
    out = out or default_out(table, "reduced.csv")
    with working("means") as progress:
        from steinhaus.tasks.reduce.api import reduce_table

        result = reduce_table(
            table,
            k,
            real=real,
            per_class=per_class,
            device=device,
            out=out,
            progress=progress,
            **flags,
            **common,
        )
    sizes = f"{counted(len(result.labels), 'row')} to {result.k:,}"
    lines = [f"Reduced {sizes}. The error is {100 * result.lost:.3g}% of the variance."]
    if result.accuracy is not None:
        share = f"{result.accuracy:.1%} of these rows"
        lines.append(f"The nearest prototype has the right class for {share}.")
    wrote = f"Wrote {out}; cluster it with --weights {result.weight_column}"
    return Printout(result.notes, result.summary(), lines, [wrote])
