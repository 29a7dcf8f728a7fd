"""Checks of parameters, with messages that name the parameter and what it takes."""

import math
import numbers
import re
from collections.abc import Collection
from typing import NoReturn, TypeAlias, cast

import numpy as np

from steinhaus.base.errors import InputError, option, quoted
from steinhaus.base.tuning import DEFAULT_MEMORY

# In quotes, so that a program that only predicts does not import numpy.random.
Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)i?b?\s*", re.IGNORECASE)


def _refuse(name: str, wanted: str, value: object) -> NoReturn:
    shown = quoted(value) if isinstance(value, str) else repr(value)
    raise InputError(f"{option(name)} must be {wanted}, not {shown}")


def check_integer(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    highest = math.inf if most is None else most
    if is_integer and least <= (number := int(cast(int, value))) <= highest:
        return number
    limits = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    _refuse(name, f"an integer {limits}", value)


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_number(name: str, value: object, least: float = 0) -> float:
    if not isinstance(value, float | numbers.Real) or not least <= float(value) < math.inf:
        _refuse(name, f"a finite number of at least {least}", value)
    return float(value)


def check_choice(name: str, value: object, choices: Collection[str], any_case: bool = False) -> str:
    """Return the choice that `value` names."""
    choice = value.lower() if any_case and isinstance(value, str) else value
    if not isinstance(choice, str) or choice not in choices:
        _refuse(name, f"one of {', '.join(map(repr, choices))}", value)
    return choice


def check_memory(memory: object) -> int:
    """Return a size in bytes, from a number or from text such as "1GB", which is 2^30 bytes."""
    if not isinstance(memory, str):
        return int(check_number("memory", memory))
    if memory == "auto":
        return DEFAULT_MEMORY
    if not (size := _SIZE.fullmatch(memory)):
        _refuse("memory", "'auto', a number of bytes, or a size such as '1GB'", memory)
    return int(float(size[1]) * 1024 ** ["", "k", "m", "g", "t"].index(size[2].lower()))


def check_threads(n_threads: object) -> int | None:
    return None if n_threads is None else check_integer("n_threads", n_threads)


def check_rng(random_state: Seed) -> "np.random.Generator":
    """Return a generator. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng((random_state or np.random).randint(2**31, size=2))
    return np.random.default_rng(check_integer("random_state", random_state, least=0))


def check_seed(seed: object) -> int:
    return check_integer("seed", seed, 0, 2**32 - 1)
