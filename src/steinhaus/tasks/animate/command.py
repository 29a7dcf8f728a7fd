"""`steinhaus animate`."""

from pathlib import Path
from typing import Annotated

from steinhaus.base.errors import counted
from steinhaus.console import options
from steinhaus.console.options import count, default_out, out_file, value
from steinhaus.console.output import Printout, working


def animate(
    table: options.TablePath,
    k: Annotated[int, count("The number of clusters.")] = 3,
    out: Annotated[Path | None, out_file("GIF", "steps.gif")] = None,
    init: Annotated[
        str, value("HOW", "The start, such as random, k-means++ or farthest.")
    ] = "random",
    *,
    flags: options.TableFlags,
    common: options.SeededFlags,
) -> Printout:
    """Show k-means at work on a table, as a GIF.

    Each assignment and each update is a frame, with the centres and their Voronoi cells.
    """
    out = out or default_out(table, "steps.gif")
    with working("table") as progress:
        from steinhaus.tasks.animate.api import animate_table

        result = animate_table(table, k, init=init, out=out, progress=progress, **flags, **common)
    wrote = f"Wrote {counted(len(result.steps), 'frame')} to {out}"
    return Printout(result.notes, result.summary(), [], [wrote])
