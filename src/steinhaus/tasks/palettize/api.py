"""Palettizing a model's weights, and restoring them, in one call each."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, counted, quoted
from steinhaus.base.public import public
from steinhaus.io.outputs import staged_file
from steinhaus.tasks.palettize import models
from steinhaus.tasks.palettize.models import TensorReport
from steinhaus.tasks.palettize.tensors.base import TensorFile, TensorWriter
from steinhaus.tasks.palettize.tensors.reader import open_tensors

_WORTH_A_NOTE = {
    models.NOT_FINITE: "it holds infinity or NaN",
    models.OUT_OF_RANGE: "its values are above 1e100 or all below 1e-100",
}


@public
@dataclass(frozen=True)
class WeightsReport:
    """What `palettize` or `restore_weights` did.

    Attributes
    ----------
    tensors : list of TensorReport
        Each with its `name`, `dtype`, `shape`, `bytes_before`, `bytes_after`, `squared_error`,
        `relative_error`, and `kept`: None, or why it passed through unchanged.
    bytes_before, bytes_after : int
        The sizes of the two files.
    """

    tensors: list[TensorReport]
    bytes_before: int
    bytes_after: int

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Kept {quoted(tensor.name)} as it is: {_WORTH_A_NOTE[tensor.kept]}."
            for tensor in self.tensors
            if tensor.kept in _WORTH_A_NOTE
        ]
        if count := sum(tensor.kept == models.NO_SAVING for tensor in self.tensors):
            notes.append(
                f"Kept {counted(count, 'tensor')} whose tables would outweigh the saving; "
                "raise --group-size or lower --bits."
            )
        return notes

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self) | {"notes": self.notes}


def palettize(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    bits: int = 8,
    *,
    group_size: int | None = None,
    keep: str | Sequence[str] = (),
    progress: Callable[[str], object] = lambda step: None,
) -> WeightsReport:
    """Replace large float tensors by tables and packed indices, as `steinhaus palettize` does.

    Parameters
    ----------
    model, out : path
        A .safetensors or .npz file, and the file of the same format to write.
    bits : int
        From 1 to 8, for each value.
    group_size : int, optional
        Give each so many channels, along the first axis, a table of their own.
    keep : str or list of str
        Tensors to leave as they are: names, or patterns such as "*norm*".
    progress : callable
        Called with a few words at each step.

    Examples
    --------
    >>> import numpy as np
    >>> folder = getfixture("tmp_path")
    >>> np.savez(folder / "model.npz", w=np.linspace(-1, 1, 4000, dtype="float32"))
    >>> [tensor] = palettize(folder / "model.npz", folder / "small.npz", bits=4).tensors
    >>> tensor.bytes_before, tensor.bytes_after, round(tensor.relative_error, 2)
    (16000, 2064, 0.06)
    """
    bits = check_integer("bits", bits, 1, 8)
    size = None if group_size is None else check_integer("group_size", group_size, 1)
    patterns = [keep] if isinstance(keep, str) else list(keep)
    return _rewrite(
        Path(model),
        Path(out),
        lambda source, writer: models.palettize_tensors(
            source, writer, bits, size, patterns, progress
        ),
    )


def restore_weights(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    progress: Callable[[str], object] = lambda step: None,
) -> WeightsReport:
    """Write a file with the original's names, types, shapes and metadata from a palettized one."""
    return _rewrite(
        Path(model),
        Path(out),
        lambda source, writer: models.restore_tensors(source, writer, progress),
    )


def _rewrite(
    model: Path, out: Path, job: Callable[[TensorFile, TensorWriter], list[TensorReport]]
) -> WeightsReport:
    with open_tensors(model) as source:
        if out.suffix.lower() in {".npz", ".safetensors"} - {source.suffix}:
            raise InputError(f"the output has the input's format; end --out in {source.suffix}")
        with staged_file(out, [model]) as scratch, source.rewritten(scratch) as writer:
            tensors = job(source, writer)
    return WeightsReport(tensors, model.stat().st_size, out.stat().st_size)
