"""Vectors for Numba, lowered to LLVM's portable vector instructions.

Vectors support arithmetic and comparisons, with each other and with scalars. A comparison gives
a vector of booleans, for `where` and `bits`. Nothing is reassociated, so sums keep their order.
An index is an integer or a tuple into a C-contiguous array, checked under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import binding, ir
from llvmlite.binding import ModuleRef
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.types import IntegerLiteral, Type
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from steinhaus.jit.cpu import FEATURES, INTEGERS_PER_WORD, WIDTH

_INT32 = ir.IntType(32)

_Lowering = Callable[[BaseContext, IRBuilder, Signature, Sequence[Value]], Value | None]
#: An intrinsic is called with the types of its arguments, and returns how to generate its code.
_Intrinsic = tuple[Signature, _Lowering]


def optimize(module: ModuleRef, machine: binding.TargetMachine) -> None:
    """Run LLVM's usual passes, except those that would unroll and vectorise our loops once more."""
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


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


class _Emitter:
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
        return self.builder.shuffle_vector(first, second, _integers(order))

    def splat(self, value: Value, lanes: int) -> Value:
        blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        return self.shuffle(
            self.builder.insert_element(blank, value, _INT32(0)), blank, [0] * lanes
        )

    def scalar(self, position: int, dtype: Type) -> Value:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, like: Vector) -> Value:
        """Return an operand as a vector; a scalar goes into every lane."""
        if isinstance(self.types[position], Vector):
            return self.values[position]
        return self.splat(self.scalar(position, like.dtype), like.lanes)

    def first_lanes(self, position: int, lanes: int) -> Value:
        count = self.splat(self.scalar(position, types.int32), lanes)
        return self.builder.icmp_signed("<", _integers(range(lanes)), count)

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


def _integers(values: Sequence[int]) -> Value:
    return ir.Constant(ir.VectorType(_INT32, len(values)), list(values))


def _suffix(vector_type: ir.VectorType) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def _lowering(emit: Callable[[_Emitter], Value | None]) -> _Lowering:
    return lambda *arguments: emit(_Emitter(*arguments))


def _vectors(*operands: Type) -> set[Vector]:
    return {operand for operand in operands if isinstance(operand, Vector)}


def _common(*operands: Type) -> Vector:
    """Return the one vector type among the operands."""
    (vector,) = _vectors(*operands)
    return vector


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _define_operator(function: Callable[..., object], on_floats: str, on_integers: str) -> None:
    compares = not on_floats.isidentifier()

    def result_type(left: Type, right: Type) -> Vector | None:
        if len(_vectors(left, right)) != 1:
            return None
        vector = _common(left, right)
        return Vector(types.boolean, vector.lanes) if compares else vector

    def emit(e: _Emitter) -> Value:
        vector = _common(*e.types)
        operands = e.vector(0, vector), e.vector(1, vector)
        if compares:
            compare = e.builder.fcmp_ordered if _is_float(vector) else e.builder.icmp_signed
            return compare(on_floats, *operands)
        return getattr(e.builder, on_floats if _is_float(vector) else on_integers)(*operands)

    type_callable(function)(lambda _: result_type)
    for pair in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *pair)(_lowering(emit))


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


@intrinsic(prefer_literal=True)
def load(_: Context, array: types.Array, index: Type, lanes: IntegerLiteral) -> _Intrinsic:
    """Read `lanes` values, starting at `array[index]`."""
    vector = Vector(array.dtype, lanes.literal_value)
    emit = _lowering(lambda e: e.builder.load(e.address(vector.lanes), align=1))
    return vector(array, index, lanes), emit


@intrinsic(prefer_literal=True)
def load_first(
    _: Context, array: types.Array, index: Type, lanes: IntegerLiteral, count: Type
) -> _Intrinsic:
    """Read at most `count` values; the other lanes are zero and their memory is not touched."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(e: _Emitter) -> Value:
        zeros = ir.Constant(e.context.get_value_type(vector), None)
        name = f"llvm.masked.load.{_suffix(zeros.type)}.p0"
        address = e.address(vector.lanes, whole=False)
        mask = e.first_lanes(3, vector.lanes)
        return e.call(name, zeros.type, address, _INT32(1), mask, zeros)

    return vector(array, index, lanes, count), _lowering(emit)


@intrinsic
def store(_: Context, array: types.Array, index: Type, vector: Vector) -> _Intrinsic:
    """Write a vector, starting at `array[index]`."""

    def emit(e: _Emitter) -> None:
        e.builder.store(e.values[2], e.address(vector.lanes), align=1)

    return types.void(array, index, vector), _lowering(emit)


@intrinsic
def store_first(
    _: Context, array: types.Array, index: Type, vector: Vector, count: Type
) -> _Intrinsic:
    """Write at most the first `count` lanes."""

    def emit(e: _Emitter) -> None:
        name = f"llvm.masked.store.{_suffix(e.values[2].type)}.p0"
        address = e.address(vector.lanes, whole=False)
        mask = e.first_lanes(3, vector.lanes)
        e.call(name, ir.VoidType(), e.values[2], address, _INT32(1), mask)

    return types.void(array, index, vector, count), _lowering(emit)


def _compress_eight(e: _Emitter, values: Value, flags: Value) -> Value:
    # AVX2 has no such instruction, but it can permute by a row of a table.
    module = e.builder.module
    order_type = ir.VectorType(ir.IntType(8), 8)
    if (table := module.globals.get("selected_first")) is None:
        chosen = ([lane for lane in range(8) if flags >> lane & 1] for flags in range(256))
        orders = bytearray().join(bytes(lanes).ljust(8, b"\0") for lanes in chosen)
        rows = ir.Constant(ir.ArrayType(ir.IntType(8), len(orders)), orders)
        table = cgutils.global_constant(module, "selected_first", rows)
    first = e.builder.bitcast(table, order_type.as_pointer())
    order = e.builder.load(e.builder.gep(first, [e.builder.zext(flags, _INT32)]), align=1)
    words = ir.VectorType(_INT32, 8)
    operands = e.builder.bitcast(values, words), e.builder.zext(order, words)
    return e.builder.bitcast(e.call("llvm.x86.avx2.permd", words, *operands), values.type)


def _compress_sixteen(e: _Emitter, values: Value, flags: Value) -> Value:
    name = f"llvm.x86.avx512.mask.compress.{_suffix(values.type)}"
    mask = e.builder.bitcast(flags, ir.VectorType(ir.IntType(1), 16))
    return e.call(name, values.type, values, values, mask)


@intrinsic
def store_selected(
    _: Context, array: types.Array, index: Type, vector: Vector, selected: Type
) -> _Intrinsic:
    """Write the 32-bit lanes whose bits are set, contiguously, and return their number.

    A whole vector's worth of the array may be overwritten.
    """
    step, compress = 1, lambda e, values, flags: values
    if WIDTH == 16 and "+avx512f" in FEATURES:
        step, compress = 16, _compress_sixteen
    elif "+avx2" in FEATURES:
        step, compress = 8, _compress_eight

    def emit(e: _Emitter) -> Value:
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

    return types.int64(array, index, vector, types.int64), _lowering(emit)


def _gather(e: _Emitter, column: list[Value]) -> Value:
    # Loads one by one, which no processor's gather instruction beats by much and many lose to.
    gathered = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
    for lane in map(_INT32, range(e.result.lanes)):
        row = e.builder.zext(e.builder.extract_element(e.values[1], lane), cgutils.intp_t)
        pointer = e.pointer([row, *column], checked=e.context.enable_boundscheck)
        gathered = e.builder.insert_element(gathered, e.builder.load(pointer), lane)
    return gathered


@intrinsic
def gather(_: Context, array: types.Array, indices: Vector) -> _Intrinsic:
    """Return `array[indices]`, for a vector of int32."""
    return Vector(array.dtype, indices.lanes)(array, indices), _lowering(lambda e: _gather(e, []))


@intrinsic
def gather_column(_: Context, matrix: types.Array, rows: Vector, column: Type) -> _Intrinsic:
    """Return `matrix[rows, column]`, for a vector of int32."""
    emit = _lowering(lambda e: _gather(e, [e.scalar(2, types.intp)]))
    return Vector(matrix.dtype, rows.lanes)(matrix, rows, column), emit


@intrinsic
def prefetch(_: Context, array: types.Array, index: Type) -> _Intrinsic:
    """Start to bring `array[index]` into the cache."""

    def emit(e: _Emitter) -> None:
        address = e.builder.bitcast(e.address(1), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, index), _lowering(emit)


@intrinsic(prefer_literal=True)
def splat(_: Context, value: Type, lanes: IntegerLiteral) -> _Intrinsic:
    """Return the same value in each of `lanes` lanes."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), _lowering(lambda e: e.vector(0, vector))


@intrinsic(prefer_literal=True)
def lane_numbers(_: Context, lanes: IntegerLiteral) -> _Intrinsic:
    """Return 0, 1, 2, ... as int32."""
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), _lowering(lambda e: _integers(range(vector.lanes)))


@intrinsic
def convert(_: Context, vector: Vector, dtype: types.NumberClass) -> _Intrinsic:
    """Convert each lane to another number type. Floats are rounded toward zero."""
    source, target = vector.dtype, dtype.dtype

    def emit(e: _Emitter) -> Value:
        if source == target:
            return e.values[0]
        widens = target.bitwidth > source.bitwidth
        if _is_float(vector):
            name = ("fpext" if widens else "fptrunc") if _is_float(e.result) else "fptosi"
        else:
            name = "sitofp" if _is_float(e.result) else ("sext" if widens else "trunc")
        return getattr(e.builder, name)(e.values[0], e.context.get_value_type(e.result))

    return Vector(target, vector.lanes)(vector, dtype), _lowering(emit)


@intrinsic
def reinterpret(_: Context, vector: Vector, dtype: types.NumberClass) -> _Intrinsic:
    """Read the bits of each lane as another type of the same size."""
    emit = _lowering(lambda e: e.builder.bitcast(e.values[0], e.context.get_value_type(e.result)))
    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit


def _lanewise(name: str, *operands: Type) -> _Intrinsic:
    vector = _common(*operands)

    def emit(e: _Emitter) -> Value:
        values = [e.vector(position, vector) for position in range(len(operands))]
        return e.call(f"llvm.{name}.{_suffix(values[0].type)}", values[0].type, *values)

    return vector(*operands), _lowering(emit)


@intrinsic
def multiply_add(_: Context, a: Type, b: Type, c: Type) -> _Intrinsic:
    """Return a * b + c, fused where that is faster."""
    return _lanewise("fmuladd", a, b, c)


@intrinsic
def fma(_: Context, a: Type, b: Type, c: Type) -> _Intrinsic:
    """Return a * b + c with a single rounding on every processor."""
    return _lanewise("fma", a, b, c)


@intrinsic
def sqrt(_: Context, vector: Vector) -> _Intrinsic:
    return _lanewise("sqrt", vector)


@intrinsic
def absolute(_: Context, vector: Vector) -> _Intrinsic:
    return _lanewise("fabs", vector)


@intrinsic
def where(_: Context, mask: Vector, then: Type, otherwise: Type) -> _Intrinsic:
    vector = _common(then, otherwise)
    emit = _lowering(
        lambda e: e.builder.select(e.values[0], e.vector(1, vector), e.vector(2, vector))
    )
    return vector(mask, then, otherwise), emit


def _pick(builder: IRBuilder, comparison: str, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _extreme(comparison: str, a: Type, b: Type) -> _Intrinsic:
    vector = _common(a, b)
    emit = _lowering(
        lambda e: _pick(e.builder, comparison, e.vector(0, vector), e.vector(1, vector))
    )
    return vector(a, b), emit


@intrinsic
def minimum(_: Context, a: Type, b: Type) -> _Intrinsic:
    """Return the smaller in each lane; `b` if either is NaN."""
    return _extreme("<", a, b)


@intrinsic
def maximum(_: Context, a: Type, b: Type) -> _Intrinsic:
    """Return the larger in each lane; `b` if either is NaN."""
    return _extreme(">", a, b)


def _fold(vector: Vector, combine: Callable[..., Value], in_pairs: bool = False) -> _Intrinsic:
    def emit(e: _Emitter) -> Value:
        value = e.values[0]
        while (count := value.type.count) > 1:
            lanes = range(count)
            half = count // 2
            sides = (lanes[::2], lanes[1::2]) if in_pairs else (lanes[:half], lanes[half:])
            value = combine(e.builder, *(e.shuffle(value, value, side) for side in sides))
        return e.builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), _lowering(emit)


@intrinsic
def lane_sum(_: Context, vector: Vector) -> _Intrinsic:
    return _fold(vector, IRBuilder.fadd)


@intrinsic
def pairwise_sum(_: Context, vector: Vector) -> _Intrinsic:
    """Return ((v0 + v1) + (v2 + v3)) + ..., which is NumPy's order."""
    return _fold(vector, IRBuilder.fadd, in_pairs=True)


@intrinsic
def lane_min(_: Context, vector: Vector) -> _Intrinsic:
    return _fold(vector, lambda builder, a, b: _pick(builder, "<", a, b))


@intrinsic
def lane_max(_: Context, vector: Vector) -> _Intrinsic:
    return _fold(vector, lambda builder, a, b: _pick(builder, ">", a, b))


@intrinsic
def bits(_: Context, mask: Vector) -> _Intrinsic:
    """Return an integer whose bit i says whether lane i is true."""

    def emit(e: _Emitter) -> Value:
        packed = e.builder.bitcast(e.values[0], ir.IntType(mask.lanes))
        return e.builder.zext(packed, ir.IntType(64))

    return types.int64(mask), _lowering(emit)


@intrinsic
def lowest_bit(_: Context, number: types.Integer) -> _Intrinsic:
    """Return the position of the lowest set bit."""
    emit = _lowering(lambda e: e.builder.cttz(e.values[0], cgutils.true_bit))
    return types.int64(types.int64), emit


@intrinsic
def transpose(
    _: Context, target: types.Array, target_index: Type, source: types.Array, source_index: Type
) -> _Intrinsic:
    """Copy a square of WIDTH by WIDTH values, swapping the last two axes."""

    def row_addresses(e: _Emitter, position: int) -> list[Value]:
        part = slice(position, position + 2)
        side = _Emitter(e.context, e.builder, types.void(*e.types[part]), e.values[part])
        array = side.array()
        length = cgutils.unpack_tuple(e.builder, array.shape)[-1]
        corner = side.address(WIDTH)
        first = e.builder.bitcast(corner, array.data.type)
        rows = (e.builder.gep(first, [e.builder.mul(length, length.type(r))]) for r in range(WIDTH))
        return [e.builder.bitcast(row, corner.type) for row in rows]

    def emit(e: _Emitter) -> None:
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

    return types.void(target, target_index, source, source_index), _lowering(emit)


@intrinsic
def store_packed(_: Context, words: Type, index: Type, integers: Vector) -> _Intrinsic:
    """Narrow int32 lanes and write them INTEGERS_PER_WORD to a word, starting at words[index]."""

    def emit(e: _Emitter) -> None:
        narrow = ir.VectorType(ir.IntType(32 // INTEGERS_PER_WORD), integers.lanes)
        address = e.address(integers.lanes // INTEGERS_PER_WORD)
        packed = e.builder.bitcast(e.builder.trunc(e.values[2], narrow), address.type.pointee)
        e.builder.store(packed, address, align=1)

    return types.void(words, index, integers), _lowering(emit)


def _byte_products(e: _Emitter, unsigned: Value, signed: Value, total: Value) -> Value:
    as_bytes = ir.VectorType(ir.IntType(8), 4 * WIDTH)
    operands = (e.builder.bitcast(operand, as_bytes) for operand in (unsigned, signed))
    return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * WIDTH}", total.type, total, *operands)


def _short_products(e: _Emitter, a: Value, b: Value, total: Value) -> Value:
    # LLVM recognises this pattern as x86's pmaddwd.
    shorts, wide = (ir.VectorType(ir.IntType(size), 2 * WIDTH) for size in (16, 32))
    products = e.builder.mul(*(e.builder.sext(e.builder.bitcast(v, shorts), wide) for v in (a, b)))
    even, odd = (e.shuffle(products, products, range(start, 2 * WIDTH, 2)) for start in (0, 1))
    return e.builder.add(total, e.builder.add(even, odd))


@intrinsic
def add_products(_: Context, words: Type, word: Type, totals: Vector) -> _Intrinsic:
    """Add to each lane of `totals` the dot product of that lane's word with `word`.

    A word is one float32 or INTEGERS_PER_WORD integers. Bytes in `words` count as unsigned.
    """
    if _is_float(words):
        return _lanewise("fmuladd", words, word, totals)
    products = _byte_products if INTEGERS_PER_WORD == 4 else _short_products

    def emit(e: _Emitter) -> Value:
        lanes = range(2 * WIDTH)
        repeated = e.splat(e.values[1], WIDTH)
        halves = []
        for half in lanes[:WIDTH], lanes[WIDTH:]:
            part, total = (e.shuffle(e.values[i], e.values[i], half) for i in (0, 2))
            halves.append(products(e, part, repeated, total))
        return e.shuffle(halves[0], halves[1], lanes)

    return totals(words, word, totals), _lowering(emit)


@intrinsic
def vector_of(_: Context, values: types.UniTuple) -> _Intrinsic:
    """Return the values of a tuple, one in each lane."""

    def emit(e: _Emitter) -> Value:
        vector = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(e.builder, e.values[0])):
            vector = e.builder.insert_element(vector, value, _INT32(lane))
        return vector

    return Vector(values.dtype, values.count)(values), _lowering(emit)
