"""How Python calls the machine code of a variant.

Its entry point is a CPython function that takes the tuple of arguments, and returns NotImplemented
unless they have its types. It reaches the interpreter through a table of addresses, and only by
the stable ABI, so the same code links to no Python and serves every release. Arrays are read by
the layout that NumPy 2 promises to extension modules.
"""

import ctypes
import functools
import pickle
from collections.abc import Callable
from typing import NoReturn, TypeAlias

import numpy as np

from steinhaus.jit.signatures import TupleType, tuple_classes

Entry: TypeAlias = Callable[[tuple[object, ...]], object]

_HEADER = object.__basicsize__
#: Where the members of an object, an array and a dtype lie, in bytes.
OFFSETS = {
    "type": _HEADER - 8,
    "data": _HEADER,
    "ndim": _HEADER + 8,
    "shape": _HEADER + 16,
    "strides": _HEADER + 24,
    "dtype": _HEADER + 40,
    "flags": _HEADER + 48,
    "kind": _HEADER + 8,
    "byteorder": _HEADER + 10,
    "itemsize": _HEADER + 24,
}
C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400


def _raise_from_kernel(address: int, size: int) -> NoReturn:
    """Raise the exception that Numba stored as a constant of the machine code."""
    kind, arguments, _ = pickle.loads(ctypes.string_at(address, size))
    raise kind(*arguments)


_FUNCTIONS = (
    *("PyBool_FromLong", "PyErr_Occurred", "PyEval_RestoreThread", "PyEval_SaveThread"),
    *("PyFloat_AsDouble", "PyLong_AsLongLong", "PyObject_CallFunction", "PyObject_IsTrue"),
    *("PyTuple_GetItem", "PyTuple_Size", "PyType_IsSubtype", "Py_BuildValue"),
)
_OBJECTS = {
    "ndarray": np.ndarray,
    "None": None,
    "NotImplemented": NotImplemented,
    "raise": _raise_from_kernel,
}
#: What the table holds. The classes of the variant's tuples follow.
TABLE = (*_FUNCTIONS, *_OBJECTS)


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_ONE_ARGUMENT = 0x8  # METH_O
_python = ctypes.pythonapi
_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", _python))


def _check_layout() -> None:
    def member(owner: object, name: str, kind: type) -> object:
        return kind.from_address(id(owner) + OFFSETS[name]).value  # type: ignore[attr-defined]

    array = np.empty((3, 5), ">i2")
    expected = {
        ("type", ctypes.c_void_p): id(np.ndarray),
        ("data", ctypes.c_void_p): array.ctypes.data,
        ("ndim", ctypes.c_int): 2,
        ("dtype", ctypes.c_void_p): id(array.dtype),
        ("flags", ctypes.c_int): array.flags.num,
    }
    is_known = all(member(array, *place) == value for place, value in expected.items())
    if not is_known or member(array.dtype, "itemsize", ctypes.c_int64) != 2:
        raise RuntimeError(f"steinhaus cannot read the arrays of NumPy {np.__version__}.")


@functools.cache
def _shared_addresses() -> list[int | None]:
    _check_layout()
    functions = [ctypes.cast(_python[name], ctypes.c_void_p).value for name in _FUNCTIONS]
    return [*functions, *map(id, _OBJECTS.values())]


def entry_at(address: int, types: TupleType) -> Entry:
    """Return the machine code at this address as a Python function."""
    classes = tuple_classes(types)
    definition = _MethodDefinition(b"kernel", address, _ONE_ARGUMENT, None)
    # The function holds bare addresses of these, so they must live as long as the process.
    _python.Py_IncRef(ctypes.py_object((definition, classes)))
    table = np.array([*_shared_addresses(), *map(id, classes)], np.uintp)
    return _new_function(ctypes.addressof(definition), table, None)
