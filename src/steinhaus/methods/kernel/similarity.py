"""The kernel functions. They are called similarities here, as a kernel is also compiled code."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError

#: These fall with the distance, so that `gamma` sets a width.
LOCAL = "rbf", "laplacian"
NAMES = (*LOCAL, "poly", "linear")
# Lower exponents change no sum, and their subnormal results are slow.
_LEAST_EXPONENT = -300.0


def squared_distances(rows: Array, points: Array) -> Array:
    origin = np.median(points[:: len(points) // 32 + 1], axis=0)
    rows, points = rows - origin, points - origin
    squares: Array = rows @ (-2 * points.T)
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", points, points)
    return np.maximum(squares, 0, out=squares)


class Similarity(NamedTuple):
    """A kernel with its parameters, which mean what they do in scikit-learn."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def arguments(self, rows: Array, points: Array) -> Array:
        """Return the distances or products that `gamma` multiplies."""
        if self.name == "laplacian":
            return np.asarray(cdist(rows, points, "cityblock"))
        return squared_distances(rows, points) if self.name == "rbf" else rows @ points.T

    def of(self, arguments: Array) -> Array:
        """Turn `arguments` into similarities, in place."""
        if self.name in LOCAL:
            arguments *= -self.gamma
            return np.exp(np.maximum(arguments, _LEAST_EXPONENT, out=arguments), out=arguments)
        if self.name == "poly":
            with np.errstate(over="ignore"):
                arguments = (self.gamma * arguments + self.coef0) ** self.degree
        if not np.abs(arguments).max() < 1e150:
            raise InputError(f"The {self.name} kernel's values exceed float64. Rescale the data.")
        return arguments

    def between(self, rows: Array, points: Array) -> Array:
        return self.of(self.arguments(rows, points))

    def to_self(self, rows: Array) -> Array:
        if self.name in LOCAL:
            return np.ones(len(rows))
        return self.of(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
