"""Checks on options that several jobs share."""

from numbers import Integral
from typing import Any

from steinhaus.io.errors import InputError


def whole_number(option: str, value: Any, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and least <= int(value) and (most is None or int(value) <= most):
        return int(value)
    wanted = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{option} takes a whole number {wanted}, not {value!r}")


def checked_seed(seed: Any) -> int:
    return whole_number("--seed", seed, 0, 2**32 - 1)
