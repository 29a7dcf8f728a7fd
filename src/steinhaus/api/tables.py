"""From a table to its clusters in one call, and from those to the next table's."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, Unpack, cast

import numpy as np

from steinhaus.api import table_options as shared
from steinhaus.api.checks import checked_device
from steinhaus.api.labelled import write_clusters, write_rows
from steinhaus.api.model_file import load, save
from steinhaus.apps.outliers.model import OutlierModel, ScoredTable
from steinhaus.apps.places.model import PlaceModel
from steinhaus.apps.tables.clustering import Clustering, fit_table
from steinhaus.apps.tables.counts import parse_counts
from steinhaus.apps.tables.explanation import Explanation, Segment, explain
from steinhaus.apps.tables.focus import focus_count
from steinhaus.apps.tables.methods import find_method
from steinhaus.apps.tables.model import LabelledTable, TableModel
from steinhaus.apps.tables.outcomes import read_targets
from steinhaus.apps.tables.venue import Venue, check_for_gpu, check_venue
from steinhaus.apps.tables.workers import connected
from steinhaus.apps.text.model import TextModel
from steinhaus.io.errors import InputError
from steinhaus.io.outputs import check_output_file, check_outputs, staged_file, staged_outputs
from steinhaus.io.read import TableSource
from steinhaus.io.scratch import mapped
from steinhaus.io.write import write_csv

OUTPUTS = ("clustered.csv", "centers.csv", "model.npz", "report.html")

Result = TypeVar("Result", bound=LabelledTable)


@dataclass(frozen=True, repr=False, eq=False)
class TableClusters(Clustering):
    """The clusters of a table's rows. A notebook displays it as the report.

    Attributes
    ----------
    k : int
    labels : ndarray of shape (rows,)
        Each row's cluster; -1 for noise, and for a row with no usable value.
    distances : ndarray of shape (rows,)
        Each row's distance to its centre after preparation; NaN for a row with no usable value.
    names, sizes : list
        By cluster.
    centers : DataFrame
        Each cluster's mean in the table's units, and its share of each encoded category.
    inertia : float
        The estimator's own, or else the weighted sum of squared distances.
    silhouette : float or None
        None unless there are at least two clusters, and fewer than rows.
    segments : list of Segment
        The largest clusters, each with its traits, typical rows, rule and stability.
    columns : list of str
        Those that took part, in the table's order.
    left_out, missing : dict
        The other columns, each with the reason; the number of cells filled in, by column.
    notes : list of str
        What was decided.
    outcomes : list of Outcome
        The rate or mean of each target by cluster, with intervals and a ranking.
    model : TableModel
        Labels other tables. `steinhaus.save` writes it.
    estimator
        As fitted to the prepared rows.
    """

    @cached_property
    def explanation(self) -> Explanation:
        return explain(self)

    @property
    def segments(self) -> list[Segment]:
        return self.explanation.segments

    def predict(self, table: TableSource) -> np.ndarray:
        """The cluster of each row of another file or frame, whose columns are matched by name."""
        return self.model.predict(table)

    def report(self) -> str:
        """The content of report.html."""
        from steinhaus.report.segments import segments_report

        return segments_report(self, self.explanation)

    def _repr_html_(self) -> str:
        from steinhaus.report.segments import segments_report

        return segments_report(self, self.explanation, is_page=False)


def cluster_table(
    table: TableSource,
    k: int | str | Iterable[int] = "auto",
    *,
    method: str = "kmeans",
    metric: str | None = None,
    params: Mapping[str, Any] | None = None,
    target: str | Sequence[str] | None = None,
    focus: bool = False,
    seed: int = 0,
    memory: int | str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.TableOptions],
) -> TableClusters:
    """Cluster the rows of a table, as `steinhaus cluster` does.

    Parameters
    ----------
    table : path, DataFrame or ndarray
        A file in any format that docs/tables.md lists, or data in memory.
    k : int, range or "auto"
        The number of clusters, or those to choose from.
    method : str
        "kmeans", or any other that docs/tables.md lists.
    metric : str, optional
        The distance of "kmedoids". With "gower", categories and dates take part too.
    params : dict, optional
        Further parameters of the method, such as `{"trim": 0.1}`.
    target : names, optional
        Outcomes that take no part, and are measured by cluster. "COLUMN=VALUE" counts one value.
    focus : bool
        Use only the columns, categories too, that bear on the target, and choose k by it.
    seed : int
        The same seed gives the same clusters.
    memory : int or str
        The most for the whole process, in bytes or as "1GB"; "auto" is 2 GB. A larger table is
        streamed through a scratch file, to which `labels` and `distances` are then mapped.
    checkpoint : path, optional
        A file from which the same call goes on if this one is killed.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then fit the method.
    device : {"auto", "cpu", "cuda"}
        With "cuda", "kmeans" or "spherical" is fitted to all the rows on a GPU. The small fits
        that choose k and test the clusters stay on the CPU.
    out : path, optional
        The folder for the labelled rows, the centres, the model and the report. Without it
        nothing is written.
    progress : callable
        Called with a few words as each step begins.
    columns, ignore : names
        Use only these columns, or leave these out.
    encode : names or True
        Let these columns, or all with few distinct values, take part as categories.
    weights : name
        The column that says how much each row counts.
    scale : {"auto", "standard", "robust", "minmax", "none"}
        "auto" standardises, after a logarithm for heavy-tailed columns.
    sep, decimal, header_row, encoding, sheet, missing
        Settle how a file is read, like the command's options of the same names.

    Raises
    ------
    InputError
        A `ValueError` whose message names the cause and the option that mends it.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"name": list("abcde"), "spend": [10, 12, 11, 90, 92]})
    >>> result = cluster_table(frame, k=2)
    >>> result.labels.tolist(), result.centers["spend"].tolist(), result.names
    ([0, 0, 0, 1, 1], [11.0, 91.0], ['low spend', 'high spend'])
    """
    shared.check_options(options, shared.TableOptions, seed)
    ks, chosen = parse_counts(k), find_method(method, metric, params)
    room = shared.find_room(memory, out)
    check_venue(chosen, checkpoint is not None, scheduler is not None)
    if (device := checked_device(device)) == "cuda":
        check_for_gpu(chosen, room, scheduler is not None)
    with connected(scheduler) as client:
        progress("Reading")
        data = shared.read(table, options, room=room)
        inputs = shared.input_paths(data)
        if out is not None:
            check_outputs(Path(out), OUTPUTS, inputs)
        progress("Preparing the columns")
        targets, is_mixed = read_targets(data, target), chosen.metric == "gower"
        prepared = shared.prepare(data, options, is_mixed=is_mixed, targets=targets, focus=focus)
        reason = ""
        if focus and not chosen.finds_k and (ks is None or len(ks) > 1):
            progress("Choosing the number of clusters")
            prepared.rows.check_count(ks[0] if ks else 1)
            count, reason = focus_count(prepared.rows, targets, ks, int(seed))
            prepared.notes.append(f"Number of clusters (-k): {reason}")
            ks = [count]
        missing, venue = shared.missing_words(options), Venue(room, checkpoint, client, device)
        fit = fit_table(prepared, chosen, ks, int(seed), missing, progress, targets, venue)
    result = TableClusters(**vars(replace(fit, reason=reason or fit.reason)))
    if out is not None:
        progress("Explaining the clusters")
        report = result.report()
        progress("Writing")
        with staged_outputs(Path(out), inputs) as folder:
            cluster_column = write_rows(result, folder / "clustered.csv")
            write_clusters(result, result.centers, folder / "centers.csv", cluster_column)
            save(result, folder / "model.npz")
            (folder / "report.html").write_text(report, encoding="utf-8", errors="replace")
    result.estimator.labels_ = mapped(result.estimator.labels_)
    return _with_arrays(result)


def _with_arrays(result: Result) -> Result:
    """The caller gets true arrays. The same object keeps what it has worked out already."""
    vars(result).update(labels=mapped(result.labels), distances=mapped(result.distances))
    return result


def predict_table(
    model: TableModel | LabelledTable | OutlierModel | PlaceModel | str | os.PathLike[str],
    table: TableSource,
    *,
    memory: int | str = "auto",
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    **options: Unpack[shared.Reading],
) -> LabelledTable | ScoredTable:
    """Label a table's rows with the clusters of an earlier one, as `steinhaus predict` does.

    Parameters
    ----------
    model : path, TableModel or the result of `cluster_table`
        A saved estimator will do too. It takes the columns that it was fitted to, unprepared.
        A model of `find_outliers` gives scores instead of labels.
    table : path, DataFrame or ndarray
        Its columns are matched by name. Others are carried along.
    out : path, optional
        The CSV file for the rows with their `cluster` and `distance`, and the expected value of
        each of the model's targets.
    device : {"auto", "cpu", "cuda"}
        With "cuda", a model of "kmeans" or "spherical" labels the rows on a GPU.
    memory, sep, decimal, header_row, encoding, sheet, missing
        As in `cluster_table`.

    Examples
    --------
    >>> import pandas as pd
    >>> result = cluster_table(pd.DataFrame({"spend": [10, 12, 11, 90, 92]}), k=2)
    >>> predict_table(result, pd.DataFrame({"name": ["a", "b"], "Spend": [80, 20]})).labels.tolist()
    [1, 0]
    """
    shared.check_options(options, shared.Reading)
    inputs = [Path(model)] if isinstance(model, str | os.PathLike) else []
    found: Any = load(inputs[0]) if inputs else getattr(model, "model", model)
    room = shared.find_room(memory, out)
    streams = not isinstance(found, OutlierModel | PlaceModel | TextModel)
    if room.is_strict and not streams:
        raise InputError(
            "only a model of steinhaus cluster without --geo streams its table; "
            "leave out --memory, and split the table if it is too large"
        )
    if checked_device(device) == "cuda":
        check_for_gpu(None, room, has_scheduler=False)
        found = _on_gpu(found)
    if isinstance(found, TextModel):
        from steinhaus.api.texts import predict_texts

        return predict_texts(cast(Any, model), table, out=out, **options)
    data = shared.read(table, options, getattr(found, "missing", ()), room if streams else None)
    inputs += shared.input_paths(data)
    if out is not None:
        check_output_file(Path(out), inputs)
    if not isinstance(found, TableModel | OutlierModel | PlaceModel):
        if not hasattr(found, "predict"):
            raise InputError("the file holds only a part of a model; give a whole model.npz")
        found = TableModel.around(found, data)
    result = found.label(data)
    if out is not None:
        with staged_file(Path(out), inputs) as scratch:
            if isinstance(result, ScoredTable):
                write_csv(scratch, result.cells(), data.dialect)
            else:
                write_rows(result, scratch, with_expected=True)
    return result if isinstance(result, ScoredTable) else _with_arrays(result)


def _on_gpu(model: Any) -> Any:
    """A copy of a table's model or of an estimator that predicts there."""
    if isinstance(model, TableModel):
        return replace(model, estimator=_on_gpu(model.estimator))
    if not hasattr(model, "device"):
        raise InputError(
            "only a table's model of kmeans or spherical, without --geo, runs on a GPU; "
            "leave out --device"
        )
    return copy.copy(model).set_params(device="cuda")
