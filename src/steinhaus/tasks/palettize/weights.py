"""A whole file of tensors, palettized or restored; docs/palettize.md describes the result."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from steinhaus.base.errors import InputError, option, quoted, reading_as
from steinhaus.io.members import is_shape
from steinhaus.tasks.palettize import palettes
from steinhaus.tasks.palettize.palettes import ROUNDINGS, PaletteLayout, restore_values
from steinhaus.tasks.palettize.tensor_file import MOST_VALUES, TensorEntry, TensorFile

KEY, VERSION = "steinhaus.palettized", 1
PALETTE, INDICES = "::palette", "::indices"
MOST_KEPT_VALUES = 512
NOT_FINITE, OUT_OF_RANGE, NO_SAVING = "infinity or NaN", "extreme values", "no smaller"
VECTOR = "one-dimensional"
# Beyond these sizes, which only float64 reaches, sums of squares leave its range.
_SMALLEST, _LARGEST = 1e-100, 1e100


@dataclass(frozen=True)
class TensorReport:
    """What became of one tensor.

    Attributes
    ----------
    dtype : str
        As safetensors names it, such as "BF16".
    kept : str or None
        Why the tensor passed through unchanged, if it did.
    squared_error : float
        Summed over the values, between the original and what restoring gives.
    relative_error : float
        The length of the difference over the length of the original.
    n_tables : int
        One for each group, or one in all if groups would have added noise.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes_before: int
    bytes_after: int
    kept: str | None = None
    squared_error: float = 0.0
    relative_error: float = 0.0
    n_tables: int = 0


def _with_progress(file: TensorFile, progress: Callable[[str], object]) -> Iterator[TensorEntry]:
    total = sum(entry.n_bytes for entry in file.entries.values())
    done = 0
    shown = -1
    for entry in file.entries.values():
        if (tenths := 10 * done // (total + 1)) > shown:
            progress(f"{10 * tenths}% of the weights")
            shown = tenths
        done += entry.n_bytes
        yield entry


def _pass_through(file: TensorFile, entry: TensorEntry, reason: str) -> TensorReport:
    file.copy(entry)
    return TensorReport(entry.name, entry.kind, entry.shape, entry.n_bytes, entry.n_bytes, reason)


def palettize_tensors(
    file: TensorFile,
    bits: int,
    group_size: int | None,
    keep: Sequence[str],
    include: Sequence[str],
    progress: Callable[[str], object],
) -> list[TensorReport]:
    _check_names(file, {"keep": keep, "include": include})
    reports, layouts = [], {}
    for entry in _with_progress(file, progress):
        if entry.kind not in ROUNDINGS:
            report = _pass_through(file, entry, "other type")
        elif entry.n_values <= MOST_KEPT_VALUES:
            report = _pass_through(file, entry, "small")
        elif _matches(entry.name, keep):
            report = _pass_through(file, entry, "--keep")
        elif max(entry.shape) == entry.n_values and not _matches(entry.name, include):
            # Norms, biases and running statistics take little space, and each scales a channel.
            report = _pass_through(file, entry, VECTOR)
        else:
            n_channels = entry.shape[0]
            size = min(group_size, n_channels) if group_size and entry.shape[1:] else n_channels
            report, layout = _palettize(file, entry, PaletteLayout(entry.shape, bits, size))
            if not report.kept:
                layouts[entry.name] = layout._asdict()
        reports.append(report)
    file.metadata[KEY] = json.dumps({"version": VERSION, "tensors": layouts})
    return reports


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _check_names(file: TensorFile, settings: dict[str, Sequence[str]]) -> None:
    if KEY in file.metadata:
        undo = option("restore_weights", flag="--restore")
        raise InputError(f"the file is palettized already; {undo} gives the model back")
    for name in file.entries:
        if name + PALETTE in file.entries or name + INDICES in file.entries:
            raise InputError(f"the names for the parts of {quoted(name)} are taken; rename it")
    for setting, patterns in settings.items():
        for pattern in patterns:
            if not any(_matches(name, [pattern]) for name in file.entries):
                raise InputError(
                    f"{option(setting, pattern)} matches no tensor; try a pattern with *"
                )


def _palettize(
    file: TensorFile, entry: TensorEntry, layout: PaletteLayout
) -> tuple[TensorReport, PaletteLayout]:
    n_bytes = layout.n_index_bytes
    n_bytes += math.prod(layout.palette_shape) * (entry.n_bytes // entry.n_values)
    if n_bytes >= entry.n_bytes and layout.palette_shape[0] > 1:
        return _pass_through(file, entry, NO_SAVING), layout
    values = palettes.as_numbers(file.read(entry), entry.kind)
    largest = float(np.maximum(values.max(), -values.min()))
    if not math.isfinite(largest):
        return _pass_through(file, entry, NOT_FINITE), layout
    if largest and not _SMALLEST < largest < _LARGEST:
        return _pass_through(file, entry, OUT_OF_RANGE), layout
    layout, (palette, packed, error) = palettes.palettize_in_groups(values, entry.kind, layout)
    file.add(entry.name + PALETTE, entry.kind, palette)
    file.add(entry.name + INDICES, "U8", packed)
    sizes = entry.n_bytes, palette.nbytes + packed.nbytes
    relative = error and math.sqrt(error / np.einsum("i,i", values, values, dtype=np.float64))
    described = entry.name, entry.kind, entry.shape
    return TensorReport(*described, *sizes, None, error, relative, len(palette)), layout


def restore_tensors(file: TensorFile, progress: Callable[[str], object]) -> list[TensorReport]:
    layouts = _read_layouts(file)
    reports = []
    del file.metadata[KEY]
    parts = {name + part for name in layouts for part in (PALETTE, INDICES)}
    for entry in _with_progress(file, progress):
        if entry.name not in parts:
            reports.append(_pass_through(file, entry, "not palettized"))
        elif entry.name.endswith(PALETTE):
            name = entry.name.removesuffix(PALETTE)
            layout = layouts[name]
            packed = file.entries[name + INDICES]
            file.add(name, entry.kind, restore_values(file.read(entry), file.read(packed), layout))
            after = layout.n_values * entry.n_bytes // entry.n_values
            before = entry.n_bytes + packed.n_bytes
            reports.append(TensorReport(name, entry.kind, layout.shape, before, after))
    return reports


def _read_layouts(file: TensorFile) -> dict[str, PaletteLayout]:
    if KEY not in file.metadata:
        raise InputError("the file is not palettized, so there is nothing to restore")
    with reading_as("as a palettized model"):
        description = json.loads(file.metadata[KEY])
        if description["version"] != VERSION:
            raise InputError("the file is from a later steinhaus; upgrade to restore it")
        layouts = {
            name: PaletteLayout(tuple(fields["shape"]), fields["bits"], fields["group_size"])
            for name, fields in description["tensors"].items()
        }
        for name, layout in layouts.items():
            if not _is_consistent(file, name, layout):
                raise ValueError(f"the parts of {quoted(name)} do not match its metadata")
    return layouts


def _is_consistent(file: TensorFile, name: str, layout: PaletteLayout) -> bool:
    palette, packed = file.entries.get(name + PALETTE), file.entries.get(name + INDICES)
    return (
        name not in file.entries
        and is_shape(layout.shape)
        and is_shape([layout.bits, layout.group_size])
        and 1 <= layout.bits <= 8
        and min(len(layout.shape), layout.group_size) > 0
        and 0 < layout.n_values <= MOST_VALUES
        and palette is not None
        and packed is not None
        and (palette.kind in ROUNDINGS and palette.shape == layout.palette_shape)
        and (packed.kind, packed.shape) == ("U8", (layout.n_index_bytes,))
    )
