"""The methods that can cluster a table, by their names on the command line."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from steinhaus.base.errors import InputError, quoted
from steinhaus.methods.density.estimator import Dbscan, Optics
from steinhaus.methods.hierarchical.estimator import Hierarchical

_VOTING = {kind.__name__: kind for kind in (Dbscan, Optics, Hierarchical)}
_CHEAP_FIT = 10**7  # rows x columns x clusters, below which restarts take no time worth saving
# Parameters that have options of their own, or that only Python can give.
_RESERVED = (
    "n_clusters",
    "n_components",
    "min_clusters",
    "max_clusters",
    "random_state",
    "callback",
    "checkpoint",
    "device",
)


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    kind: str  # the estimator's class
    metric: str = "euclidean"
    finds_k: bool = False  # it takes a list of counts, and picks one
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def estimator_class(self) -> Any:
        # The package imports an estimator only when it is asked for it.
        return _VOTING.get(self.kind) or getattr(import_module("steinhaus"), self.kind)

    @property
    def known_parameters(self) -> list[str]:
        return list(inspect.signature(self.estimator_class).parameters)

    @property
    def votes(self) -> bool:
        """Whether its clusters have any shape, and new rows join them by a vote."""
        return self.kind in _VOTING

    @property
    def by_density(self) -> bool:
        return self.kind in ("Dbscan", "Optics")

    def build(self, ks: Sequence[int] | None, seed: int, n_cells: int) -> Any:
        """An estimator for one of `ks`. None leaves the count to a density method."""
        known = self.known_parameters
        arguments: dict[str, Any] = {"random_state": seed}
        if self.votes:
            arguments["n_clusters"] = ks and list(ks)
        elif ks and "max_clusters" in known:
            arguments |= {"min_clusters": min(ks), "max_clusters": max(ks)}
        elif ks:
            arguments["n_components" if "n_components" in known else "n_clusters"] = ks[0]
            if self.name in _RESTARTS and n_cells * ks[0] <= _CHEAP_FIT:
                arguments["n_init"] = _RESTARTS[self.name]
        return self.estimator_class(**arguments | dict(self.parameters))


METHODS = {
    method.name: method
    for method in [
        Method("kmeans", "k-means", "KMeans"),
        Method("minibatch", "mini-batch k-means", "MiniBatchKMeans"),
        Method("bisecting", "bisecting k-means", "BisectingKMeans"),
        Method("xmeans", "X-means", "XMeans", finds_k=True),
        Method("kmedians", "k-medians", "KMedians", "manhattan"),
        Method("kmedoids", "k-medoids", "KMedoids"),
        Method("spherical", "spherical k-means", "SphericalKMeans", "cosine"),
        Method("fuzzy", "fuzzy c-means", "FuzzyCMeans"),
        Method("gmm", "a Gaussian mixture", "GaussianMixture"),
        Method("trimmed", "trimmed k-means", "TrimmedKMeans"),
        Method("balanced", "balanced k-means", "BalancedKMeans"),
        Method("dbscan", "DBSCAN", "Dbscan", finds_k=True),
        Method("optics", "OPTICS", "Optics", finds_k=True),
        Method("hierarchical", "hierarchical clustering", "Hierarchical", finds_k=True),
    ]
}
_RESTARTS = {"kmeans": 10, "kmedians": 10, "spherical": 10, "trimmed": 10}
_RESTARTS |= {"minibatch": 3, "fuzzy": 3, "gmm": 3, "balanced": 3}


def find_method(
    name: str, metric: str | None = None, parameters: Mapping[str, Any] | None = None
) -> Method:
    """The method of that name or class name, in any spelling, with the user's parameters."""
    key = re.sub(r"[-_ ]", "", str(name).lower())
    matches = [m for m in METHODS.values() if key in (m.name, m.kind.lower())]
    if not matches:
        raise InputError(f"--method takes one of {', '.join(METHODS)}, not {quoted(name)}")
    method, parameters = matches[0], dict(parameters or {})
    if metric := metric or parameters.get("metric"):
        if method.name != "kmedoids":
            raise InputError("only k-medoids takes a --metric; add --method kmedoids")
        if not isinstance(metric, str) or metric == "precomputed":
            raise InputError("--metric takes the name of a distance between rows, such as gower")
        parameters["metric"] = metric
    known = [p for p in method.known_parameters if p not in _RESERVED]
    if unknown := [parameter for parameter in parameters if parameter not in known]:
        raise InputError(
            f"--param for {method.name} takes one of {', '.join(known)}, not {quoted(unknown[0])}"
        )
    return replace(method, metric=metric or method.metric, parameters=parameters)


@contextlib.contextmanager
def blaming(method: Method) -> Iterator[None]:
    """Report an estimator's refusal of a parameter or of the rows as bad input."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        if isinstance(error, TypeError) and not method.parameters:
            raise
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{method.name}: {cause}; check --param, or use another --method"
        ) from error
