"""`steinhaus palettize`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from steinhaus.base.errors import InputError, counted
from steinhaus.console import options
from steinhaus.console.options import argument, default_out, flag, out_file, value
from steinhaus.console.output import Printout, table_lines, working

if TYPE_CHECKING:
    from steinhaus.tasks.palettize.api import WeightsReport


def palettize(
    model: Annotated[
        Path, argument("MODEL", "A .safetensors or .npz file, or the index or folder of shards.")
    ],
    bits: Annotated[int | None, value("N", "Bits for each value, 1 to 8.  [default: 8]")] = None,
    group_size: Annotated[
        int | None, value("N", "A table for every N channels.  [default: one per tensor]")
    ] = None,
    block_size: Annotated[
        int | None, value("N", "A scale for every N values. 64 is advised at 4 bits.")
    ] = None,
    keep: Annotated[
        list[str] | None, value("NAME", "Leave these tensors as they are, such as '*embed*'.")
    ] = None,
    include: Annotated[
        list[str] | None, value("NAME", "Palettize these one-dimensional tensors too.")
    ] = None,
    restore: Annotated[
        bool, flag("--restore", "Turn a palettized file back into a plain one.")
    ] = False,
    out: Annotated[Path | None, out_file("model", "palettized.<type>")] = None,
    *,
    common: options.CommonFlags,
) -> Printout:
    """Shrink a model's weights to small tables and packed indices.

    One-dimensional tensors and exact zeros stay as they are.
    """
    if restore and ((bits, group_size, block_size) != (None, None, None) or keep or include):
        raise InputError("--restore reads its settings from the file; give it only --out")
    ending = model.suffix if model.suffix.lower() in (".npz", ".safetensors") else ""
    # Every index has the same name, and its folder that of the model.
    named = model.absolute().parent if model.suffix.lower() == ".json" else model
    out = out or default_out(named, f"{'restored' if restore else 'palettized'}{ending}")
    with working() as progress:
        from steinhaus.tasks.palettize import api as weights

        if restore:
            report = weights.restore_weights(model, out, progress=progress, **common)
        else:
            bits = 8 if bits is None else bits
            report = weights.palettize(
                model,
                out,
                bits,
                group_size=group_size,
                block_size=block_size,
                keep=keep or (),
                include=include or (),
                progress=progress,
                **common,
            )
    changed = sum(not tensor.kept for tensor in report.tensors)
    wrote = (
        f"{'Restored' if restore else 'Palettized'} {changed:,} of "
        f"{counted(len(report.tensors), 'tensor')}. Wrote {out}: {report.bytes_after:,} bytes, "
        f"{report.bytes_after / report.bytes_before:.1%} of {report.bytes_before:,}"
    )
    lines = [] if restore else _tensor_lines(report)
    return Printout([], report.summary(), lines, [*report.notes, wrote])


def _tensor_lines(report: "WeightsReport") -> Iterator[str]:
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
    return table_lines(["tensor", "type", "shape", "bytes", "after", "error"], rows, text_column=0)
