"""`steinhaus text`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.console import output
from steinhaus.console import table_options as options
from steinhaus.console.options import out_folder

Column = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of a table that holds the texts.")
]
Embeddings = Annotated[
    Path | None,
    typer.Option(metavar="FILE.npy", help="One vector for each text, used in place of its terms."),
]


def text(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A folder of documents, a file with one in each line, or a table; "
            "- reads standard input.",
        ),
    ],
    k: options.Counts = "auto",
    out: Annotated[Path | None, out_folder("clusters")] = None,
    column: Column = None,
    logs: Annotated[
        bool, typer.Option("--logs", help="Mask numbers, addresses and IDs, to group by kind.")
    ] = False,
    embeddings: Embeddings = None,
    language: Annotated[
        str, typer.Option(metavar="NAME", help="Whose stop words: auto, english, german or none.")
    ] = "auto",
    stop_words: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Further words to drop.")
    ] = None,
    target: options.Target = None,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    seed: output.Seed = 0,
    json: output.Json = False,
) -> None:
    """Find the topics of documents, or the kinds of log lines.

    Writes report.html, clustered.csv (the texts or their files, plus cluster and distance),
    clusters.csv (each cluster's name and terms) and model.npz (for predict).
    """
    out = out or output.default_folder(source, "clusters")
    with output.working("texts") as progress:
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
            seed=seed,
            out=out,
            progress=progress,
            **options.given(context),
        )
    for note in result.notes:
        output.note(note)
    if json:
        output.print_json(result.summary())
    else:
        options.print_clusters(result)
    output.note(f"Wrote {', '.join(OUTPUTS[:-1])} and the report, {out / OUTPUTS[-1]}")
