"""What runs where: the one table behind the choice of a dataset, the errors and the docs."""

import importlib.util
import os
import sys
from typing import NoReturn

from steinhaus.base.arrays import is_path_list
from steinhaus.base.checks import check_choice
from steinhaus.base.errors import InputError, option
from steinhaus.base.gpu_arrays import is_on_gpu

#: Everything runs on rows in memory. These are the other places, as messages name them.
BACKENDS = {"file": "a file", "dask": "a Dask collection", "cuda": "a GPU"}
_FIXES = {"file": "load the rows into an array", "dask": "call .compute() on it"}
DEVICES = "auto", "cpu", "cuda"

_IN_BLOCKS = frozenset({"file", "dask"})
_ANYWHERE = frozenset(BACKENDS)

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


def backend_of(X: object) -> str | None:
    """Return where the rows are stored, or None for memory, without importing any library."""
    if isinstance(X, str | os.PathLike) or is_path_list(X):
        return "file"
    if "dask" in sys.modules and hasattr(type(X), "__dask_graph__"):
        return "dask" if type(X).__module__.startswith("dask") else None
    return "cuda" if is_on_gpu(X) else None


def require_gpu_extra() -> None:
    """Check that PyTorch and Triton are installed, before a module imports them."""
    for module, name in ("torch", "PyTorch"), ("triton", "Triton"):
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f'A GPU needs {name}: in a clone of steinhaus, run pip install ".[gpu]". '
                f"Or use {option('device', 'cpu')}."
            )


def runs_on(backend: str, kind: str, name: object) -> bool:
    return isinstance(name, str) and backend in RUNS_ON[kind].get(name, ())


def either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def refuse(backend: str, kind: str, name: object) -> NoReturn:
    """Raise an error that says this choice does not run there, and names those that do."""
    able = [each for each, places in RUNS_ON[kind].items() if backend in places]
    fix = _FIXES.get(
        backend, "copy X to the host" if kind == "estimator" else option("device", "cpu")
    )
    if kind != "estimator":
        name = f"{kind}={name!r}" if isinstance(name, str) else f"A function as {kind}"
        able = list(map(repr, able))
    elif name in able:  # its fit runs there, so this is another method
        name = f"This method of {name}"
        able = ["fit"]
    raise InputError(
        f"{name} needs its rows in memory, and cannot run on {BACKENDS[backend]}. "
        f"Use {either(able)}, or {fix}."
    )


def check_device(device: object) -> str:
    """Return "cpu" or "cuda". A missing extra or GPU is reported before any input is read."""
    if check_choice("device", device, DEVICES, any_case=True) != "cuda":
        return "cpu"
    require_gpu_extra()
    from steinhaus.core.cuda.device import open_gpu

    open_gpu()
    return "cuda"
