"""Labelling a table with a saved model in one call."""

import copy
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from sklearn.base import BaseEstimator

from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, option
from steinhaus.core.backends import check_device
from steinhaus.io.display import write_report
from steinhaus.io.model_file import load, model_path
from steinhaus.io.outputs import CSV_ENDINGS, is_workbook, plan_file
from steinhaus.tables import options as shared
from steinhaus.tables.fit.backend import check_for_gpu
from steinhaus.tables.fit.labelled import LabelledTable, with_arrays
from steinhaus.tables.fit.model import TableModel
from steinhaus.tables.labelled_csv import write_rows
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.track.movements import with_movements
from steinhaus.tables.track.previous import PreviousSource, previous_source, read_previous
from steinhaus.tables.workbook import check_room
from steinhaus.tables.write import write_table
from steinhaus.tasks.outliers.model import OutlierModel, ScoredTable
from steinhaus.tasks.places.model import PlaceModel
from steinhaus.tasks.predict.report import TrackingPage
from steinhaus.tasks.text.model import TextModel


def predict_table(
    model: TableModel | LabelledTable | OutlierModel | PlaceModel | TextModel | PathLike,
    table: TableSource,
    *,
    previous: PreviousSource | None = None,
    id: str | None = None,
    memory: int | str = "auto",
    device: str = "auto",
    out: PathLike | None = None,
    force: bool = False,
    **options: Unpack[shared.ReadingOptions],
) -> LabelledTable | ScoredTable:
    """Label a table's rows with the clusters of an earlier one, as `steinhaus predict` does.

    Parameters
    ----------
    model : path, TableModel or the result of `cluster_table`
        The path may be the output folder.
        A saved estimator will do too. It takes the columns that it was fitted to, unprepared.
        A model of `find_outliers` gives scores instead of labels.
    table : path, DataFrame or ndarray
        Its columns are matched by name. Others are carried along.
    previous : path, DataFrame or result, optional
        An earlier result of `cluster_table` or of this call, or its output folder. The result's
        `tracking.movements` then says who stayed, moved, joined and left.
    id : name, optional
        The column that tells which rows are the same. Without `previous`, the model's own folder or
        result is the earlier one.
    out : path, optional
        The CSV or .xlsx file for the rows with their `cluster` and `distance`, the expected value
        of each of the model's targets, and their `segment`. With `previous`, "<out>-movements.csv"
        and "<out>-report.html" are written beside it.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    device : {"auto", "cpu", "cuda"}
        With "cuda", a model of "kmeans" or "spherical" labels the rows on a GPU.
    memory, sep, decimal, header_row, encoding, sheet, missing, keep_codes, query, table_name
        As in `cluster_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> from steinhaus import cluster_table
    >>> result = cluster_table(pd.DataFrame({"spend": [10, 12, 11, 90, 92]}), k=2)
    >>> predict_table(result, pd.DataFrame({"name": ["a", "b"], "Spend": [80, 20]})).labels.tolist()
    [1, 0]
    """
    shared.check_options(options, shared.ReadingOptions)
    path = model_path(model) if isinstance(model, str | os.PathLike) else None
    found: Any = load(path) if path is not None else getattr(model, "model", model)
    budget = shared.memory_budget(memory, out)
    streams = not isinstance(found, OutlierModel | PlaceModel | TextModel)
    if budget.is_strict and isinstance(found, OutlierModel | PlaceModel):
        raise InputError(
            "a model of places or outliers cannot stream its rows; "
            f"leave out {option('memory')}, and split the table if it is too large"
        )
    previous = previous_source(previous, id, model)
    if previous is not None and isinstance(found, OutlierModel | TextModel):
        raise InputError(
            f"only the segments of a table or of places are tracked; "
            f"leave out {option('previous')} and {option('id')}"
        )
    if check_device(device) == "cuda":
        check_for_gpu(None, budget, has_scheduler=False)
        found = _on_gpu(found)
    if isinstance(found, TextModel):
        from steinhaus.tasks.text.api import predict_texts

        return predict_texts(path or found, table, memory=memory, out=out, force=force, **options)
    outputs = plan_file(
        out,
        "predict",
        CSV_ENDINGS,
        [path or model, table],
        force,
        sheet=shared.part(options),
        also_read=[previous],
    )
    beside = tracking_paths(Path(out)) if out is not None and previous is not None else ()
    if outputs and beside:
        outputs.check([each.name for each in beside])
    data = shared.read(table, options, getattr(found, "missing", ()), budget if streams else None)
    if is_workbook(out):
        check_room(len(data), len(data.columns) + 3)
    if not isinstance(found, TableModel | OutlierModel | PlaceModel):
        if not hasattr(found, "predict"):
            raise InputError("the file holds only a part of a model; give a whole model.npz")
        found = TableModel.from_estimator(found, data)
    before = read_previous(previous, id, table, data, options, budget if streams else None)
    result = with_movements(found.label(data), found, before)
    if outputs:
        with outputs.staged() as scratch:
            if isinstance(result, ScoredTable):
                write_table(scratch, result.cells(), data.dialect)
            else:
                write_rows(result, scratch, with_expected=True)
            if beside:
                movements, page = (scratch.with_name(each.name) for each in beside)
                write_table(movements, result.tracking.movements.cells(), data.dialect)
                write_report(TrackingPage(result), page)
    return result if isinstance(result, ScoredTable) else with_arrays(result)


def tracking_paths(out: Path) -> tuple[Path, Path]:
    """Return where the movements and their report go, beside the labelled rows."""
    ending = ".xlsx" if is_workbook(out) else ".csv"
    return out.with_name(f"{out.stem}-movements{ending}"), out.with_name(f"{out.stem}-report.html")


def _on_gpu(model: TableModel | BaseEstimator) -> TableModel | BaseEstimator:
    """Return a copy of a table's model or of an estimator that predicts on the GPU."""
    if isinstance(model, TableModel):
        return replace(model, estimator=_on_gpu(model.estimator))
    if not hasattr(model, "device"):
        fix = f"leave out {option('device')}"
        raise InputError(f"only a table's model of kmeans or spherical runs on a GPU; {fix}")
    return copy.copy(model).set_params(device="cuda")
