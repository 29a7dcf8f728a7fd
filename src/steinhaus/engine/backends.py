"""What runs where: the one table behind the choice of a dataset, the errors and the docs."""

import os
import sys
from typing import Any, NoReturn

#: Everything runs on rows in memory. These are the other places, as messages name them.
PLACES = {"file": "a file", "dask": "a Dask collection"}
_MENDS = {"file": "load the rows into an array", "dask": "call .compute() on it"}

_IN_BLOCKS = frozenset({"file", "dask"})
_ANYWHERE = frozenset(PLACES)

#: For each kind of choice, those that run on more than rows in memory.
RUNS_ON: dict[str, dict[str, frozenset[str]]] = {
    "estimator": {
        "KMeans": _ANYWHERE,
        "SphericalKMeans": _ANYWHERE,
        "MiniBatchKMeans": _IN_BLOCKS,
        "FuzzyCMeans": _IN_BLOCKS,
        "GaussianMixture": _IN_BLOCKS,
    },
    "algorithm": dict.fromkeys(
        ["auto", "lloyd", "elkan", "hamerly", "yinyang", "filtering"], _ANYWHERE
    ),
    "init": dict.fromkeys(["k-means++", "k-means||", "random"], _ANYWHERE),
    "init_params": dict.fromkeys(["kmeans", "k-means++", "random_from_data"], _IN_BLOCKS),
}


def place_of(X: Any) -> str | None:
    """Where the rows live, if not in memory. It imports nothing, as X would have done so."""
    if isinstance(X, str | os.PathLike):
        return "file"
    if "dask" in sys.modules and hasattr(type(X), "__dask_graph__"):
        return "dask" if type(X).__module__.startswith("dask") else None
    return None


def runs_on(place: str, kind: str, name: Any) -> bool:
    return isinstance(name, str) and place in RUNS_ON[kind].get(name, ())


def refuse(place: str, kind: str, name: Any) -> NoReturn:
    """Say that this choice does not run there, and name those that do."""
    able = [each for each, places in RUNS_ON[kind].items() if place in places]
    if kind != "estimator":
        name = f"{kind}={name!r}" if isinstance(name, str) else f"A function as {kind}"
        able = list(map(repr, able))
    raise ValueError(
        f"{name} needs its rows in memory, and cannot run on {PLACES[place]}. "
        f"Use {', '.join(able[:-1])} or {able[-1]}, or {_MENDS[place]}."
    )
