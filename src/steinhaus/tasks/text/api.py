"""From texts to their topics in one call, and from those to new texts'."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, quoted
from steinhaus.base.public import public
from steinhaus.io.display import Reported, write_report
from steinhaus.io.model_file import load, save
from steinhaus.io.outputs import (
    check_csv_name,
    check_output_file,
    check_outputs,
    staged_file,
    staged_outputs,
)
from steinhaus.tables import options as shared
from steinhaus.tables.fit.choose_k import parse_counts
from steinhaus.tables.fit.model import LabelledTable
from steinhaus.tables.labelled import write_clusters, write_rows
from steinhaus.tables.prepare.outcomes import read_targets
from steinhaus.tasks.text.clustering import TextClustering, fit_texts
from steinhaus.tasks.text.embeddings import read_embeddings
from steinhaus.tasks.text.model import Embeddings, TextModel
from steinhaus.tasks.text.reader import Documents, TextSource, read_documents
from steinhaus.tasks.text.stop_words import LANGUAGES

OUTPUTS = ("clustered.csv", "clusters.csv", "model.npz", "report.html")


@public
@dataclass(frozen=True, repr=False, eq=False)
class TextClusters(TextClustering, Reported):
    """The clusters of some texts. A notebook displays it as the report.

    Attributes
    ----------
    k : int
    labels : ndarray of shape (texts,)
        Each text's cluster; -1 for one with no usable term.
    distances : ndarray of shape (texts,)
        One less the cosine of each text with its centre; NaN for one with no usable term.
    names, sizes : list
        By cluster.
    topics : list of Topic
        Each cluster with its telling terms and typical texts.
    clusters : DataFrame
        The same in short, as in clusters.csv.
    outcomes : list of Outcome
        The rate or mean of each target by cluster, with intervals and a ranking.
    inertia : float
        The sum of the distances.
    notes : list of str
        What was decided.
    model : TextModel
        Labels other texts. `steinhaus.save` writes it.
    """

    def predict(self, texts: TextSource, embeddings: Embeddings = None) -> np.ndarray:
        """The cluster of each of some other texts."""
        return self.model.predict(texts, embeddings)

    def report(self, is_page: bool = True) -> str:
        from steinhaus.tasks.text.report import topics_report

        return topics_report(self, is_page)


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
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
    **options: Unpack[shared.ReadingOptions],
) -> TextClusters:
    """Cluster documents or log lines, as `steinhaus text` does.

    Parameters
    ----------
    texts : path, DataFrame or strings
        A folder of documents, a file with one in each line, a table, or the texts themselves.
    k : int, range or "auto"
        The number of clusters, or those to choose from.
    column : str, optional
        Where a table has its texts. By default its wordiest column.
    logs : bool
        Mask numbers, addresses, paths and IDs, so that lines group by kind.
    embeddings : path or ndarray, optional
        One vector for each text, clustered in place of its terms.
    language : {"auto", "english", "german", "none"}
        Whose stop words to drop.
    stop_words : words
        Further words to drop.
    target : names, optional
        Columns of outcomes to measure by cluster. "COLUMN=VALUE" counts one value.
    out : path, optional
        The folder for the labelled texts, the clusters, the model and the report.
    seed, progress, sep, decimal, header_row, encoding, sheet, missing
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
    progress("Reading")
    documents = read_documents(texts, column, shared.read_options(options))
    inputs = _inputs(documents, embeddings)
    if out is not None:
        check_outputs(Path(out), OUTPUTS, inputs)
    targets = read_targets(documents.table, target)
    if any(each.column == documents.column for each in targets):
        raise InputError(f"{quoted(documents.column)} holds the texts; give --target another")
    fit = fit_texts(
        documents,
        ks,
        vectors=None if embeddings is None else read_embeddings(embeddings, len(documents.table)),
        is_log=logs,
        language=language,
        stop_words=[stop_words] if isinstance(stop_words, str) else stop_words or (),
        targets=targets,
        seed=int(seed),
        progress=progress,
    )
    result = TextClusters(**vars(fit))
    if out is not None:
        progress("Writing")
        with staged_outputs(Path(out), inputs) as folder:
            cluster_column = write_rows(result, folder / "clustered.csv")
            write_clusters(result, result.clusters, folder / "clusters.csv", cluster_column)
            save(result, folder / "model.npz")
            write_report(result, folder / "report.html")
    return result


def predict_texts(
    model: TextModel | TextClusters | str | os.PathLike[str],
    texts: TextSource,
    *,
    column: str | None = None,
    embeddings: Embeddings = None,
    out: str | os.PathLike[str] | None = None,
    **options: Unpack[shared.ReadingOptions],
) -> LabelledTable:
    """Label texts with the clusters of earlier ones, as `steinhaus predict` does.

    Parameters
    ----------
    model : path, TextModel or the result of `cluster_texts`
    texts, column, embeddings, sep, decimal, header_row, encoding, sheet, missing
        As in `cluster_texts`. The column is by default the one that the model was fitted to.
    out : path, optional
        The CSV file for the texts with their `cluster` and `distance`, and the expected value of
        each of the model's targets.

    Examples
    --------
    >>> result = cluster_texts(["disk 1 is full", "login failed", "disk 22 is full"], logs=True)
    >>> predict_texts(result, ["login failed again", "disk 9 is full"]).labels.tolist()
    [1, 0]
    """
    shared.check_options(options, shared.ReadingOptions)
    check_csv_name(out)
    inputs = [Path(model)] if isinstance(model, str | os.PathLike) else []
    found = load(inputs[0]) if inputs else getattr(model, "model", model)
    if not isinstance(found, TextModel):
        raise InputError("this is no model of texts; leave out --column and --embeddings")
    documents = read_documents(texts, column, shared.read_options(options), found.column)
    inputs += _inputs(documents, embeddings)
    if out is not None:
        check_output_file(Path(out), inputs)
    result = found.label(documents, embeddings)
    if out is not None:
        with staged_file(Path(out), inputs) as scratch:
            write_rows(result, scratch, with_expected=True)
    return result


def _inputs(documents: Documents, embeddings: Embeddings) -> list[Path]:
    vectors = [Path(embeddings)] if isinstance(embeddings, str | os.PathLike) else []
    return [*shared.input_paths(documents.table), *documents.files, *filter(Path.exists, vectors)]
