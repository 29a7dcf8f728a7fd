"""Checks of parameters, with messages that name the parameter and what it takes."""

import math
import numbers
import re
from collections.abc import Collection
from typing import Any

from steinhaus.engine.parameters import Seed as Seed
from steinhaus.engine.parameters import check_integer as check_integer
from steinhaus.engine.parameters import check_rng as check_rng
from steinhaus.engine.parameters import check_threads as check_threads
from steinhaus.engine.units import DEFAULT_MEMORY

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)i?b?\s*", re.IGNORECASE)


def check_number(name: str, value: Any, least: float = 0) -> float:
    if not isinstance(value, float | numbers.Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def check_memory(memory: Any) -> int:
    """A size in bytes, from a number or from text such as "1GB", which is 2^30 bytes."""
    if not isinstance(memory, str):
        return int(check_number("memory", memory))
    if memory == "auto":
        return DEFAULT_MEMORY
    if not (size := _SIZE.fullmatch(memory)):
        raise ValueError(f"memory must be 'auto', bytes, or a size such as '1GB', not {memory!r}.")
    return int(float(size[1]) * 1024 ** ["", "k", "m", "g", "t"].index(size[2].lower()))
