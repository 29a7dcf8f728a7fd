"""From a table to its clusters in one call, and from those to the next table's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from steinhaus.base.public import public
from steinhaus.core.backends import check_device
from steinhaus.io.model_file import save
from steinhaus.io.outputs import check_outputs, staged_outputs
from steinhaus.tables import options as shared
from steinhaus.tables.explain.explanation import Explanation, Segment, explain
from steinhaus.tables.fit.backend import Backend, check_backend, check_for_gpu
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.clustering import Clustering, fit_table
from steinhaus.tables.fit.focus import focus_count
from steinhaus.tables.fit.methods import find_method
from steinhaus.tables.fit.model import with_arrays
from steinhaus.tables.fit.workers import connected
from steinhaus.tables.labelled import write_clusters, write_rows
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.store.disk_array import mapped

OUTPUTS = ("clustered.csv", "centers.csv", "model.npz", "report.html")


@public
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
        from steinhaus.tasks.cluster.report import segments_report

        return segments_report(self, self.explanation)

    def _repr_html_(self) -> str:
        from steinhaus.tasks.cluster.report import segments_report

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
    budget = shared.memory_budget(memory, out)
    check_backend(chosen, checkpoint is not None, scheduler is not None)
    if (device := check_device(device)) == "cuda":
        check_for_gpu(chosen, budget, scheduler is not None)
    with connected(scheduler) as client:
        progress("Reading")
        data = shared.read(table, options, budget=budget)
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
        missing, backend = (
            shared.missing_words(options),
            Backend(budget, checkpoint, client, device),
        )
        fit = fit_table(prepared, chosen, ks, int(seed), missing, progress, targets, backend)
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
    return with_arrays(result)
