"""From many rows to few weighted ones in one call."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, counted
from steinhaus.base.public import public
from steinhaus.core.backends import check_device
from steinhaus.core.nearest import nearest_of
from steinhaus.io.outputs import check_csv_name, check_output_file, staged_file
from steinhaus.tables import options as shared
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.write import write_csv
from steinhaus.tasks.reduce.reduction import Reduced, reduce_rows


@public
@dataclass(frozen=True, repr=False, eq=False)
class Reduction(Reduced):
    """Weighted rows that stand for a table.

    Attributes
    ----------
    k : int
    frame : DataFrame
        The representatives in the table's units, with their weights in `weight_column`.
    points, weights : ndarray
        The representatives as prepared, and how many rows or how much weight each stands for.
    labels : ndarray of shape (rows,)
        Each row's representative; -1 for a row without values, weight or class.
    inertia : float
        The weighted sum of squared distances from the rows to their representatives, as prepared.
    lost : float
        That as a share of the table's variance.
    classes : ndarray of str or None
        With `per_class`, each representative's class.
    accuracy : float or None
        With `per_class`, the share of the table's own rows whose nearest representative has their
        class. New rows will do a little worse.
    notes : list of str
        What was decided.
    """

    def classify(self, table: TableSource, **options: Unpack[shared.ReadingOptions]) -> np.ndarray:
        """The class of each row's nearest prototype, as text; None for a row without values."""
        if self.classes is None:
            raise InputError("these representatives have no classes; make them with per_class")
        shared.check_options(options, shared.ReadingOptions)
        prepared = self.preparation.apply(shared.read(table, options))
        classes = np.full(len(prepared.usable), None)
        classes[prepared.usable] = self.classes[nearest_of(self.points, prepared.matrix)]
        return classes

    def _repr_html_(self) -> str:
        return str(self.frame.to_html(max_rows=10, max_cols=20, index=False))


def reduce_table(
    table: TableSource,
    k: int = 1000,
    *,
    real: bool = False,
    per_class: str | None = None,
    device: str = "auto",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.TableOptions],
) -> Reduction:
    """Replace a table's rows by k weighted representatives, as `steinhaus reduce` does.

    Parameters
    ----------
    table : path, DataFrame or ndarray
    k : int
        The number of representatives; fewer if the table has fewer distinct rows.
    real : bool
        Keep the row nearest to each mean, with all its columns, in place of the mean.
    per_class : name, optional
        Reduce each class of this column on its own, for a nearest-neighbour classifier. The
        classes share k by their sizes.
    out : path, optional
        The CSV file to write.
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
    k, device = check_integer("k", k, 1), check_device(device)
    check_csv_name(out)
    progress("Reading")
    data = shared.read(table, options)
    inputs = shared.input_paths(data)
    if out is not None:
        check_output_file(Path(out), inputs)
    progress("Preparing the columns")
    prepared = shared.prepare(data, options, truth=per_class)
    progress(f"Reducing {counted(len(prepared.rows), 'row')}")
    k = min(k, len(data) + 1)
    result = Reduction(**vars(reduce_rows(prepared, k, real, per_class, int(seed), device)))
    if out is not None:
        with staged_file(Path(out), inputs) as scratch:
            write_csv(scratch, result.cells(), data.dialect)
    return result
