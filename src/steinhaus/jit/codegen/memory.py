"""The loads and stores of `jit.simd`, as LLVM's vector instructions."""

from llvmlite import ir
from llvmlite.ir import Value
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
    implements,
    lowering,
    suffix,
)
from steinhaus.jit.cpu import FEATURES, INTEGERS_PER_WORD, WIDTH


@implements(simd.load, prefer_literal=True)
def load(_: Context, array: types.Array, index: Type, lanes: IntegerLiteral) -> Intrinsic:
    vector = Vector(array.dtype, lanes.literal_value)
    emit = lowering(lambda e: e.builder.load(e.address(vector.lanes), align=1))
    return vector(array, index, lanes), emit


@implements(simd.load_first, prefer_literal=True)
def load_first(
    _: Context, array: types.Array, index: Type, lanes: IntegerLiteral, count: Type
) -> Intrinsic:
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(e: Emitter) -> Value:
        zeros = ir.Constant(e.context.get_value_type(vector), None)
        name = f"llvm.masked.load.{suffix(zeros.type)}.p0"
        address = e.address(vector.lanes, whole=False)
        mask = e.first_lanes(3, vector.lanes)
        return e.call(name, zeros.type, address, INT32(1), mask, zeros)

    return vector(array, index, lanes, count), lowering(emit)


@implements(simd.store)
def store(_: Context, array: types.Array, index: Type, vector: Vector) -> Intrinsic:
    def emit(e: Emitter) -> None:
        e.builder.store(e.values[2], e.address(vector.lanes), align=1)

    return types.void(array, index, vector), lowering(emit)


@implements(simd.store_first)
def store_first(
    _: Context, array: types.Array, index: Type, vector: Vector, count: Type
) -> Intrinsic:
    def emit(e: Emitter) -> None:
        name = f"llvm.masked.store.{suffix(e.values[2].type)}.p0"
        address = e.address(vector.lanes, whole=False)
        mask = e.first_lanes(3, vector.lanes)
        e.call(name, ir.VoidType(), e.values[2], address, INT32(1), mask)

    return types.void(array, index, vector, count), lowering(emit)


def _compress_eight(e: Emitter, values: Value, flags: Value) -> Value:
    # AVX2 has no such instruction, but it can permute by a row of a table.
    module = e.builder.module
    order_type = ir.VectorType(ir.IntType(8), 8)
    if (table := module.globals.get("selected_first")) is None:
        chosen = ([lane for lane in range(8) if flags >> lane & 1] for flags in range(256))
        orders = bytearray().join(bytes(lanes).ljust(8, b"\0") for lanes in chosen)
        rows = ir.Constant(ir.ArrayType(ir.IntType(8), len(orders)), orders)
        table = cgutils.global_constant(module, "selected_first", rows)
    first = e.builder.bitcast(table, order_type.as_pointer())
    order = e.builder.load(e.builder.gep(first, [e.builder.zext(flags, INT32)]), align=1)
    words = ir.VectorType(INT32, 8)
    operands = e.builder.bitcast(values, words), e.builder.zext(order, words)
    return e.builder.bitcast(e.call("llvm.x86.avx2.permd", words, *operands), values.type)


def _compress_sixteen(e: Emitter, values: Value, flags: Value) -> Value:
    name = f"llvm.x86.avx512.mask.compress.{suffix(values.type)}"
    mask = e.builder.bitcast(flags, ir.VectorType(ir.IntType(1), 16))
    return e.call(name, values.type, values, values, mask)


@implements(simd.store_selected)
def store_selected(
    _: Context, array: types.Array, index: Type, vector: Vector, selected: Type
) -> Intrinsic:
    step, compress = 1, lambda e, values, flags: values
    if WIDTH == 16 and "+avx512f" in FEATURES:
        step, compress = 16, _compress_sixteen
    elif "+avx2" in FEATURES:
        step, compress = 8, _compress_eight

    def emit(e: Emitter) -> Value:
        builder = e.builder
        values, selection = e.values[2:]
        first = builder.bitcast(e.address(vector.lanes), values.type.element.as_pointer())
        count = selection.type(0)
        for lane in range(0, vector.lanes, step):
            flags = builder.trunc(builder.lshr(selection, selection.type(lane)), ir.IntType(step))
            part = compress(e, e.shuffle(values, values, range(lane, lane + step)), flags)
            place = builder.bitcast(builder.gep(first, [count]), part.type.as_pointer())
            builder.store(part, place, align=1)
            count = builder.add(count, builder.ctpop(builder.zext(flags, count.type)))
        return count

    return types.int64(array, index, vector, types.int64), lowering(emit)


def _gather(e: Emitter, column: list[Value]) -> Value:
    # Loads one by one, which no processor's gather instruction beats by much and many lose to.
    gathered = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
    for lane in map(INT32, range(e.result.lanes)):
        row = e.builder.zext(e.builder.extract_element(e.values[1], lane), cgutils.intp_t)
        pointer = e.pointer([row, *column], checked=e.context.enable_boundscheck)
        gathered = e.builder.insert_element(gathered, e.builder.load(pointer), lane)
    return gathered


@implements(simd.gather)
def gather(_: Context, array: types.Array, indices: Vector) -> Intrinsic:
    return Vector(array.dtype, indices.lanes)(array, indices), lowering(lambda e: _gather(e, []))


@implements(simd.gather_column)
def gather_column(_: Context, matrix: types.Array, rows: Vector, column: Type) -> Intrinsic:
    emit = lowering(lambda e: _gather(e, [e.scalar(2, types.intp)]))
    return Vector(matrix.dtype, rows.lanes)(matrix, rows, column), emit


@implements(simd.prefetch)
def prefetch(_: Context, array: types.Array, index: Type) -> Intrinsic:
    def emit(e: Emitter) -> None:
        address = e.builder.bitcast(e.address(1), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(3), INT32(1))

    return types.void(array, index), lowering(emit)


@implements(simd.transpose)
def transpose(
    _: Context, target: types.Array, target_index: Type, source: types.Array, source_index: Type
) -> Intrinsic:
    def row_addresses(e: Emitter, position: int) -> list[Value]:
        part = slice(position, position + 2)
        side = Emitter(e.context, e.builder, types.void(*e.types[part]), e.values[part])
        array = side.array()
        length = cgutils.unpack_tuple(e.builder, array.shape)[-1]
        corner = side.address(WIDTH)
        first = e.builder.bitcast(corner, array.data.type)
        rows = (e.builder.gep(first, [e.builder.mul(length, length.type(r))]) for r in range(WIDTH))
        return [e.builder.bitcast(row, corner.type) for row in rows]

    def emit(e: Emitter) -> None:
        rows = [e.builder.load(address, align=1) for address in row_addresses(e, 2)]
        half = WIDTH // 2
        interleaved = [lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH)]
        # Interleaving row r with row r + half, log2(WIDTH) times over, is a transposition.
        for _stage in range(half.bit_length()):
            rows = [
                e.shuffle(rows[r], rows[r + half], order)
                for r in range(half)
                for order in (interleaved[:WIDTH], interleaved[WIDTH:])
            ]
        for row, address in zip(rows, row_addresses(e, 0), strict=True):
            e.builder.store(row, address, align=1)

    return types.void(target, target_index, source, source_index), lowering(emit)


@implements(simd.store_packed)
def store_packed(_: Context, words: Type, index: Type, integers: Vector) -> Intrinsic:
    def emit(e: Emitter) -> None:
        narrow = ir.VectorType(ir.IntType(32 // INTEGERS_PER_WORD), integers.lanes)
        address = e.address(integers.lanes // INTEGERS_PER_WORD)
        packed = e.builder.bitcast(e.builder.trunc(e.values[2], narrow), address.type.pointee)
        e.builder.store(packed, address, align=1)

    return types.void(words, index, integers), lowering(emit)
