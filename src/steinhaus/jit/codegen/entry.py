"""The code of a variant's entry point, as `jit.abi` describes it.

It checks the types of the arguments, unpacks them, runs the kernel without the GIL and packs the
result. Arrays that the kernel may write to must be writable.
"""

import functools
import itertools
import sys
from collections.abc import Iterator, Sequence

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.compiler import CompileResult

from steinhaus.jit import abi
from steinhaus.jit.signatures import ArrayType, ScalarType, TupleType, Type

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_POINTER = _BYTE.as_pointer()
_NULL = _POINTER(None)
_DATA = 4  # the position of the data among the values that Numba passes for an array


class _Builder(IRBuilder):
    """Builds a function whose first argument leads to the table of addresses."""

    table: Value

    def read(self, base: Value, offset: int, kind: ir.Type = _POINTER) -> Value:
        return self.load(self.bitcast(self.gep(base, [_WORD(offset)]), kind.as_pointer()))

    def member(self, owner: Value, name: str, kind: ir.Type = _POINTER) -> Value:
        return self.read(owner, abi.OFFSETS[name], kind)

    def look_up(self, name: str) -> Value:
        return self.read(self.table, 8 * abi.TABLE.index(name))

    def python(
        self, name: str, result: ir.Type, *arguments: Value, variadic: Sequence[Value] | None = None
    ) -> Value:
        shape = ir.FunctionType(result, [each.type for each in arguments], variadic is not None)
        function = self.bitcast(self.look_up(name), shape.as_pointer())
        return self.call(function, [*arguments, *(variadic or ())])

    def text(self, content: str) -> Value:
        constant = cgutils.make_bytearray(content.encode() + b"\0")
        name = self.module.get_unique_name("format")
        return cgutils.global_constant(self.module, name, constant).bitcast(_POINTER)

    def equal(self, first: Value, second: Value) -> Value:
        return self.icmp_unsigned("==", first, second)

    def require(self, condition: Value, otherwise: ir.Block) -> None:
        onward = self.append_basic_block()
        self.cbranch(condition, onward, otherwise)
        self.position_at_end(onward)


def _array_check(module: ir.Module) -> ir.Function:
    """Define a function that says whether an object is an array of the given kind."""
    shape = ir.FunctionType(ir.IntType(1), [_POINTER, _POINTER, _INT, _INT, _BYTE, _WORD])
    function = ir.Function(module, shape, "is_such_an_array")
    b = _Builder(function.append_basic_block())
    b.table, value, ndim, flags, kind, itemsize = function.args
    refusal = b.append_basic_block()
    IRBuilder(refusal).ret(cgutils.false_bit)
    classes = b.member(value, "type"), b.look_up("ndarray")
    with b.if_then(b.not_(b.equal(*classes)), likely=False):
        b.require(b.trunc(b.python("PyType_IsSubtype", _INT, *classes), ir.IntType(1)), refusal)
    dtype = b.member(value, "dtype")
    swapped = _BYTE(ord(">" if sys.byteorder == "little" else "<"))
    conditions = (
        b.equal(b.member(value, "ndim", _INT), ndim),
        b.equal(b.and_(b.member(value, "flags", _INT), flags), flags),
        b.equal(b.member(dtype, "kind", _BYTE), kind),
        b.equal(b.member(dtype, "itemsize", _WORD), itemsize),
        b.not_(b.equal(b.member(dtype, "byteorder", _BYTE), swapped)),
    )
    b.ret(functools.reduce(b.and_, conditions))
    return function


class _Entry:
    def __init__(self, module: ir.Module, symbol: str) -> None:
        self.is_such_an_array = _array_check(module)
        function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER] * 2), symbol)
        self.b = b = _Builder(function.append_basic_block())
        owner, self.arguments = function.args
        b.table = b.member(owner, "data")
        self.mismatch, self.failure = b.append_basic_block(), b.append_basic_block()
        with b.goto_block(self.mismatch):
            b.ret(self.build("O", [b.look_up("NotImplemented")]))
        with b.goto_block(self.failure):
            b.ret(_NULL)
        self.class_slots = itertools.count(len(abi.TABLE))

    def build(self, layout: str, values: Sequence[Value]) -> Value:
        return self.b.python("Py_BuildValue", _POINTER, self.b.text(layout), variadic=values)

    def leaves(self, value: Value, kind: Type) -> Iterator[tuple[Value, Type]]:
        """Check the tuples, and yield all else that they hold."""
        b = self.b
        if not isinstance(kind, TupleType):
            yield value, kind
            return
        expected = b.read(b.table, 8 * next(self.class_slots))
        b.require(b.equal(b.member(value, "type"), expected), self.mismatch)
        length = b.python("PyTuple_Size", _WORD, value)
        b.require(b.equal(length, _WORD(len(kind.items))), self.mismatch)
        for position, item in enumerate(kind.items):
            yield from self.leaves(
                b.python("PyTuple_GetItem", _POINTER, value, _WORD(position)), item
            )

    def check(self, value: Value, kind: Type, is_written: Sequence[bool]) -> None:
        b = self.b
        if kind is None:
            b.require(b.equal(value, b.look_up("None")), self.mismatch)
        elif isinstance(kind, ArrayType):
            dtype = np.dtype(kind.dtype)
            flags = abi.C_CONTIGUOUS | abi.ALIGNED | abi.WRITEABLE * is_written[_DATA]
            wanted = _INT(kind.ndim), _INT(flags), _BYTE(ord(dtype.kind)), _WORD(dtype.itemsize)
            b.require(b.call(self.is_such_an_array, [b.table, value, *wanted]), self.mismatch)

    def scalar(self, value: Value, kind: ScalarType) -> Value:
        b = self.b
        if kind.dtype == "int64":
            number = b.python("PyLong_AsLongLong", _WORD, value)
        elif kind.dtype == "bool":
            number = b.trunc(b.python("PyObject_IsTrue", _INT, value), _BYTE)
        else:
            number = b.python("PyFloat_AsDouble", ir.DoubleType(), value)
        b.require(b.equal(b.python("PyErr_Occurred", _POINTER), _NULL), self.failure)
        return b.fptrunc(number, ir.FloatType()) if kind.dtype == "float32" else number

    def array(self, value: Value, kind: ArrayType) -> list[Value]:
        """Return the values that Numba passes for an array."""
        b = self.b
        shape, strides = (
            [b.read(start, 8 * axis, _WORD) for axis in range(kind.ndim)]
            for start in (b.member(value, "shape"), b.member(value, "strides"))
        )
        size, itemsize = functools.reduce(b.mul, shape, _WORD(1)), np.dtype(kind.dtype).itemsize
        return [_NULL, _NULL, size, _WORD(itemsize), b.member(value, "data"), *shape, *strides]

    def packed(self, value: Value, kind: types.Type) -> tuple[str, list[Value]]:
        """Return the format and the values from which Py_BuildValue makes a result."""
        b, kind = self.b, types.unliteral(kind)
        if isinstance(kind, types.BaseTuple):
            parts = [self.packed(b.extract_value(value, at), item) for at, item in enumerate(kind)]
            layout = "".join(part for part, _ in parts)
            return f"({layout})", [each for _, values in parts for each in values]
        if isinstance(kind, types.Boolean):
            return "N", [b.python("PyBool_FromLong", _POINTER, b.zext(value, _WORD))]
        if isinstance(kind, types.Integer):
            return ("L", [b.sext(value, _WORD)]) if kind.signed else ("K", [b.zext(value, _WORD)])
        if isinstance(kind, types.Float):
            return "d", [b.fpext(value, ir.DoubleType())]
        if isinstance(kind, types.NoneType):
            return "O", [b.look_up("None")]
        raise TypeError(f"A kernel cannot return {kind}.")

    def raise_stored(self, exception: Value) -> None:
        b = self.b
        stored = b.load(exception)
        place = (
            b.ptrtoint(b.extract_value(stored, 0), _WORD),
            b.zext(b.extract_value(stored, 1), _WORD),
        )
        b.python(
            "PyObject_CallFunction", _POINTER, b.look_up("raise"), b.text("KK"), variadic=place
        )
        b.branch(self.failure)


def entry_module(
    kernel: CompileResult, arguments: TupleType, is_written: Sequence[bool], symbol: str
) -> ir.Module:
    """Return the entry point of a kernel. `is_written` is for each of its LLVM arguments."""
    context, signature = kernel.target_context, kernel.signature
    module = ir.Module()
    entry = _Entry(module, symbol)
    b = entry.b
    shape = context.call_conv.get_function_type(signature.return_type, signature.args)
    # Before the kernel's own arguments come places for its result and its exception.
    values = [b.alloca(place.pointee) for place in shape.args[:2]]
    leaves, position = list(entry.leaves(entry.arguments, arguments)), len(values)
    for value, kind in leaves:
        entry.check(value, kind, is_written[position:])
        position += _DATA + 1 + 2 * kind.ndim if isinstance(kind, ArrayType) else 1
    # Converting a scalar may run Python's code, so the arrays are read after that.
    scalars = iter(
        [entry.scalar(each, kind) for each, kind in leaves if isinstance(kind, ScalarType)]
    )
    for value, kind in leaves:
        if isinstance(kind, ArrayType):
            values += entry.array(value, kind)
        else:
            values.append(_NULL if kind is None else next(scalars))
    values = [b.bitcast(*pair) for pair in zip(values, shape.args, strict=True)]
    thread = b.python("PyEval_SaveThread", _POINTER)
    code = b.call(ir.Function(module, shape, kernel.fndesc.llvm_func_name), values)
    b.python("PyEval_RestoreThread", ir.VoidType(), thread)
    with b.if_then(b.icmp_signed(">", code, _INT(0)), likely=False):
        entry.raise_stored(b.load(values[1]))
    result = context.get_returned_value(b, signature.return_type, b.load(values[0]))
    b.ret(entry.build(*entry.packed(result, signature.return_type)))
    return module
