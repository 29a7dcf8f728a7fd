"""Checks of parameters, with messages that name the parameter and what it takes."""

import math
import numbers
import re
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from steinhaus.engine.units import DEFAULT_MEMORY

Seed = int | np.random.RandomState | np.random.Generator | None

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)i?b?\s*", re.IGNORECASE)


def check_integer(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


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


def check_threads(n_threads: Any) -> int | None:
    return None if n_threads is None else check_integer("n_threads", n_threads)


def check_rng(random_state: Seed) -> np.random.Generator:
    """A generator. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31, size=2))
    return np.random.default_rng(check_integer("random_state", random_state, least=0))
