"""The kernel functions. They are called similarities here, as a kernel is also compiled code."""

from typing import NamedTuple

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.core.distances.geometric import geometric_distances

#: These fall with the distance, so that `gamma` sets a width.
LOCAL = "rbf", "laplacian"
#: The distance that goes with each kernel.
METRICS = {
    "rbf": "sqeuclidean",
    "laplacian": "manhattan",
    "poly": "sqeuclidean",
    "linear": "sqeuclidean",
}
NAMES = (*METRICS,)
# Lower exponents change no sum, and their subnormal results are slow.
_LEAST_EXPONENT = -300.0


class Similarity(NamedTuple):
    """A kernel with its parameters, which mean what they do in scikit-learn."""

    name: str
    gamma: float
    degree: int
    coef0: float

    def of(self, arguments: Array, out: Array) -> Array:
        """Turn distances or products into similarities. Products must be `out` itself."""
        if self.name in LOCAL:
            np.multiply(arguments, -self.gamma, out=out)
            return np.exp(np.maximum(out, _LEAST_EXPONENT, out=out), out=out)
        if self.name == "poly":
            with np.errstate(over="ignore"):
                out[:] = (self.gamma * arguments + self.coef0) ** self.degree
        if not np.abs(out).max() < 1e150:
            raise InputError(f"The {self.name} kernel's values exceed float64. Rescale the data.")
        return out

    def between(self, rows: Array, points: Array) -> Array:
        if self.name in LOCAL:
            distances = geometric_distances(METRICS[self.name], rows, points, 1)
            arguments = distances.between(np.arange(len(rows)), np.arange(len(points)))
        else:
            arguments = rows @ points.T
        return self.of(arguments, arguments)

    def to_self(self, rows: Array) -> Array:
        if self.name in LOCAL:
            return np.ones(len(rows))
        squares = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
        return self.of(squares, squares)
