"""`steinhaus text`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.clusters import cluster_lines
from steinhaus.console.options import argument, default_out, flag, out_folder, value
from steinhaus.console.output import Printout, working, wrote_report

TextColumn = Annotated[str | None, value("COLUMN", "The column of a table that holds the texts.")]
EmbeddingsPath = Annotated[
    Path | None, value("FILE.npy", "One vector for each text, used in place of its terms.")
]


def text(
    source: Annotated[
        str,
        argument(
            "INPUT",
            "A folder of documents, a file with one in each line, or a table; "
            "- reads standard input.",
        ),
    ],
    k: options.ClusterCount = "auto",
    out: Annotated[Path | None, out_folder("clusters")] = None,
    column: TextColumn = None,
    logs: Annotated[
        bool, flag("--logs", "Mask numbers, addresses and IDs, to group by kind.")
    ] = False,
    embeddings: EmbeddingsPath = None,
    language: Annotated[
        str, value("NAME", "Whose stop words: auto, english, german or none.")
    ] = "auto",
    stop_words: Annotated[list[str] | None, value("A,B", "Further words to drop.")] = None,
    target: options.TargetColumns = None,
    *,
    reading: options.ReadingFlags,
    memory: Annotated[
        str, value("SIZE", "The most memory, such as 4GB; more text is refused.")
    ] = "auto",
    common: options.SeededFlags,
) -> Printout:
    """Find the topics of documents, or the kinds of log lines.

    Writes report.html, clustered.csv (the texts or their files, plus cluster and distance),
    clusters.csv (each cluster's name and terms) and model.npz (for predict).
    """
    out = out or default_out(source, "clusters")
    with working("texts") as progress:
        from steinhaus.tasks.text.api import OUTPUTS, cluster_texts

        result = cluster_texts(
            source,
            k,
            column=column,
            logs=logs,
            embeddings=embeddings,
            language=language,
            stop_words=stop_words or (),
            target=target,
            memory=memory,
            out=out,
            progress=progress,
            **reading,
            **common,
        )
    wrote = wrote_report(OUTPUTS, out)
    return Printout(result.notes, result.summary(), cluster_lines(result), [wrote])
