"""A whole file of tensors, palettized or restored; docs/palettize.md describes the result."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option, quoted, reading_as
from steinhaus.io.members import is_shape
from steinhaus.tasks.palettize import palettes, scaled
from steinhaus.tasks.palettize.palettes import ROUNDINGS, PaletteLayout, restore_values
from steinhaus.tasks.palettize.scaled import ScaledLayout
from steinhaus.tasks.palettize.tensor_file import MOST_VALUES, STORAGE, TensorEntry, TensorFile

KEY = "steinhaus.palettized"
# A file without scales keeps the first version, so that every release restores it.
PLAIN_VERSION, SCALED_VERSION = 1, 2
PARTS = "palette", "indices", "scales", "columns"
MOST_KEPT_VALUES = 512
NOT_FINITE, OUT_OF_RANGE, NO_SAVING = "infinity or NaN", "extreme values", "no smaller"
VECTOR = "one-dimensional"
# Beyond these sizes, which only float64 reaches, sums of squares leave its range.
_SMALLEST, _LARGEST = 1e-100, 1e100

Layout = PaletteLayout | ScaledLayout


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


class Settings(NamedTuple):
    bits: int
    group_size: int | None
    block_size: int | None
    keep: Sequence[str]
    include: Sequence[str]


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
    file: TensorFile, settings: Settings, progress: Callable[[str], object]
) -> list[TensorReport]:
    """Palettize a file that has passed `check_names`."""
    keep, include = settings.keep, settings.include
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
            report, layout = _palettize(file, entry, settings)
            if layout:
                layouts[entry.name] = layout._asdict()
        reports.append(report)
    has_scales = any("block_size" in fields for fields in layouts.values())
    version = SCALED_VERSION if has_scales else PLAIN_VERSION
    file.metadata[KEY] = json.dumps({"version": version, "tensors": layouts})
    return reports


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def check_names(files: Sequence[TensorFile], settings: Settings) -> None:
    """Check the files of one model."""
    if any(KEY in file.metadata for file in files):
        undo = option("restore_weights", flag="--restore")
        raise InputError(f"the file is palettized already; {undo} gives the model back")
    names = {name: None for file in files for name in file.entries}
    parts = PARTS if settings.block_size else PARTS[:2]
    for name in names:
        if any(f"{name}::{part}" in names for part in parts):
            raise InputError(f"the names for the parts of {quoted(name)} are taken; rename it")
    for setting, patterns in ("keep", settings.keep), ("include", settings.include):
        for pattern in patterns:
            if not any(_matches(name, [pattern]) for name in names):
                raise InputError(
                    f"{option(setting, pattern)} matches no tensor; try a pattern with *"
                )


def _parts(layout: Layout, kind: str) -> dict[str, tuple[str, tuple[int, ...]]]:
    return layout.parts if isinstance(layout, ScaledLayout) else layout.parts_for(kind)


def _size(layout: Layout, kind: str) -> int:
    parts = _parts(layout, kind).values()
    return sum(np.dtype(STORAGE[kind]).itemsize * math.prod(shape) for kind, shape in parts)


def _palettize(
    file: TensorFile, entry: TensorEntry, settings: Settings
) -> tuple[TensorReport, Layout | None]:
    n_channels = entry.shape[0]
    size = min(settings.group_size or n_channels, n_channels) if entry.shape[1:] else n_channels
    plain = PaletteLayout(entry.shape, settings.bits, size)
    if _size(plain, entry.kind) >= entry.n_bytes and size < n_channels:
        return _pass_through(file, entry, NO_SAVING), None
    values = palettes.as_numbers(file.read(entry), entry.kind)
    largest = float(np.maximum(values.max(), -values.min()))
    if not math.isfinite(largest):
        return _pass_through(file, entry, NOT_FINITE), None
    if largest and not _SMALLEST < largest < _LARGEST:
        return _pass_through(file, entry, OUT_OF_RANGE), None
    layout, parts, error = _fit(values, entry, plain, settings.block_size, largest)
    for part, (kind, _) in _parts(layout, entry.kind).items():
        file.add(f"{entry.name}::{part}", kind, parts[part])
    sizes = entry.n_bytes, _size(layout, entry.kind)
    relative = error and math.sqrt(error / np.einsum("i,i", values, values, dtype=np.float64))
    described = entry.name, entry.kind, entry.shape
    return TensorReport(*described, *sizes, None, error, relative, len(parts["palette"])), layout


def _fit(
    values: Array, entry: TensorEntry, plain: PaletteLayout, block_size: int | None, largest: float
) -> tuple[Layout, dict[str, Array], float]:
    """Return the layout, its tensors and the squared error."""
    if block_size and not _has_few_values(values, 2**plain.bits):
        wanted = ScaledLayout(entry.shape, plain.bits, block_size, entry.kind)
        if _size(wanted, entry.kind) < entry.n_bytes:
            layout, parts = scaled.palettize_scaled(values, wanted, largest)
            restored = scaled.restore_scaled(parts, layout)
            return layout, parts, scaled.squared_error(values, restored, entry.kind)
    plain, (palette, packed, error) = palettes.palettize_in_groups(values, entry.kind, plain)
    return plain, {"palette": palette, "indices": packed}, error


def _has_few_values(values: Array, count: int) -> bool:
    """Return whether a table holds all distinct values, so that scales could only add error."""
    return all(len(np.unique(some)) <= count for some in (values[: 16 * count], values))


def restore_tensors(file: TensorFile, progress: Callable[[str], object]) -> list[TensorReport]:
    layouts = _read_layouts(file)
    reports = []
    del file.metadata[KEY]
    stored = {f"{name}::{part}" for name, layout in layouts.items() for part in _parts(layout, "")}
    for entry in _with_progress(file, progress):
        name, _, part = entry.name.rpartition("::")
        if entry.name not in stored:
            reports.append(_pass_through(file, entry, "not palettized"))
        elif part == "palette":
            layout, kind = layouts[name], entry.kind
            parts = {p: file.read(file.entries[f"{name}::{p}"]) for p in _parts(layout, kind)}
            if isinstance(layout, ScaledLayout):
                kind, values = layout.dtype, scaled.restore_scaled(parts, layout)
            else:
                values = restore_values(parts["palette"], parts["indices"], layout)
            file.add(name, kind, values)
            sizes = _size(layout, kind), values.nbytes
            reports.append(TensorReport(name, kind, layout.shape, *sizes))
    return reports


def _read_layouts(file: TensorFile) -> dict[str, Layout]:
    if KEY not in file.metadata:
        raise InputError("the file is not palettized, so there is nothing to restore")
    layouts: dict[str, Layout] = {}
    with reading_as("as a palettized model"):
        description = json.loads(file.metadata[KEY])
        if description["version"] not in (PLAIN_VERSION, SCALED_VERSION):
            raise InputError("the file is from a later steinhaus; upgrade to restore it")
        for name, fields in description["tensors"].items():
            kind = ScaledLayout if "block_size" in fields else PaletteLayout
            fields["shape"] = tuple(fields["shape"])
            layouts[name] = kind(*(fields[field] for field in kind._fields))
            if not _is_consistent(file, name, layouts[name]):
                raise ValueError(f"the parts of {quoted(name)} do not match its metadata")
    return layouts


def _is_consistent(file: TensorFile, name: str, layout: Layout) -> bool:
    stored = {part: entry[1:3] for part in PARTS if (entry := file.entries.get(f"{name}::{part}"))}
    if isinstance(layout, ScaledLayout):
        size, kind = layout.block_size, layout.dtype
        if not layout.is_in_range(_LARGEST):
            return False
    else:
        size, kind = layout.group_size, stored.get("palette", [""])[0]
    return (
        name not in file.entries
        and is_shape(layout.shape)
        and is_shape([layout.bits, size])
        and 1 <= layout.bits <= 8
        and min(len(layout.shape), size) > 0
        and 0 < layout.n_values <= MOST_VALUES
        and kind in ROUNDINGS
        and all(stored.get(part) == wanted for part, wanted in _parts(layout, kind).items())
    )
