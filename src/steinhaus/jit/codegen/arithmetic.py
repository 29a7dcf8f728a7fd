"""The arithmetic of `jit.simd`, as LLVM's vector instructions."""

from collections.abc import Callable

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.types import IntegerLiteral, Type
from numba.core.typing import Context

from steinhaus.jit import simd
from steinhaus.jit.codegen.vectors import (
    INT32,
    Emitter,
    Intrinsic,
    Vector,
    common_vector,
    implements,
    int32_vector,
    is_float,
    lowering,
    suffix,
)
from steinhaus.jit.cpu import INTEGERS_PER_WORD, USES_SDOT, WIDTH


@implements(simd.splat, prefer_literal=True)
def splat(_: Context, value: Type, lanes: IntegerLiteral) -> Intrinsic:
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lowering(lambda e: e.vector(0, vector))


@implements(simd.lane_numbers, prefer_literal=True)
def lane_numbers(_: Context, lanes: IntegerLiteral) -> Intrinsic:
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), lowering(lambda e: int32_vector(range(vector.lanes)))


@implements(simd.convert)
def convert(_: Context, vector: Vector, dtype: types.NumberClass) -> Intrinsic:
    source, target = vector.dtype, dtype.dtype

    def emit(e: Emitter) -> Value:
        if source == target:
            return e.values[0]
        widens = target.bitwidth > source.bitwidth
        if is_float(vector):
            name = ("fpext" if widens else "fptrunc") if is_float(e.result) else "fptosi"
        else:
            name = "sitofp" if is_float(e.result) else ("sext" if widens else "trunc")
        return getattr(e.builder, name)(e.values[0], e.context.get_value_type(e.result))

    return Vector(target, vector.lanes)(vector, dtype), lowering(emit)


@implements(simd.reinterpret)
def reinterpret(_: Context, vector: Vector, dtype: types.NumberClass) -> Intrinsic:
    emit = lowering(lambda e: e.builder.bitcast(e.values[0], e.context.get_value_type(e.result)))
    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit


def _lanewise(name: str, *operands: Type) -> Intrinsic:
    vector = common_vector(*operands)

    def emit(e: Emitter) -> Value:
        values = [e.vector(position, vector) for position in range(len(operands))]
        return e.call(f"llvm.{name}.{suffix(values[0].type)}", values[0].type, *values)

    return vector(*operands), lowering(emit)


@implements(simd.multiply_add)
def multiply_add(_: Context, a: Type, b: Type, c: Type) -> Intrinsic:
    return _lanewise("fmuladd", a, b, c)


@implements(simd.fma)
def fma(_: Context, a: Type, b: Type, c: Type) -> Intrinsic:
    return _lanewise("fma", a, b, c)


@implements(simd.sqrt)
def sqrt(_: Context, vector: Vector) -> Intrinsic:
    return _lanewise("sqrt", vector)


@implements(simd.absolute)
def absolute(_: Context, vector: Vector) -> Intrinsic:
    return _lanewise("fabs", vector)


@implements(simd.where)
def where(_: Context, mask: Vector, then: Type, otherwise: Type) -> Intrinsic:
    vector = common_vector(then, otherwise)
    emit = lowering(
        lambda e: e.builder.select(e.values[0], e.vector(1, vector), e.vector(2, vector))
    )
    return vector(mask, then, otherwise), emit


def _pick(builder: IRBuilder, comparison: str, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _extreme(comparison: str, a: Type, b: Type) -> Intrinsic:
    vector = common_vector(a, b)
    emit = lowering(
        lambda e: _pick(e.builder, comparison, e.vector(0, vector), e.vector(1, vector))
    )
    return vector(a, b), emit


@implements(simd.minimum)
def minimum(_: Context, a: Type, b: Type) -> Intrinsic:
    return _extreme("<", a, b)


@implements(simd.maximum)
def maximum(_: Context, a: Type, b: Type) -> Intrinsic:
    return _extreme(">", a, b)


def _fold(vector: Vector, combine: Callable[..., Value], in_pairs: bool = False) -> Intrinsic:
    def emit(e: Emitter) -> Value:
        value = e.values[0]
        while (count := value.type.count) > 1:
            lanes = range(count)
            half = count // 2
            sides = (lanes[::2], lanes[1::2]) if in_pairs else (lanes[:half], lanes[half:])
            value = combine(e.builder, *(e.shuffle(value, value, side) for side in sides))
        return e.builder.extract_element(value, INT32(0))

    return vector.dtype(vector), lowering(emit)


@implements(simd.lane_sum)
def lane_sum(_: Context, vector: Vector) -> Intrinsic:
    return _fold(vector, IRBuilder.fadd)


@implements(simd.pairwise_sum)
def pairwise_sum(_: Context, vector: Vector) -> Intrinsic:
    return _fold(vector, IRBuilder.fadd, in_pairs=True)


@implements(simd.lane_min)
def lane_min(_: Context, vector: Vector) -> Intrinsic:
    return _fold(vector, lambda builder, a, b: _pick(builder, "<", a, b))


@implements(simd.lane_max)
def lane_max(_: Context, vector: Vector) -> Intrinsic:
    return _fold(vector, lambda builder, a, b: _pick(builder, ">", a, b))


@implements(simd.bits)
def bits(_: Context, mask: Vector) -> Intrinsic:
    def emit(e: Emitter) -> Value:
        packed = e.builder.bitcast(e.values[0], ir.IntType(mask.lanes))
        return e.builder.zext(packed, ir.IntType(64))

    return types.int64(mask), lowering(emit)


@implements(simd.lowest_bit)
def lowest_bit(_: Context, number: types.Integer) -> Intrinsic:
    emit = lowering(lambda e: e.builder.cttz(e.values[0], cgutils.true_bit))
    return types.int64(types.int64), emit


def _vnni_products(e: Emitter, unsigned: Value, signed: Value, total: Value) -> Value:
    as_bytes = ir.VectorType(ir.IntType(8), 4 * WIDTH)
    operands = (e.builder.bitcast(operand, as_bytes) for operand in (unsigned, signed))
    return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * WIDTH}", total.type, total, *operands)


def _sdot_products(e: Emitter, a: Value, b: Value, total: Value) -> Value:
    as_bytes = ir.VectorType(ir.IntType(8), 16)
    operands = (e.builder.bitcast(operand, as_bytes) for operand in (a, b))
    return e.call("llvm.aarch64.neon.sdot.v4i32.v16i8", total.type, total, *operands)


def _short_products(e: Emitter, a: Value, b: Value, total: Value) -> Value:
    # LLVM recognises this pattern as x86's pmaddwd.
    shorts, wide = (ir.VectorType(ir.IntType(size), 2 * WIDTH) for size in (16, 32))
    products = e.builder.mul(*(e.builder.sext(e.builder.bitcast(v, shorts), wide) for v in (a, b)))
    even, odd = (e.shuffle(products, products, range(start, 2 * WIDTH, 2)) for start in (0, 1))
    return e.builder.add(total, e.builder.add(even, odd))


@implements(simd.add_products)
def add_products(_: Context, words: Type, word: Type, totals: Vector) -> Intrinsic:
    if is_float(words):
        return _lanewise("fmuladd", words, word, totals)
    step, products = WIDTH, _vnni_products if INTEGERS_PER_WORD == 4 else _short_products
    if USES_SDOT:
        step, products = 4, _sdot_products

    def emit(e: Emitter) -> Value:
        repeated = e.splat(e.values[1], step)

        def add(lanes: range) -> Value:
            if (half := len(lanes) // 2) >= step:
                return e.shuffle(add(lanes[:half]), add(lanes[half:]), range(len(lanes)))
            part, total = (e.shuffle(e.values[i], e.values[i], lanes) for i in (0, 2))
            return products(e, part, repeated, total)

        return add(range(totals.lanes))

    return totals(words, word, totals), lowering(emit)


@implements(simd.vector_of)
def vector_of(_: Context, values: types.UniTuple) -> Intrinsic:
    def emit(e: Emitter) -> Value:
        vector = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(e.builder, e.values[0])):
            vector = e.builder.insert_element(vector, value, INT32(lane))
        return vector

    return Vector(values.dtype, values.count)(values), lowering(emit)
