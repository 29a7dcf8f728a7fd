"""Palettizing a model's weights, and restoring them, in one call each."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, counted, option, quoted, reading_as
from steinhaus.base.public import public
from steinhaus.io.outputs import plan_file
from steinhaus.tasks.palettize import weights
from steinhaus.tasks.palettize.npz import NpzFile
from steinhaus.tasks.palettize.safetensors import SafetensorsFile
from steinhaus.tasks.palettize.tensor_file import TensorFile
from steinhaus.tasks.palettize.weights import TensorReport

_WORTH_A_NOTE = {
    weights.NOT_FINITE: "it holds infinity or NaN",
    weights.OUT_OF_RANGE: "its values are above 1e100 or all below 1e-100",
}


@public
@dataclass(frozen=True)
class WeightsReport:
    """What `palettize` or `restore_weights` did.

    Attributes
    ----------
    tensors : list of TensorReport
        Each with its `name`, `dtype`, `shape`, `bytes_before`, `bytes_after`, `squared_error`,
        `relative_error`, `n_tables`, and `kept`: None, or why it passed through unchanged.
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
        if count := sum(tensor.kept == weights.NO_SAVING for tensor in self.tensors):
            notes.append(
                f"Kept {counted(count, 'tensor')} whose tables would outweigh the saving; "
                f"raise {option('group_size')} or lower {option('bits')}."
            )
        vectors = sum(t.bytes_before for t in self.tensors if t.kept == weights.VECTOR)
        if 2 * vectors > self.bytes_before:
            notes.append(
                "Most of the file is one-dimensional tensors, which were kept; "
                f"{option('include', '*')} palettizes them too."
            )
        return notes

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
        return asdict(self) | {"notes": self.notes}


def palettize(
    model: PathLike,
    out: PathLike,
    bits: int = 8,
    *,
    group_size: int | None = None,
    keep: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    force: bool = False,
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
        Give each group of this many channels, along the first axis, its own table. A tensor
        gets one table if groups would add noise to one of its columns.
    keep : str or list of str
        Tensors to leave as they are: names, or patterns such as "*embed*".
    include : str or list of str
        One-dimensional tensors to palettize too, named in the same way.
    force : bool
        Replace an earlier output that was changed.
    progress : callable
        Called with a few words at each step.

    Examples
    --------
    >>> import numpy as np
    >>> folder = getfixture("tmp_path")
    >>> np.savez(folder / "model.npz", w=np.linspace(-1, 1, 4000, dtype="f4").reshape(40, -1))
    >>> [tensor] = palettize(folder / "model.npz", folder / "small.npz", bits=4).tensors
    >>> tensor.bytes_before, tensor.bytes_after, round(tensor.relative_error, 2)
    (16000, 2064, 0.06)
    """
    bits = check_integer("bits", bits, 1, 8)
    size = None if group_size is None else check_integer("group_size", group_size)
    keep, include = (
        [names] if isinstance(names, str) else list(names) for names in (keep, include)
    )
    with _rewriting(Path(model), out, "palettize", force) as file:
        tensors = weights.palettize_tensors(file, bits, size, keep, include, progress)
    return WeightsReport(tensors, Path(model).stat().st_size, Path(out).stat().st_size)


def restore_weights(
    model: PathLike,
    out: PathLike,
    *,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> WeightsReport:
    """Write a file with the original's names, types, shapes and metadata from a palettized one."""
    with _rewriting(Path(model), out, "restore", force) as file:
        tensors = weights.restore_tensors(file, progress)
    return WeightsReport(tensors, Path(model).stat().st_size, Path(out).stat().st_size)


@contextlib.contextmanager
def _rewriting(path: Path, out: PathLike, job: str, force: bool) -> Iterator[TensorFile]:
    """Open a model, whose content tells its format, and write the new file to `out`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    with file:
        start = file.read(9)
        if start.startswith(b"version h"):
            raise InputError("the file is a Git LFS pointer; fetch the model with `git lfs pull`")
        is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and start[8:] != b"{":
            raise InputError(f"{str(path)!r} is neither .safetensors nor .npz; convert it to one")
        with reading_as(".npz" if is_zip else ".safetensors"):
            tensors = NpzFile(file) if is_zip else SafetensorsFile(file)
        outputs = plan_file(out, job, [tensors.suffix, ""], [path], force)
        with outputs.staged() as scratch, tensors.rewriting(scratch):
            yield tensors
