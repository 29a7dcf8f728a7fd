"""Comparing methods on a table in one call."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pyarrow as pa

from steinhaus.base.arrays import PathLike
from steinhaus.io.display import write_report
from steinhaus.io.outputs import plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.methods import METHODS, find_method
from steinhaus.tables.privacy.preparation import prepare_privately
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store.table import unique_names
from steinhaus.tables.write import write_csv
from steinhaus.tasks.compare.comparison import USUAL_METHODS, MethodComparison, compare_methods

OUTPUTS = ("compared.csv", "report.html")


def compare_table(
    table: TableSource,
    k: int | str | Iterable[int] = "auto",
    *,
    methods: str | Sequence[str] = USUAL_METHODS,
    truth: str | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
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
    table, seed, out, force, progress, **options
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
    seed = shared.check_options(options, shared.TableOptions, seed)
    names = ",".join([methods] if isinstance(methods, str) else methods).split(",")
    found = (
        METHODS.values()
        if names == ["all"]
        else [find_method(name, keyword="methods") for name in names]
    )
    ks = parse_counts(k)
    chosen = list({method.name: method for method in found}.values())
    outputs = plan_folder(out, "compare", OUTPUTS, [table], force, sheet=shared.part(options))
    progress("Reading")
    data = shared.read(table, options)
    privacy = find_privacy(data, None, options.get("columns"), options.get("encode"))
    prepared = prepare_privately(data, options, privacy, truth=truth)
    result = compare_methods(prepared, chosen, ks, truth, seed, progress)
    if outputs:
        progress("Writing")
        with outputs.staged() as folder:
            _write_labels(result, folder / "compared.csv")
            write_report(result, folder / "report.html")
    return result


def _write_labels(result: MethodComparison, path: Path) -> None:
    table = result.prepared.table
    unusable = np.ones(len(table), bool)
    unusable[result.prepared.rows.places] = False
    cells = [column.cells for column in table.columns]
    for labels in result.labels.to_numpy().T:
        cells.append(pa.chunked_array([pa.array(labels, mask=unusable)]))
    names = unique_names([*table.names, *result.labels])
    write_csv(path, dict(zip(names, cells, strict=True)), table.dialect)
