"""What runs where: the one table behind the choice of a dataset, the errors and the docs."""

import importlib.util
import os
import sys
from typing import Any, NoReturn

from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError
from steinhaus.base.gpu_arrays import is_on_gpu

#: Everything runs on rows in memory. These are the other places, as messages name them.
PLACES = {"file": "a file", "dask": "a Dask collection", "cuda": "a GPU"}
_FIXES = {
    "file": "load the rows into an array",
    "dask": "call .compute() on it",
    "cuda": 'device="cpu"',
}
DEVICES = "auto", "cpu", "cuda"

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
    "algorithm": dict.fromkeys(["auto", "lloyd", "hamerly"], _ANYWHERE)
    | dict.fromkeys(["elkan", "yinyang", "filtering"], _IN_BLOCKS),
    "init": dict.fromkeys(["k-means++", "k-means||", "random"], _ANYWHERE),
    "init_params": dict.fromkeys(["kmeans", "k-means++", "random_from_data"], _IN_BLOCKS),
}


def place_of(X: Any) -> str | None:
    """Where the rows live, if not in memory. It imports nothing, as X would have done so."""
    if isinstance(X, str | os.PathLike):
        return "file"
    if "dask" in sys.modules and hasattr(type(X), "__dask_graph__"):
        return "dask" if type(X).__module__.startswith("dask") else None
    return "cuda" if is_on_gpu(X) else None


def require_gpu_extra() -> None:
    """Call this before importing a module that needs PyTorch or Triton."""
    for module, name in ("torch", "PyTorch"), ("triton", "Triton"):
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f'A GPU needs {name}: in a clone of steinhaus, run pip install ".[gpu]". '
                'Or use device="cpu" (--device cpu).'
            )


def runs_on(place: str, kind: str, name: Any) -> bool:
    return isinstance(name, str) and place in RUNS_ON[kind].get(name, ())


def either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def refuse(place: str, kind: str, name: Any) -> NoReturn:
    """Say that this choice does not run there, and name those that do."""
    able = [each for each, places in RUNS_ON[kind].items() if place in places]
    mend = "copy X to the host" if (place, kind) == ("cuda", "estimator") else _FIXES[place]
    if kind == "estimator" and name in able:  # its fit runs there, so this is another method
        raise ValueError(
            f"This method of {name} needs its rows in memory, and cannot run on {PLACES[place]}. "
            f"Use fit, or {mend}."
        )
    if kind != "estimator":
        name = f"{kind}={name!r}" if isinstance(name, str) else f"A function as {kind}"
        able = list(map(repr, able))
    raise ValueError(
        f"{name} needs its rows in memory, and cannot run on {PLACES[place]}. "
        f"Use {either(able)}, or {mend}."
    )


def check_device(device: Any) -> str:
    """Either "cpu" or "cuda". A missing extra or card is reported before any input is read."""

    if check_choice("device", device, DEVICES, any_case=True) != "cuda":
        return "cpu"
    require_gpu_extra()
    from steinhaus.core.cuda.device import open_gpu

    open_gpu()
    return "cuda"
