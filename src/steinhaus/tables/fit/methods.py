"""The methods that can cluster a table, by their names on the command line."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module

import numpy as np
from sklearn.base import BaseEstimator

from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.methods.density.estimator import Dbscan, Optics
from steinhaus.methods.hierarchical.estimator import Hierarchical
from steinhaus.tables.prepare.rows import LoadedRows

_VOTING = {kind.__name__: kind for kind in (Dbscan, Optics, Hierarchical)}
_CHEAP_FIT = 10**7  # rows x columns x clusters, below which restarts take no time worth saving
_SEARCHED_RESTARTS = 2 * 10**6  # the same for all restarts together, of a method that searches
_CATEGORY_COST = 2.0  # the mean squared difference of two rows in a standardised column
# Parameters that have options of their own, or that only Python can give.
_RESERVED = {"n_clusters", "n_components", "min_clusters", "max_clusters", "random_state"}
_RESERVED |= {"callback", "checkpoint", "device", "categorical"}
_signature: Callable[..., inspect.Signature] = functools.cache(inspect.signature)


@dataclass(frozen=True)
class Method:
    name: str
    title: str
    kind: str  # the estimator's class
    metric: str = "euclidean"
    finds_k: bool = False  # it takes a list of counts, and picks one
    parameters: Mapping[str, object] = field(default_factory=dict)

    @property
    def estimator_class(self) -> type[BaseEstimator]:
        # The package imports an estimator only when it is asked for it.
        return _VOTING.get(self.kind) or getattr(import_module("steinhaus"), self.kind)

    @property
    def known_parameters(self) -> list[str]:
        return list(_signature(self.estimator_class).parameters)

    @property
    def votes(self) -> bool:
        """Return whether its clusters have any shape, so that new rows join them by a vote."""
        return self.kind in _VOTING

    @property
    def by_density(self) -> bool:
        return self.kind in ("Dbscan", "Optics")

    @property
    def omits_missing(self) -> bool:
        return self.parameters.get("nan_policy") == "omit"

    def build(self, ks: Sequence[int] | None, seed: int, n_cells: int) -> BaseEstimator:
        """Return an estimator for one of `ks`. None leaves the choice to a density method."""
        known = self.known_parameters
        arguments: dict[str, object] = {"random_state": seed}
        if self.name == "kprototypes":
            arguments["gamma"] = _CATEGORY_COST
        if self.votes:
            arguments["n_clusters"] = ks and list(ks)
        elif ks and "max_clusters" in known:
            arguments |= {"min_clusters": min(ks), "max_clusters": max(ks)}
        elif ks:
            arguments["n_components" if "n_components" in known else "n_clusters"] = ks[0]
            if self.name in _RESTARTS and n_cells * ks[0] <= _CHEAP_FIT:
                arguments["n_init"] = _RESTARTS[self.name]
                if "effort" in known:  # it also searches, and local optima matter most in few rows
                    affordable = max(_SEARCHED_RESTARTS // (n_cells * ks[0]), 1)
                    arguments["n_init"] = min(_RESTARTS[self.name], affordable)
        return self.estimator_class(**arguments | dict(self.parameters))

    def fit(self, rows: LoadedRows, ks: Sequence[int] | None, seed: int) -> BaseEstimator:
        with as_input_error(self):
            estimator = self.build(ks, seed, rows.matrix.size)
            return estimator.fit(rows.input, sample_weight=rows.weights)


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
        # Its table is prepared, and its clusters are scored, as for the Gower distance.
        Method("kprototypes", "k-prototypes", "KPrototypes", "gower"),
        Method("kernel", "kernel k-means", "KernelKMeans"),
        Method("dbscan", "DBSCAN", "Dbscan", finds_k=True),
        Method("optics", "OPTICS", "Optics", finds_k=True),
        Method("hierarchical", "hierarchical clustering", "Hierarchical", finds_k=True),
    ]
}
_RESTARTS = {"kmeans": 10, "kmedians": 10, "spherical": 10, "trimmed": 10}
_RESTARTS |= {"minibatch": 3, "fuzzy": 3, "gmm": 3, "balanced": 3}


def find_method(
    name: str,
    metric: str | None = None,
    parameters: Mapping[str, object] | None = None,
    keyword: str = "method",
) -> Method:
    """Return the method of that name or class name, in any spelling, with the parameters."""
    key = re.sub(r"[-_ ]", "", str(name).lower())
    matches = [m for m in METHODS.values() if key in (m.name, m.kind.lower())]
    method = matches[0] if matches else METHODS[check_choice(keyword, name, METHODS)]
    parameters = dict(parameters or {})
    if given := metric or parameters.get("metric"):
        if method.name != "kmedoids":
            kmedoids = option("method", "kmedoids")
            raise InputError(f"only k-medoids takes a {option('metric')}; add {kmedoids}")
        if not isinstance(given, str) or given == "precomputed":
            raise InputError(f"{option('metric')} takes the name of a distance, such as gower")
        parameters["metric"] = metric = given
    known = [p for p in method.known_parameters if p not in _RESERVED]
    if unknown := [parameter for parameter in parameters if parameter not in known]:
        raise InputError(
            f"{params_option()} for {method.name} takes one of {', '.join(known)}, "
            f"not {quoted(unknown[0])}"
        )
    return replace(method, metric=metric or method.metric, parameters=parameters)


def parameters_of(estimator: BaseEstimator) -> dict[str, object]:
    """Return the parameters that were given for a fitted method, without those of its start."""
    return {
        name: getattr(estimator, name)
        for name, parameter in sorted(_signature(type(estimator)).parameters.items())
        if name not in _RESERVED and "init" not in name.split("_")
        if not np.array_equal(getattr(estimator, name), parameter.default)
    }


def params_option() -> str:
    return option("params", flag="--param")


@contextlib.contextmanager
def as_input_error(method: Method) -> Iterator[None]:
    """Report an estimator's refusal of a parameter or of the rows as bad input."""
    try:
        yield
    except (ValueError, TypeError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        # An estimator's parameter has no flag of its own on the command line.
        name = next((p for p in method.parameters if cause.startswith(f"{option(p)} ")), None)
        if name:
            cause = name + cause.removeprefix(option(name))
        elif isinstance(error, InputError if method.parameters else (InputError, TypeError)):
            raise
        fix = f"check {params_option()}, or use another {option('method')}"
        raise InputError(f"{method.name}: {cause}; {fix}") from error
