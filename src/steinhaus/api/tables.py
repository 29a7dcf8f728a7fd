"""From a table to its clusters in one call."""

import os
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path

import pyarrow as pa

from steinhaus.apps.tables.choice import choose_columns
from steinhaus.apps.tables.clustering import TableClusters, fit_table, labelled_columns
from steinhaus.io.errors import InputError
from steinhaus.io.outputs import check_outputs, staged_outputs
from steinhaus.io.read import TableSource, read_table
from steinhaus.io.table import ReadOptions, unique_names
from steinhaus.io.write import write_csv

OUTPUTS = ("clustered.csv", "centers.csv")


def cluster_table(
    table: TableSource,
    k: int,
    *,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] = (),
    encode: bool | str | Sequence[str] = False,
    weights: str | None = None,
    scale: str = "auto",
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: str | Sequence[str] = (),
    progress: Callable[[str], object] = lambda step: None,
) -> TableClusters:
    """Cluster the rows of a table, as `steinhaus cluster` does.

    Parameters
    ----------
    table : path, DataFrame or ndarray
        A file in any format that docs/tables.md lists, or data in memory.
    k : int
        The number of clusters.
    columns, ignore : names
        Use only these columns, or leave these out.
    encode : names or True
        Let these columns, or all with few distinct values, take part as categories.
    weights : name
        The column that says how much each row counts.
    scale : {"auto", "standard", "robust", "minmax", "none"}
        "auto" standardises, after a logarithm for heavy-tailed non-negative columns.
    seed : int
        The same seed gives the same clusters.
    out : path, optional
        The folder for `clustered.csv` and `centers.csv`. Without it nothing is written.
    sep, decimal, header_row, encoding, sheet, missing
        Settle how a file is read, like the command's options of the same names.
    progress : callable
        Called with a few words as each step begins.

    Raises
    ------
    InputError
        A `ValueError` whose message names the cause and the option that mends it.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"name": list("abcde"), "spend": [10, 12, 11, 90, 92]})
    >>> result = cluster_table(frame, k=2)
    >>> result.labels.tolist(), result.centers["spend"].tolist()
    ([0, 0, 0, 1, 1], [11.0, 91.0])
    """
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"-k takes a whole number of at least 1, not {k!r}")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed takes a whole number from 0 to {2**32 - 1}, not {seed}")
    missing = [missing] if isinstance(missing, str) else missing
    options = ReadOptions(sep, decimal, header_row, encoding, sheet, missing)

    progress("Reading")
    data = read_table(table, options)
    inputs = [data.path] if data.path else []
    if out is not None:
        check_outputs(Path(out), OUTPUTS, inputs)
    progress("Clustering")
    choice = choose_columns(data, columns=columns, ignore=ignore, encode=encode, weights=weights)
    result = fit_table(data, choice, k=k, scale=scale, weights=weights, seed=seed)
    if out is not None:
        progress("Writing")
        with staged_outputs(Path(out), inputs) as folder:
            _write(result, folder)
    return result


def _write(result: TableClusters, folder: Path) -> None:
    table, centers = result.table, result.centers
    rows = labelled_columns(table, result.labels, result.distances)
    added = list(rows)[-2:]
    if added != ["cluster", "distance"]:
        result.notes.append(f"To keep the table's own, the new columns are {' and '.join(added)}.")
    write_csv(folder / "clustered.csv", rows, table.dialect)

    *names, number = unique_names([*centers.columns, added[0]])
    means = {number: centers.index.to_numpy()} | dict(zip(names, centers.to_numpy().T, strict=True))
    columns = {name: pa.chunked_array([values]) for name, values in means.items()}
    write_csv(folder / "centers.csv", columns, table.dialect)
