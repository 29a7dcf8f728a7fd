"""Comparing methods on a table in one call."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa

from steinhaus.io.outputs import check_outputs, staged_outputs
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.methods import METHODS, find_method
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.write import write_csv
from steinhaus.tasks.compare.comparison import USUAL_METHODS, Comparison, compare_methods
from steinhaus.tasks.compare.report import comparison_report

OUTPUTS = ("compared.csv", "report.html")


@dataclass(frozen=True, repr=False, eq=False)
class MethodComparison(Comparison):
    """Several methods' clusters of one table. A notebook displays it as the report.

    Attributes
    ----------
    scores : DataFrame
        By method: `clusters`, the share of `noise`, the Euclidean `silhouette` without the noise,
        and `seconds`. With a truth also `adjusted_rand` and normalised `mutual_information`.
    labels : DataFrame
        Each row's cluster by each method; -1 for noise, and for a row with no usable value.
    agreement : DataFrame
        The adjusted Rand index between each two methods.
    k : int
        What the methods were given, other than those by density.
    best : str or None
        The method that comes nearest to the truth.
    notes : list of str
    """

    def report(self) -> str:
        """The content of report.html."""
        return comparison_report(self)

    def _repr_html_(self) -> str:
        return comparison_report(self, is_page=False)


def compare_table(
    table: TableSource,
    k: int | str | Iterable[int] = "auto",
    *,
    methods: str | Sequence[str] = USUAL_METHODS,
    truth: str | None = None,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.TableOptions],
) -> MethodComparison:
    """Run several methods on a table, as `steinhaus compare` does.

    Parameters
    ----------
    k : int, range or "auto"
        For all methods but those by density. "auto" is the number of classes if there is a truth.
    methods : names, or "all"
    truth : name, optional
        The column of known classes to score against. It takes no part in the clustering.
    table, seed, out, progress, **options
        As in `cluster_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(300, noise=0.05, random_state=0)
    >>> frame = pd.DataFrame(X).assign(moon=y)
    >>> compare_table(frame, methods=["kmeans", "dbscan"], truth="moon").best
    'dbscan'
    """
    shared.check_options(options, shared.TableOptions, seed)
    names = ",".join([methods] if isinstance(methods, str) else methods).split(",")
    found = METHODS.values() if names == ["all"] else map(find_method, names)
    ks, chosen = parse_counts(k), list({method.name: method for method in found}.values())
    progress("Reading")
    data = shared.read(table, options)
    inputs = shared.input_paths(data)
    if out is not None:
        check_outputs(Path(out), OUTPUTS, inputs)
    prepared = shared.prepare(data, options, truth=truth)
    comparison = compare_methods(prepared, chosen, ks, truth, int(seed), progress)
    result = MethodComparison(**vars(comparison))
    if out is not None:
        progress("Writing")
        with staged_outputs(Path(out), inputs) as folder:
            _write_labels(result, folder / "compared.csv")
            (folder / "report.html").write_text(result.report(), encoding="utf-8", errors="replace")
    return result


def _write_labels(result: Comparison, path: Path) -> None:
    table = result.prepared.table
    unusable = np.ones(len(table), bool)
    unusable[result.prepared.rows.places] = False
    cells = [column.cells for column in table.columns]
    cells += [
        pa.chunked_array([pa.array(own, mask=unusable)]) for own in result.labels.to_numpy().T
    ]
    names = unique_names([*table.names, *result.labels])
    write_csv(path, dict(zip(names, cells, strict=True)), table.dialect)
