"""`steinhaus palettize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steinhaus.base.errors import InputError, counted
from steinhaus.console import output
from steinhaus.console.options import IdleSeed, out_file

if TYPE_CHECKING:
    from steinhaus.tasks.palettize.api import WeightsReport


def palettize(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A .safetensors or .npz file.")],
    bits: Annotated[
        int | None, typer.Option(metavar="N", help="Bits for each value, 1 to 8.  [default: 8]")
    ] = None,
    group_size: Annotated[
        int | None,
        typer.Option(metavar="N", help="A table for every N channels.  [default: one per tensor]"),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Leave these tensors as they are, such as '*norm*'."),
    ] = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Turn a palettized file back into a plain one.")
    ] = False,
    out: Annotated[Path | None, out_file("model", "palettized.<type>")] = None,
    seed: IdleSeed = 0,
    json: output.Json = False,
) -> None:
    """Shrink a model's weights to small tables and packed indices.

    Each table's squared error is within 0.1% of the least possible.
    """
    if restore and (bits is not None or group_size is not None or keep):
        raise InputError("--restore reads its settings from the file; give it only --out")
    out = out or Path(f"{model.stem}-{'restored' if restore else 'palettized'}{model.suffix}")
    with output.working() as progress:
        from steinhaus.tasks.palettize import api as weights

        if restore:
            report = weights.restore_weights(model, out, progress=progress)
        else:
            bits = 8 if bits is None else bits
            report = weights.palettize(
                model, out, bits, group_size=group_size, keep=keep or (), progress=progress
            )
    if json:
        output.print_json(report.summary())
    elif not restore:
        _print_tensors(report)
    for note in report.notes:
        output.note(note)
    changed = sum(not tensor.kept for tensor in report.tensors)
    output.note(
        f"{'Restored' if restore else 'Palettized'} {changed:,} of "
        f"{counted(len(report.tensors), 'tensor')}. Wrote {out}: {report.bytes_after:,} bytes, "
        f"{report.bytes_after / report.bytes_before:.1%} of {report.bytes_before:,}"
    )


def _print_tensors(report: "WeightsReport") -> None:
    rows = [
        [
            tensor.name,
            tensor.dtype,
            "x".join(map(str, tensor.shape)),
            f"{tensor.bytes_before:,}",
            f"{tensor.bytes_after:,}",
            f"kept: {tensor.kept}" if tensor.kept else f"{tensor.relative_error:.2%}",
        ]
        for tensor in report.tensors
    ]
    output.print_table(["tensor", "type", "shape", "bytes", "after", "error"], rows, text_column=0)
