"""`cluster_table`: from a table to its clusters and their report."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.core.backends import check_device
from steinhaus.io.model_file import model_path
from steinhaus.io.outputs import is_workbook, plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.backend import Backend, check_backend, check_for_gpu
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.dask_cluster import connected
from steinhaus.tables.fit.methods import find_method
from steinhaus.tables.fit.model import TableModel
from steinhaus.tables.prepare.column_choice import resolve_names
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tables.privacy.preparation import prepare_privately
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import read_presentation
from steinhaus.tables.track.movements import with_movements
from steinhaus.tables.track.previous import PreviousSource, previous_source, read_previous
from steinhaus.tasks.cluster import refit
from steinhaus.tasks.cluster.clustering import Job, TableClusters, finished, fit_table
from steinhaus.tasks.cluster.outputs import output_names, write_outputs
from steinhaus.tasks.cluster.workbook import write_excel


def cluster_table(
    table: TableSource,
    k: int | str | Iterable[int] = "auto",
    *,
    method: str = "kmeans",
    metric: str | None = None,
    params: Mapping[str, object] | None = None,
    target: str | Sequence[str] | None = None,
    focus: bool = False,
    like: TableModel | TableClusters | PathLike | None = None,
    previous: PreviousSource | None = None,
    id: str | None = None,
    show: str | Sequence[str] | None = None,
    value: str | bool | None = None,
    title: str | None = None,
    excel: bool = False,
    seed: int = 0,
    memory: int | str = "auto",
    checkpoint: PathLike | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    force: bool = False,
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
    like : path, TableModel or TableClusters, optional
        Keep this model's columns, preparation, method, targets and k, and start from its centres.
        Each matching segment keeps its number and name. The path may be the output folder.
    previous, id : optional
        As in `predict_table`; the movements are written to movements.csv.
    show : names, optional
        Columns to print beside the report's row numbers. By default the report and the model
        hold no names, addresses, phone numbers or IDs.
    value : name, optional
        A column such as revenue, of which each cluster's share is measured. By default it is the
        `total` of a rollup; False is none. It does not change the clusters.
    title : str, optional
        The report's heading.
    excel : bool
        Also write clusters.xlsx, with the profiles, the decision tree and the labelled rows.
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
        nothing is written. A name that ends in .xlsx gives only the workbook of `excel`.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    progress : callable
        Called with a few words as each step begins.
    columns, ignore : names
        Use only these columns, or leave these out.
    encode : names or bool
        Let these columns take part as categories; True is all with few distinct values, and False
        none. By default they take part where they are a substantial part of the table.
    order : dict or str, optional
        Answers that count as 1, 2, 3 and so on: `{"size": ["S", "M", "L"]}` or "size=S<M<L".
        Common worded scales, bands and ordered categoricals need none.
    column_weight : dict or str, optional
        `{"age": 2}` or "age=2" lets a column count as two copies of it would.
    weights : name
        The column that says how much each row counts.
    scale : {"auto", "standard", "robust", "minmax", "none"}
        "auto" standardises, after a logarithm for heavy-tailed columns.
    sep, decimal, header_row, encoding, sheet, missing, keep_codes
        Set how a file is read, like the command's options of the same names.
    query, table_name : str, optional
        The SELECT or the table to read, if `table` is a database's URL, file, engine or connection.

    Raises
    ------
    InputError
        A `ValueError` whose message names the cause and the fix.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"name": list("abcde"), "spend": [10, 12, 11, 90, 92]})
    >>> result = cluster_table(frame, k=2)
    >>> result.labels.tolist(), result.centers["spend"].tolist(), result.names
    ([0, 0, 0, 1, 1], [11.0, 91.0], ['small spend', 'big spend'])
    """
    seed = shared.check_options(options, shared.TableOptions, seed)
    ks = parse_counts(k)
    earlier = None if like is None else refit.load_like(like)
    if earlier:
        refit.check_like(options, focus, ks)
        chosen = refit.method_like(earlier, method, metric, params)
    else:
        chosen = find_method(method, metric, params)
    previous = previous_source(previous, id, like)
    budget = shared.memory_budget(memory, out)
    check_backend(chosen, checkpoint is not None, scheduler is not None)
    if (device := check_device(device)) == "cuda":
        check_for_gpu(chosen, budget, scheduler is not None)
    names = output_names(excel, previous is not None, out)
    others = [model_path(like) if isinstance(like, str | os.PathLike) else None, previous]
    part = shared.part(options)
    outputs = plan_folder(
        out, "cluster", names, [table], force, sheet=part, also_read=others, or_workbook=True
    )
    with connected(scheduler) as client:
        progress("Reading")
        kept = earlier.missing if earlier else []
        data = shared.read(table, options, kept, budget)
        before = read_previous(previous, id, table, data, options, budget)
        progress("Preparing the columns")
        data = (
            refit.with_other_answers(earlier, data)
            if earlier
            else shared.with_answers(data, options)
        )
        targets = read_targets(data, target)
        if earlier and not targets:
            targets, notes = refit.targets_like(earlier, data)
            data.notes.extend(notes)
        presentation = read_presentation(data, title, value, excel or is_workbook(out))
        privacy = find_privacy(data, show, options.get("columns"), options.get("encode"))
        missing = list(dict.fromkeys([*kept, *shared.missing_words(options)]))
        weights = options.get("weights") or (earlier.weights if earlier else None)
        backend = Backend(budget, checkpoint, client, device)
        job = Job(chosen, seed, missing, targets, privacy, weights, backend)
        if earlier:
            prepared, old = refit.prepare_like(earlier, data, options, targets)
            result = refit.refit_table(earlier, old, prepared, ks, job, progress)
        else:
            if before:  # an ID measures nothing, even if it looks like a measurement
                options["ignore"] = [*resolve_names(data, options.get("ignore") or ()), before.id]
            is_mixed = chosen.metric == "gower"
            prepared = prepare_privately(
                data, options, privacy, is_mixed=is_mixed, targets=targets, focus=focus
            )
            result = fit_table(prepared, ks, focus, job, progress)
    result = with_movements(replace(result, presentation=presentation), result.model, before)
    if outputs:
        with outputs.staged() as place:
            if outputs.file:
                progress("Writing")
                write_excel(result, place)
            else:
                write_outputs(result, place, excel, progress)
    return finished(result)
