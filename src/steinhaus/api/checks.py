"""Checks on options that several jobs share."""

import os
from collections.abc import Collection
from numbers import Integral
from pathlib import Path
from typing import Any

from steinhaus.io.errors import InputError, quoted

_OTHER_FORMATS = ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".npy", ".npz", ".gz"


def whole_number(option: str, value: Any, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    wanted = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{option} takes a whole number {wanted}, not {value!r}")


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    """The choice that was named, in any letter case."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{option} takes one of {', '.join(choices)}, not {quoted(value)}")
    return value.lower()


def checked_seed(seed: Any) -> int:
    return whole_number("--seed", seed, 0, 2**32 - 1)


def check_csv_name(out: str | os.PathLike[str] | None) -> None:
    """Other programs go by the ending, and would call the file damaged."""
    if out is not None and (ending := Path(out).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"the output is CSV; end --out in .csv, not {quoted(ending)}")


def checked_device(device: Any) -> str:
    """Either "cpu" or "cuda". A missing extra or card is reported before any input is read."""
    from steinhaus.engine.backends import DEVICES, require_gpu_extra

    if one_of("--device", device, DEVICES) != "cuda":
        return "cpu"
    require_gpu_extra()
    from steinhaus.engine.cuda.card import open_card

    open_card()
    return "cuda"
