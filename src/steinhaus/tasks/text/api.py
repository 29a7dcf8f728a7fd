"""Clustering texts, and labelling new ones, in one call each."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.io.display import write_report
from steinhaus.io.model_file import load, save
from steinhaus.io.outputs import CSV_ENDINGS, plan_file, plan_folder
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.labelled import LabelledTable
from steinhaus.tables.labelled_csv import write_clusters, write_rows
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tasks.text.clustering import fit_texts
from steinhaus.tasks.text.model import TextModel
from steinhaus.tasks.text.reader import (
    Embeddings,
    TextSource,
    read_documents,
    read_embeddings,
)
from steinhaus.tasks.text.result import TextClusters
from steinhaus.tasks.text.stop_words import LANGUAGES

OUTPUTS = ("clustered.csv", "clusters.csv", "model.npz", "report.html")


def cluster_texts(
    texts: TextSource,
    k: int | str | Iterable[int] = "auto",
    *,
    column: str | None = None,
    logs: bool = False,
    embeddings: Embeddings = None,
    language: str = "auto",
    stop_words: str | Sequence[str] = (),
    target: str | Sequence[str] | None = None,
    memory: int | str = "auto",
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> TextClusters:
    """Cluster documents or log lines, as `steinhaus text` does.

    Parameters
    ----------
    texts : path, database, DataFrame or strings
        A folder of documents, a file with one in each line, a table, or the texts themselves.
    k : int, range or "auto"
        The number of clusters, or those to choose from.
    column : str, optional
        The column of a table that holds the texts. By default, the one with the most letters.
    logs : bool
        Mask numbers, addresses, paths and IDs, so that lines group by kind.
    embeddings : path or ndarray, optional
        One vector for each text, clustered in place of its terms.
    language : {"auto", "english", "german", "none"}
        The language whose stop words are dropped.
    stop_words : words
        Further words to drop.
    target : names, optional
        Columns of outcomes to measure by cluster. "COLUMN=VALUE" counts one value.
    memory : int, str or "auto"
        The most memory, such as "4GB". Texts are held in memory, so more than fit are refused.
        "auto" refuses only a gzipped file that inflates far more than real text does.
    out : path, optional
        The folder for the labelled texts, the clusters, the model and the report, or an .xlsx
        file for the texts.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.
    seed, progress, sep, decimal, header_row, encoding, sheet, missing, query, table_name
        As in `cluster_table`.

    Examples
    --------
    >>> lines = ["disk 1 is full", "login from 10.0.0.7", "disk 22 is full"]
    >>> result = cluster_texts(lines, logs=True)
    >>> result.labels.tolist(), result.names
    ([0, 1, 0], ['disk <*> is full', 'login from <address>'])
    """
    shared.check_options(options, shared.ReadingOptions, seed)
    ks = parse_counts(k)
    language = check_choice("language", language, LANGUAGES, any_case=True)
    part = shared.part(options)
    outputs = plan_folder(
        out, "text", OUTPUTS, [texts], force, sheet=part, also_read=[embeddings], or_workbook=True
    )
    progress("Reading")
    reading, budget = shared.read_options(options), shared.memory_budget(memory, out)
    # Embeddings are given for each line.
    documents = read_documents(texts, column, reading, budget, None, logs and embeddings is None)
    targets = read_targets(documents.table, target)
    if any(each.column == documents.column for each in targets):
        raise InputError(
            f"{option('target')} cannot be {quoted(documents.column)}: it holds the texts"
        )
    vectors = None if embeddings is None else read_embeddings(embeddings, documents)
    words = [stop_words] if isinstance(stop_words, str) else stop_words or ()
    result = fit_texts(documents, ks, vectors, logs, language, words, targets, int(seed), progress)
    if outputs and outputs.file:
        with outputs.staged() as scratch:
            write_rows(result, scratch)
    elif outputs:
        progress("Writing")
        with outputs.staged() as folder:
            cluster_column = write_rows(result, folder / "clustered.csv")
            write_clusters(result, result.clusters, folder / "clusters.csv", cluster_column)
            save(result, folder / "model.npz")
            write_report(result, folder / "report.html")
    return result


def predict_texts(
    model: TextModel | TextClusters | PathLike,
    texts: TextSource,
    *,
    column: str | None = None,
    embeddings: Embeddings = None,
    memory: int | str = "auto",
    out: PathLike | None = None,
    force: bool = False,
    **options: Unpack[shared.ReadingOptions],
) -> LabelledTable:
    """Label texts with the clusters of earlier ones, as `steinhaus predict` does.

    Parameters
    ----------
    model : path, TextModel or the result of `cluster_texts`
    texts, column, embeddings, memory, **options
        As in `cluster_texts`. The column is by default the one that the model was fitted to.
    out : path, optional
        The CSV file for the texts with their `cluster` and `distance`, and the expected value of
        each of the model's targets.
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.

    Examples
    --------
    >>> result = cluster_texts(["disk 1 is full", "login failed", "disk 22 is full"], logs=True)
    >>> predict_texts(result, ["login failed again", "disk 9 is full"]).labels.tolist()
    [1, 0]
    """
    shared.check_options(options, shared.ReadingOptions)
    outputs = plan_file(
        out,
        "predict",
        CSV_ENDINGS,
        [model, texts],
        force,
        sheet=shared.part(options),
        also_read=[embeddings],
    )
    found = load(model) if isinstance(model, str | os.PathLike) else getattr(model, "model", model)
    if not isinstance(found, TextModel):
        raise InputError(
            f"this is not a text model; leave out {option('column')} and {option('embeddings')}"
        )
    budget = shared.memory_budget(memory, out)
    documents = found.read(texts, column, shared.read_options(options), budget)
    result = found.label(documents, embeddings)
    if outputs:
        with outputs.staged() as scratch:
            write_rows(result, scratch, with_expected=True)
    return result
