"""How an estimator declares its parameters, and the types of those that many have."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from steinhaus.base.arrays import MatrixLike

Class = TypeVar("Class", bound=type)

#: The name of a seeding method, the starting centres, or a function that returns them.
Init: TypeAlias = str | MatrixLike | Callable[..., object]


@dataclass_transform(eq_default=False)
def with_parameters(class_: Class) -> Class:
    """Give an estimator the `__init__` that stores its annotated attributes, as a dataclass has.

    The defaults stay on the class, so an old pickle has any parameter that is added later.
    """
    dataclasses.dataclass(class_, eq=False, repr=False, match_args=False)
    # Dask hashes and copies a dataclass by its fields, which leave out all that a fit found.
    delattr(class_, "__dataclass_fields__")
    return class_


DEFAULT_TOL = 1e-4


class RunSettings(NamedTuple):
    """The checked parameters of an estimator that iterates from `n_init` starts."""

    n_clusters: int
    n_runs: int
    max_iter: int
    tol: float
    rng: np.random.Generator
