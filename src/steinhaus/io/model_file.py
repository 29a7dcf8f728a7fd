"""Saving and loading models. docs/model-file.md describes the format, which must stay loadable."""

import dataclasses
import inspect
import math
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import steinhaus
from steinhaus.base.arrays import PathLike
from steinhaus.base.errors import InputError, quoted
from steinhaus.base.gpu_arrays import on_host
from steinhaus.io.archive import Archive, checked_csr, write_archive
from steinhaus.io.model_checks import check_model
from steinhaus.io.outputs import staged_file

VERSION = 1
_FORMAT = "steinhaus model"
# These steer only the fit, so a model is whole without them.
_FIT_ONLY = ("callback", "init", "random_state")
# Files name these classes and their fields, so neither may be renamed.
_PARTS = {
    "methods.density.estimator": ("Dbscan", "Optics"),
    "methods.hierarchical.estimator": ("Hierarchical",),
    "tables.fit.model": ("TableModel",),
    "tables.prepare.outcomes": ("Outcome",),
    "tables.prepare.preparation": (
        "Preparation",
        "NumericFeature",
        "DateFeature",
        "CategoryFeature",
    ),
    "tables.track.drift": ("Baseline",),
    "tasks.outliers.evidence": ("Inspection",),
    "tasks.outliers.model": ("OutlierModel",),
    "tasks.outliers.peers": ("Peers",),
    "tasks.outliers.reasons": ("Habits",),
    "tasks.places.model": ("PlaceModel",),
    "tasks.text.model": ("TextModel",),
    "tasks.text.terms": ("Vocabulary",),
}


def save(model: object, path: PathLike) -> None:
    """Write a fitted estimator, or the result of `cluster_table`, to a file for `load`.

    The file is an .npz of arrays and JSON, without pickle, that all later versions read. It
    appears whole or not at all. A function or a generator given as `callback`, `init` or
    `random_state` is left out, and so are `checkpoint`, `device` and labels that are not in
    memory. A function as `metric` is refused, as `predict` needs it.

    Examples
    --------
    >>> import steinhaus as sh
    >>> path = getfixture("tmp_path") / "model.npz"
    >>> sh.save(sh.KMeans(2, random_state=0).fit([[0], [1], [9]]), path)
    >>> sh.load(path).predict([[2], [8]]).tolist()
    [0, 1]
    """
    model = getattr(model, "model", model)  # a command's result holds its model
    if _class_named(type(model).__name__) is not type(model):
        raise TypeError(f"save takes a steinhaus model and then a path, not {type(model)}.")
    arrays: dict[str, np.ndarray] = {}
    header = {
        "format": _FORMAT,
        "version": VERSION,
        "written_by": steinhaus.__version__,
        "model": _encode(model, "", arrays),
    }
    with staged_file(Path(path)) as scratch:
        write_archive(scratch, header, arrays)


def model_path(path: PathLike) -> Path:
    """Return the model's file, given that or the output folder that holds it."""
    return Path(path) / "model.npz" if Path(path).is_dir() else Path(path)


def load(path: PathLike, *, max_bytes: int = 2**31) -> Any:
    """Read a file of `save`, or the model in an output folder. Nothing in it is run as code.

    Returns
    -------
    The fitted estimator, or a `TableModel`.

    Raises
    ------
    InputError
        If the file is damaged, holds more than `max_bytes`, or needs a newer steinhaus.
    """
    path = model_path(path)
    name = repr(str(path))
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the path") from None
    try:
        with file:
            archive = Archive(file, max_bytes)
            header = archive.header()
            if header["format"] != _FORMAT or not header["version"] >= 1:
                raise ValueError("its header names another format")
            if header["version"] > VERSION:
                raise _newer(f"format version {header['version']:d}")
            if "kind" not in header["model"]:
                raise ValueError("it names no kind")
            return _decode(header["model"], archive)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{name} is not a valid steinhaus model ({' '.join(cause.split())[:160]}); "
            "give the model.npz that steinhaus wrote"
        ) from error


def _newer(what: str) -> InputError:
    return InputError(
        f"the model has {what}, so it needs a newer steinhaus than {steinhaus.__version__}; "
        "upgrade it"
    )


def _class_named(kind: str) -> type | None:
    """Return the class, if a file may name it: a public estimator or one of `_PARTS`."""
    for module, kinds in _PARTS.items():
        if kind in kinds:
            return getattr(import_module(f"steinhaus.{module}"), kind)
    found = getattr(steinhaus, kind) if kind in dir(steinhaus) else None
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


def _encode(value: Any, place: str, arrays: dict[str, np.ndarray]) -> object:
    """Return the JSON for a value. Its arrays go into `arrays`, named by their place."""

    def inner(part: object, name: str | int) -> object:
        return _encode(part, f"{place}.{name}".lstrip("."), arrays)

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [inner(item, position) for position, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: inner(value[key], at) for at, key in enumerate(value)}}
    if scipy.sparse.issparse(value):
        csr = value.tocsr()
        parts = {name: inner(getattr(csr, name), name) for name in ("data", "indices", "indptr")}
        return {"csr": parts, "shape": list(map(int, csr.shape))}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype == object:
            return {"objects": inner(array.ravel().tolist(), "items"), "shape": list(array.shape)}
        arrays[place] = array
        return {"records" if isinstance(value, np.recarray) else "array": place}

    if _class_named(kind := type(value).__name__) is not type(value):
        raise TypeError(f"{place} is a {kind}, and a model file cannot hold code.")
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {"kind": kind, "parameters": {n: inner(getattr(value, n), n) for n in names}}
    check_is_fitted(value)
    given = cast(BaseEstimator, value).get_params(deep=False)
    parameters = {
        name: inner(on_host(parameter), name)
        for name, parameter in given.items()
        if name not in ("checkpoint", "device") and not (name in _FIT_ONLY and _is_code(parameter))
    }
    state = {
        name: inner(attribute, name)
        for name, attribute in vars(value).items()
        if name not in given
        and not name.startswith(("_sklearn", "_metadata"))
        and not (name == "labels_" and type(attribute) is not np.ndarray)
    }
    return {"kind": kind, "parameters": parameters, "state": state}


def _is_code(value: object) -> bool:
    return callable(value) or type(value).__module__.startswith("numpy.random")


def _decode(saved: Any, archive: Archive) -> Any:
    def each(parts: dict[str, object]) -> dict[str, Any]:
        return {name: _decode(part, archive) for name, part in parts.items()}

    match saved:
        case list():
            return [_decode(item, archive) for item in saved]
        case {"float": text}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(_decode(items, archive))
        case {"dict": parts}:
            return each(parts)
        case {"array": name}:
            return archive.array(name)
        case {"records": name}:
            return archive.array(name).view(np.recarray)
        case {"objects": items, "shape": shape}:
            return np.fromiter(_decode(items, archive), object).reshape(shape)
        case {"csr": parts, "shape": shape}:
            return checked_csr(**each(parts), shape=shape)
        case {"kind": str(kind), "parameters": parameters}:
            return _build(kind, each(parameters), each(saved.get("state", {})))
        case dict():
            raise ValueError(f"a value has the unknown form {sorted(saved)}")
    return saved


def _build(kind: str, parameters: dict[str, object], state: dict[str, object]) -> object:
    """Make and check a model. A parameter that the file lacks takes its default."""
    if (class_ := _class_named(kind)) is None:
        raise _newer(f"the kind {quoted(kind)}")
    known = inspect.signature(class_).parameters
    if unknown := [name for name in parameters if name not in known]:
        raise _newer(f"the parameter {quoted(unknown[0])}")
    model = class_(**parameters)
    for name, value in state.items():
        if hasattr(class_, name) or name in known:
            raise ValueError(f"{quoted(name)} is not a fitted attribute")
        setattr(model, name, value)
    check_model(model)
    return model
