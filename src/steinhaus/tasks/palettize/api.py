"""Palettizing a model's weights, and restoring them, in one call each."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_integer
from steinhaus.base.errors import InputError, counted, option, quoted, reading_as
from steinhaus.base.public import public
from steinhaus.io.outputs import plan_file, plan_folder
from steinhaus.tasks.palettize import weights
from steinhaus.tasks.palettize.in_memory import DictAsNpz, DictAsSafetensors
from steinhaus.tasks.palettize.npz import NpzFile
from steinhaus.tasks.palettize.safetensors import SafetensorsFile
from steinhaus.tasks.palettize.scaled import LARGEST_BLOCK, SMALLEST_BLOCK
from steinhaus.tasks.palettize.shards import find_checkpoint, is_sharded
from steinhaus.tasks.palettize.tensor_file import TensorFile
from steinhaus.tasks.palettize.weights import Settings, TensorReport

Progress = Callable[[str], object]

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
        The sizes of the input's files, or of a dict's tensors, and of the output's files.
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
    model: PathLike | Mapping[str, object],
    out: PathLike,
    bits: int = 8,
    *,
    group_size: int | None = None,
    block_size: int | None = None,
    keep: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> WeightsReport:
    """Replace large float tensors by tables and packed indices, as `steinhaus palettize` does.

    Parameters
    ----------
    model : path or dict
        A .safetensors or .npz file; the index.json of a sharded checkpoint, or its folder; or a
        dict of NumPy arrays or PyTorch tensors.
    out : path
        The file of the same format to write, or the folder for shards. For a dict, its ending
        chooses the format.
    bits : int
        From 1 to 8, for each value.
    group_size : int, optional
        Give each group of this many channels, along the first axis, its own table. A tensor
        gets one table if groups would add noise to one of its columns.
    block_size : int, optional
        Give each block of this many values its own scale, in place of groups. 64 adds about 0.2
        bits to each value, and is advised at 4 bits.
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
    if block_size is not None:
        block_size = check_integer("block_size", block_size, SMALLEST_BLOCK, LARGEST_BLOCK)
        if size:
            raise InputError(f"give {option('block_size')} or {option('group_size')}, not both")
    settings = Settings(bits, size, block_size, keep, include)
    job = _ShardJob(
        "palettize",
        lambda files: weights.check_names(files, settings),
        lambda file, progress: weights.palettize_tensors(file, settings, progress),
    )
    if not isinstance(model, Mapping):
        return _rewrite(model, out, job, force, progress)
    file = DictAsNpz(model) if Path(out).suffix.lower() == ".npz" else DictAsSafetensors(model)
    tensors = _rewrite_file(file, [], out, job, force, progress)
    return WeightsReport(tensors, sum(t.bytes_before for t in tensors), Path(out).stat().st_size)


def restore_weights(
    model: PathLike,
    out: PathLike,
    *,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> WeightsReport:
    """Write the original's names, types, shapes and metadata from a palettized file or folder."""
    job = _ShardJob("restore", lambda files: None, weights.restore_tensors)
    return _rewrite(model, out, job, force, progress)


class _ShardJob(NamedTuple):
    name: str
    check: Callable[[list[TensorFile]], None]
    run: Callable[[TensorFile, Progress], list[TensorReport]]


def _rewrite(
    model: PathLike, out: PathLike, job: _ShardJob, force: bool, progress: Progress
) -> WeightsReport:
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"the model is a {type(model).__name__}; give a path, or to palettize a dict of "
            "tensors such as model.state_dict()"
        )
    if is_sharded(path := Path(model)):
        return _rewrite_shards(path, Path(out), job, force, progress)
    with _opened(path) as file:
        tensors = _rewrite_file(file, [path], out, job, force, progress)
    return WeightsReport(tensors, path.stat().st_size, Path(out).stat().st_size)


def _rewrite_file(
    file: TensorFile,
    sources: list[Path],
    out: PathLike,
    job: _ShardJob,
    force: bool,
    progress: Progress,
) -> list[TensorReport]:
    outputs = plan_file(out, job.name, [file.suffix, ""], sources, force)
    job.check([file])
    with outputs.staged() as scratch, file.rewriting(scratch):
        return job.run(file, progress)


def _rewrite_shards(
    path: Path, out: Path, job: _ShardJob, force: bool, progress: Progress
) -> WeightsReport:
    checkpoint = find_checkpoint(path)
    names = [file.name for file in checkpoint.paths]
    if out.suffix.lower() in (".safetensors", ".npz", ".json"):
        raise InputError(f"shards are written to a folder; give {option('out')} the name of one")
    outputs = plan_folder(out, job.name, names, checkpoint.paths, force)
    assert outputs is not None
    headers = _headers(checkpoint.shards)
    checkpoint.check(headers)
    job.check(list(headers.values()))
    tensors = []
    with outputs.staged() as scratch:
        for shard in checkpoint.shards:
            with _opened(shard) as file, file.rewriting(scratch / shard.name):
                tensors += job.run(file, functools.partial(_within, shard.name, progress))
        checkpoint.write_index(scratch, _headers([scratch / name for name in headers]))
    before = sum(file.stat().st_size for file in checkpoint.paths)
    return WeightsReport(tensors, before, sum((out / name).stat().st_size for name in names))


def _within(shard: str, progress: Progress, step: str) -> None:
    progress(f"{step} in {shard}")


def _headers(shards: list[Path]) -> dict[str, TensorFile]:
    """Return the files by name, closed, as there may be hundreds."""
    files = {}
    for shard in shards:
        try:
            with _opened(shard) as file:
                files[shard.name] = file
        except InputError as error:
            raise InputError(f"shard {quoted(shard.name)}: {error}") from None
    return files


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TensorFile]:
    """Open a model, whose content tells its format."""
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
        yield tensors
