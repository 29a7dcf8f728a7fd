"""`steinhaus predict`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.clusters import PreviousFlags, cluster_lines
from steinhaus.console.options import argument, default_out, out_file
from steinhaus.console.output import Printout, working
from steinhaus.tasks.outliers.command import outlier_lines
from steinhaus.tasks.text.command import EmbeddingsPath, TextColumn


def predict(
    model: Annotated[Path, argument("MODEL", "A model.npz, or the folder that holds it.")],
    table: options.TablePath,
    out: Annotated[Path | None, out_file("CSV or .xlsx file", "predicted.csv")] = None,
    column: TextColumn = None,
    embeddings: EmbeddingsPath = None,
    *,
    tracking: PreviousFlags,
    reading: options.ReadingFlags,
    memory: options.Memory = "auto",
    device: options.Device = "auto",
    common: options.CommonFlags,
) -> Printout:
    """Label a table's rows with the clusters of an earlier one.

    Columns are matched by name, and prepared as they were for the model. It prints each segment's
    share now and then, when the model was fitted, and warns of columns that have drifted. A model
    of texts takes a folder, lines or a table, as the text command does.
    """
    out = out or default_out(table, "predicted.csv")
    with working() as progress:
        progress("Labelling")
        from steinhaus.io.model_file import model_path
        from steinhaus.tables.fit.labelled import LabelledTable
        from steinhaus.tasks.outliers.model import ScoredTable
        from steinhaus.tasks.predict.api import predict_table, tracking_paths
        from steinhaus.tasks.text.api import predict_texts

        path = model_path(model)
        is_plain = device.lower() in ("auto", "cpu") and not any(tracking.values())
        result: LabelledTable | ScoredTable
        if (column or embeddings) and is_plain:  # else the other call says why not
            result = predict_texts(
                path,
                table,
                column=column,
                embeddings=embeddings,
                memory=memory,
                out=out,
                **reading,
                **common,
            )
        else:
            result = predict_table(
                model, table, memory=memory, device=device, out=out, **tracking, **reading, **common
            )
    if isinstance(result, ScoredTable):
        lines = outlier_lines(result)
    else:
        lines = cluster_lines(result, with_outcomes=False)
    ending = f"Wrote {out}"
    if tracking.get("id"):
        ending += ", {} and the report, {}".format(*tracking_paths(out))
    return Printout(result.notes, result.summary(), lines, [ending])
