"""Checks of the parameters that the metrics share with the estimators."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | np.random.Generator | None


def check_integer(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def check_threads(n_threads: Any) -> int | None:
    return None if n_threads is None else check_integer("n_threads", n_threads)


def check_rng(random_state: Seed) -> np.random.Generator:
    """A generator. As in scikit-learn, None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(check_random_state(random_state).randint(2**31, size=2))
    return np.random.default_rng(check_integer("random_state", random_state, least=0))
