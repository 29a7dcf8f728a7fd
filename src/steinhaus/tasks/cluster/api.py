"""`cluster_table`: from a table to its clusters and their report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.core.backends import check_device
from steinhaus.io.disk_array import mapped
from steinhaus.io.display import write_report
from steinhaus.io.model_file import save
from steinhaus.io.outputs import plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.backend import Backend, check_backend, check_for_gpu
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.dask_cluster import connected
from steinhaus.tables.fit.methods import find_method
from steinhaus.tables.fit.model import with_arrays
from steinhaus.tables.labelled_csv import write_clusters, write_rows
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tables.privacy.preparation import prepare_privately
from steinhaus.tables.privacy.rule import find_privacy
from steinhaus.tables.read.reader import TableSource
from steinhaus.tables.report.presentation import WORKBOOK, read_presentation, with_workbook
from steinhaus.tasks.cluster.clustering import TableClusters, fit_table
from steinhaus.tasks.cluster.workbook import write_excel

OUTPUTS = ("clustered.csv", "centers.csv", "model.npz", "report.html")


def cluster_table(
    table: TableSource,
    k: int | str | Iterable[int] = "auto",
    *,
    method: str = "kmeans",
    metric: str | None = None,
    params: Mapping[str, object] | None = None,
    target: str | Sequence[str] | None = None,
    focus: bool = False,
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
        nothing is written.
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
    ([0, 0, 0, 1, 1], [11.0, 91.0], ['low spend', 'high spend'])
    """
    seed = shared.check_options(options, shared.TableOptions, seed)
    ks = parse_counts(k)
    chosen = find_method(method, metric, params)
    budget = shared.memory_budget(memory, out)
    check_backend(chosen, checkpoint is not None, scheduler is not None)
    if (device := check_device(device)) == "cuda":
        check_for_gpu(chosen, budget, scheduler is not None)
    names = with_workbook(OUTPUTS, excel, out)
    outputs = plan_folder(out, "cluster", names, [table], force, sheet=shared.part(options))
    with connected(scheduler) as client:
        progress("Reading")
        data = shared.read(table, options, budget=budget)
        progress("Preparing the columns")
        data = shared.with_answers(data, options)
        targets = read_targets(data, target)
        presentation = read_presentation(data, title, value, excel)
        is_mixed = chosen.metric == "gower"
        privacy = find_privacy(data, show, options.get("columns"), options.get("encode"))
        prepared = prepare_privately(
            data, options, privacy, is_mixed=is_mixed, targets=targets, focus=focus
        )
        missing = shared.missing_words(options)
        backend = Backend(budget, checkpoint, client, device)
        result = fit_table(
            prepared, chosen, ks, seed, missing, progress, targets, focus, backend, privacy
        )
    result = replace(result, presentation=presentation)
    if outputs:
        with outputs.staged() as folder:
            progress("Explaining the clusters")
            write_report(result, folder / "report.html")
            progress("Writing")
            cluster_column = write_rows(result, folder / "clustered.csv")
            write_clusters(result, result.centers, folder / "centers.csv", cluster_column)
            save(result, folder / "model.npz")
            if excel:
                write_excel(result, folder / WORKBOOK)
    result.estimator.labels_ = mapped(result.estimator.labels_)
    return with_arrays(result)
