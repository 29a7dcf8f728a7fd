"""From many rows to few weighted ones in one call."""

from collections.abc import Callable
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import counted
from steinhaus.core.backends import check_device
from steinhaus.io.outputs import CSV_ENDINGS, plan_file
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.write import write_table
from steinhaus.tasks.reduce.reduction import Reduction, reduce_rows


def reduce_table(
    table: TableSource,
    k: int = 1000,
    *,
    real: bool = False,
    per_class: str | None = None,
    device: str = "auto",
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.TableOptions],
) -> Reduction:
    """Replace a table's rows by k weighted representatives, as `steinhaus reduce` does.

    Parameters
    ----------
    table : path, database, DataFrame or ndarray
    k : int
        The number of representatives; fewer if the table has fewer distinct rows.
    real : bool
        Keep the row nearest to each mean, with all its columns, in place of the mean.
    per_class : name, optional
        Reduce each class of this column on its own, for a nearest-neighbour classifier. The
        classes share k by their sizes.
    out : path, optional
        The CSV file to write.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    device, seed, progress, columns, ignore, encode, weights, scale
        As in `cluster_table`, like the options for reading.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"size": [1.5, 2.5, 2, 9, 10], "kind": list("aaabb")})
    >>> result = reduce_table(frame, k=2, per_class="kind")
    >>> result.frame
       size kind  weight
    0   2.0    a       3
    1   9.5    b       2
    >>> result.classify(pd.DataFrame({"size": [8, 0]})).tolist()
    ['b', 'a']
    """
    shared.check_options(options, shared.TableOptions, seed)
    k = check_integer("k", k, 1)
    device = check_device(device)
    outputs = plan_file(out, "reduce", CSV_ENDINGS, [table], force, sheet=shared.part(options))
    progress("Reading")
    data = shared.read(table, options)
    progress("Preparing the columns")
    prepared = shared.prepare(data, options, truth=per_class)
    progress(f"Reducing {counted(len(prepared.rows), 'row')}")
    k = min(k, len(data) + 1)
    result = reduce_rows(prepared, k, real, per_class, int(seed), device)
    if outputs:
        with outputs.staged() as scratch:
            write_table(scratch, result.cells(), data.dialect)
    return result
