"""From a table to its outliers in one call."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.display import write_report
from steinhaus.io.model_file import save
from steinhaus.io.outputs import plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.write import write_table
from steinhaus.tasks.outliers.columns import choose_scored_columns
from steinhaus.tasks.outliers.fitting import OutlierSettings, fit_outliers
from steinhaus.tasks.outliers.result import TableOutliers

OUTPUTS = ("scored.csv", "model.npz", "report.html")


def find_outliers(
    table: TableSource,
    *,
    train: TableSource | None = None,
    rate: float | str = 0.01,
    k: int | str | None = "auto",
    min_peers: int | None = None,
    columns: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    encode: bool | str | Sequence[str] | None = None,
    scale: str = "auto",
    show: str | Sequence[str] | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> TableOutliers:
    """Score rows by how far they lie from their peers, as `steinhaus outliers` does.

    Parameters
    ----------
    table : path, database, DataFrame or ndarray
    train : path, DataFrame or ndarray, optional
        Known-good rows to learn from. Without them it learns from the bulk of `table`. Beside a
        database, it may be the name of another of its tables.
    rate : float, or a string such as "1%"
        The share of ordinary rows that are flagged: the false alarms.
    k : int or "auto"
        The most peer groups. By default it grows with the rows.
    min_peers : int, optional
        The size below which a cluster is no peer group. By default 3% of the rows, or 0.5% of
        `train`, and at least 10.
    out : path, optional
        The folder for the scored rows, the model and the report, or an .xlsx file for the rows.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    columns, ignore, encode, scale, show, seed, progress
        As in `cluster_table`, except that categories take part by default.
    sep, decimal, header_row, encoding, sheet, missing, keep_codes, query, table_name
        Say how both tables are read.

    Examples
    --------
    >>> import pandas as pd
    >>> staff = pd.DataFrame({"team": ["sales", "payroll"] * 50, "payroll-admin": [0, 1] * 50})
    >>> staff.loc[42, "payroll-admin"] = 1
    >>> staff["crm"] = staff["team"] == "sales"
    >>> result = find_outliers(staff)
    >>> [(row, result.reasons[row]) for row in result.worst(5)]
    [(42, 'holds payroll-admin; none of its peers do')]
    """
    shared.check_options(options, shared.ReadingOptions, seed)
    rate = _parse_rate(rate)
    missing = shared.missing_words(options)
    k = int(k) if isinstance(k, str) and k.isdecimal() else k
    k = None if k in (None, "auto") else check_integer("k", k, 1)
    min_peers = None if min_peers is None else check_integer("min_peers", min_peers, 1)
    settings = OutlierSettings(train is not None, rate, k, min_peers, scale, int(seed), missing)
    part = shared.part(options)
    outputs = plan_folder(
        out, "outliers", OUTPUTS, [table], force, sheet=part, also_read=[train], or_workbook=True
    )
    progress("Reading")
    scored = shared.read_first(table, train, options)
    training = scored if train is None else shared.read_second(train, table, options)
    training = shared.with_answers(training, {"encode": encode or ()})
    scored = training if train is None else scored

    progress("Finding the peer groups")
    shown = find_privacy(scored, show).shown
    privacy = replace(find_privacy(training, None, columns, encode), shown=shown)
    choice = choose_scored_columns(
        training, scored, columns or (), ignore or (), encode or (), privacy
    )
    model, encoded, notes = fit_outliers(training, choice, settings, privacy)
    if train is not None:
        notes = [f"In the training table: {note}" for note in training.notes] + notes
    progress("Scoring")
    found = model.label(scored, encoded if train is None else None)
    notes = [*scored.notes, *notes, *found.notes[len(scored.notes) :]]
    scores = found.scores, found.threshold, found.reasons, found.groups, found.causes
    result = TableOutliers(scored, *scores, notes, model, choice, training, encoded, rate, privacy)
    if outputs and outputs.file:
        with outputs.staged() as scratch:
            write_table(scratch, result.cells(), scored.dialect)
    elif outputs:
        progress("Writing")
        with outputs.staged() as folder:
            write_table(folder / "scored.csv", result.cells(), scored.dialect)
            save(result, folder / "model.npz")
            write_report(result, folder / "report.html")
    return result


def _parse_rate(rate: float | str) -> float:
    """Return a share that is given as a number or as a percentage.

    >>> _parse_rate(0.01), _parse_rate("0.01"), _parse_rate("5%")
    (0.01, 0.01, 0.05)
    """
    text = str(rate)
    with contextlib.suppress(ValueError):
        if 0 < (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    raise InputError(f"{option('rate')} must be a share such as 0.01 or 1%, not {quoted(text)}")
