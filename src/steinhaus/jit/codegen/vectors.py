"""Numba's type for the vectors of `jit.simd`, their operators, and shorthands for their code."""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.types import Type
from numba.core.typing import Signature, templates
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)

_Lowering = Callable[[BaseContext, IRBuilder, Signature, Sequence[Value]], Value | None]
#: An intrinsic is called with the types of its arguments, and returns how to generate its code.
Intrinsic = tuple[Signature, _Lowering]


def implements(
    declared: Callable[..., object], prefer_literal: bool = False
) -> Callable[[Callable[..., Intrinsic]], None]:
    """Make an intrinsic the body of a function of `jit.simd`."""

    def register(definition: Callable[..., Intrinsic]) -> None:
        body = intrinsic(prefer_literal=prefer_literal)(definition)
        templates.infer_global(declared, dict(templates.builtin_registry.globals)[body])

    return register


class Vector(Type):
    """The type of a SIMD value: `lanes` numbers of one `dtype`."""

    def __init__(self, dtype: Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class Emitter:
    """The operands of one operation, and shorthands for building its instructions."""

    def __init__(
        self,
        context: BaseContext,
        builder: IRBuilder,
        signature: Signature,
        values: Sequence[Value],
    ) -> None:
        self.context = context
        self.builder = builder
        self.values = values
        self.types = signature.args
        self.result = signature.return_type

    def call(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(function, arguments)

    def shuffle(self, first: Value, second: Value, order: Sequence[int]) -> Value:
        return self.builder.shuffle_vector(first, second, int32_vector(order))

    def splat(self, value: Value, lanes: int) -> Value:
        blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        return self.shuffle(self.builder.insert_element(blank, value, INT32(0)), blank, [0] * lanes)

    def scalar(self, position: int, dtype: Type) -> Value:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, like: Vector) -> Value:
        """Return an operand as a vector; a scalar goes into every lane."""
        if isinstance(self.types[position], Vector):
            return self.values[position]
        return self.splat(self.scalar(position, like.dtype), like.lanes)

    def first_lanes(self, position: int, lanes: int) -> Value:
        count = self.splat(self.scalar(position, types.int32), lanes)
        return self.builder.icmp_signed("<", int32_vector(range(lanes)), count)

    def array(self) -> cgutils.Structure:
        return self.context.make_array(self.types[0])(self.context, self.builder, self.values[0])

    def pointer(self, indices: Sequence[Value], checked: bool = False) -> Value:
        return cgutils.get_item_pointer(
            self.context, self.builder, self.types[0], self.array(), indices, boundscheck=checked
        )

    def address(self, lanes: int, whole: bool = True) -> Value:
        """Return the address of `operand0[operand1]`."""
        builder = self.builder
        index = self.types[1]
        if isinstance(index, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(builder, self.values[1]), index, strict=True)
            indices = [self.context.cast(builder, value, kind, types.intp) for value, kind in parts]
        else:
            indices = [self.scalar(1, types.intp)]
        if self.context.enable_boundscheck:
            last = builder.add(indices[-1], indices[-1].type(lanes - 1 if whole else 0))
            self.pointer([*indices[:-1], last], checked=True)
        vector_type = ir.VectorType(self.array().data.type.pointee, lanes)
        return builder.bitcast(self.pointer(indices), vector_type.as_pointer())


def int32_vector(values: Sequence[int]) -> Value:
    return ir.Constant(ir.VectorType(INT32, len(values)), list(values))


def suffix(vector_type: ir.VectorType) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def lowering(emit: Callable[[Emitter], Value | None]) -> _Lowering:
    return lambda *arguments: emit(Emitter(*arguments))


def _vectors(*operands: Type) -> set[Vector]:
    return {operand for operand in operands if isinstance(operand, Vector)}


def common_vector(*operands: Type) -> Vector:
    """Return the one vector type among the operands."""
    (vector,) = _vectors(*operands)
    return vector


def is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _define_operator(function: Callable[..., object], on_floats: str, on_integers: str) -> None:
    compares = not on_floats.isidentifier()

    def result_type(left: Type, right: Type) -> Vector | None:
        if len(_vectors(left, right)) != 1:
            return None
        vector = common_vector(left, right)
        return Vector(types.boolean, vector.lanes) if compares else vector

    def emit(e: Emitter) -> Value:
        vector = common_vector(*e.types)
        operands = e.vector(0, vector), e.vector(1, vector)
        if compares:
            compare = e.builder.fcmp_ordered if is_float(vector) else e.builder.icmp_signed
            return compare(on_floats, *operands)
        return getattr(e.builder, on_floats if is_float(vector) else on_integers)(*operands)

    type_callable(function)(lambda _: result_type)
    for pair in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *pair)(lowering(emit))


for _definition in [
    (operator.add, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.and_, "and_", "and_"),
    (operator.or_, "or_", "or_"),
    (operator.xor, "xor", "xor"),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
    (operator.gt, ">", ">"),
    (operator.eq, "==", "=="),
    (operator.ne, "!=", "!="),
]:
    _define_operator(*_definition)
