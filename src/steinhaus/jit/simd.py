"""Vectors for Numba, lowered to LLVM's portable vector instructions.

Vectors support arithmetic and comparisons, with each other and with scalars. A comparison gives
a vector of booleans, for `where` and `bits`. Nothing is reassociated, so sums keep their order.
An index is an integer or a tuple into a C-contiguous array, checked under NUMBA_BOUNDSCHECK=1.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from steinhaus.jit.cpu import FEATURES, INTEGERS_PER_WORD, WIDTH

_INT32 = ir.IntType(32)


def optimize(module: Any, machine: Any) -> None:
    """LLVM's usual passes, less those that would unroll and vectorise our loops once more."""
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


class _Emitter:
    """The operands of one operation, and shorthands for building its instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(function, arguments)

    def shuffle(self, first: Any, second: Any, order: Any) -> Any:
        return self.builder.shuffle_vector(first, second, _integers(order))

    def splat(self, value: Any, lanes: int) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, lanes), ir.Undefined)
        return self.shuffle(
            self.builder.insert_element(blank, value, _INT32(0)), blank, [0] * lanes
        )

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, like: Vector) -> Any:
        """An operand as a vector; a scalar goes into every lane."""
        if isinstance(self.types[position], Vector):
            return self.values[position]
        return self.splat(self.scalar(position, like.dtype), like.lanes)

    def first_lanes(self, position: int, lanes: int) -> Any:
        count = self.splat(self.scalar(position, types.int32), lanes)
        return self.builder.icmp_signed("<", _integers(range(lanes)), count)

    def address(self, lanes: int, whole: bool = True) -> Any:
        """Where operand 1 points in the array that is operand 0."""
        context, builder = self.context, self.builder
        array_type, index = self.types[:2]
        array = context.make_array(array_type)(context, builder, self.values[0])
        if isinstance(index, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(builder, self.values[1]), index, strict=True)
            indices = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
        else:
            indices = [self.scalar(1, types.intp)]
        if context.enable_boundscheck:
            last = builder.add(indices[-1], indices[-1].type(lanes - 1 if whole else 0))
            cgutils.get_item_pointer(
                context, builder, array_type, array, [*indices[:-1], last], boundscheck=True
            )
        pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
        return builder.bitcast(pointer, ir.VectorType(array.data.type.pointee, lanes).as_pointer())


def _integers(values: Any) -> Any:
    return ir.Constant(ir.VectorType(_INT32, len(values)), list(values))


def _suffix(vector_type: Any) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


def _lowering(emit: Callable[[_Emitter], Any]) -> Callable[..., Any]:
    return lambda *arguments: emit(_Emitter(*arguments))


def _common(*operands: Any) -> Any:
    """The one vector type among the operands, or None if there are none or several."""
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _is_float(vector: Vector) -> bool:
    return isinstance(vector.dtype, types.Float)


def _define_operator(function: Any, on_floats: str, on_integers: str) -> None:
    compares = not on_floats.isalpha()

    def result_type(left: Any, right: Any) -> Any:
        vector = _common(left, right)
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    def emit(e: _Emitter) -> Any:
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
    (operator.xor, "xor", "xor"),
    (operator.lt, "<", "<"),
    (operator.le, "<=", "<="),
    (operator.gt, ">", ">"),
    (operator.eq, "==", "=="),
    (operator.ne, "!=", "!="),
]:
    _define_operator(*_definition)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read `lanes` values, starting at `array[index]`."""
    vector = Vector(array.dtype, lanes.literal_value)
    emit = _lowering(lambda e: e.builder.load(e.address(vector.lanes), align=1))
    return vector(array, index, lanes), emit


@intrinsic(prefer_literal=True)
def load_first(_: Any, array: Any, index: Any, lanes: Any, count: Any) -> Any:
    """Read at most `count` values; the other lanes are zero and their memory is not touched."""
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(e: _Emitter) -> Any:
        zeros = ir.Constant(e.context.get_value_type(vector), None)
        name = f"llvm.masked.load.{_suffix(zeros.type)}.p0"
        address, mask = e.address(vector.lanes, whole=False), e.first_lanes(3, vector.lanes)
        return e.call(name, zeros.type, address, _INT32(1), mask, zeros)

    return vector(array, index, lanes, count), _lowering(emit)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector, starting at `array[index]`."""

    def emit(e: _Emitter) -> None:
        e.builder.store(e.values[2], e.address(vector.lanes), align=1)

    return types.void(array, index, vector), _lowering(emit)


@intrinsic
def store_first(_: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write at most the first `count` lanes."""

    def emit(e: _Emitter) -> None:
        name = f"llvm.masked.store.{_suffix(e.values[2].type)}.p0"
        address, mask = e.address(vector.lanes, whole=False), e.first_lanes(3, vector.lanes)
        e.call(name, ir.VoidType(), e.values[2], address, _INT32(1), mask)

    return types.void(array, index, vector, count), _lowering(emit)


def _compress_eight(e: _Emitter, values: Any, flags: Any) -> Any:
    """AVX2 has no such instruction, but it can permute by a row of a table."""
    module, order_type = e.builder.module, ir.VectorType(ir.IntType(8), 8)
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


def _compress_sixteen(e: _Emitter, values: Any, flags: Any) -> Any:
    name = f"llvm.x86.avx512.mask.compress.{_suffix(values.type)}"
    mask = e.builder.bitcast(flags, ir.VectorType(ir.IntType(1), 16))
    return e.call(name, values.type, values, values, mask)


@intrinsic
def store_selected(_: Any, array: Any, index: Any, vector: Any, selected: Any) -> Any:
    """Write the 32-bit lanes whose bits are set, without gaps, and return their number.

    A whole vector's worth of the array may be overwritten.
    """
    step, compress = 1, lambda e, values, flags: values
    if WIDTH == 16 and "+avx512f" in FEATURES:
        step, compress = 16, _compress_sixteen
    elif "+avx2" in FEATURES:
        step, compress = 8, _compress_eight

    def emit(e: _Emitter) -> Any:
        builder, values, selection = e.builder, e.values[2], e.values[3]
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


def _gather(e: _Emitter, column: Any) -> Any:
    # Loads one by one, which no processor's gather instruction beats by much and many lose to.
    array = e.context.make_array(e.types[0])(e.context, e.builder, e.values[0])
    gathered = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
    for lane in map(_INT32, range(e.result.lanes)):
        row = e.builder.zext(e.builder.extract_element(e.values[1], lane), cgutils.intp_t)
        pointer = cgutils.get_item_pointer(
            e.context,
            e.builder,
            e.types[0],
            array,
            [row, *column],
            boundscheck=e.context.enable_boundscheck,
        )
        gathered = e.builder.insert_element(gathered, e.builder.load(pointer), lane)
    return gathered


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`, for a vector of int32."""
    return Vector(array.dtype, indices.lanes)(array, indices), _lowering(lambda e: _gather(e, []))


@intrinsic
def gather_column(_: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """`matrix[rows, column]`, for a vector of int32."""
    emit = _lowering(lambda e: _gather(e, [e.scalar(2, types.intp)]))
    return Vector(matrix.dtype, rows.lanes)(matrix, rows, column), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache."""

    def emit(e: _Emitter) -> None:
        address = e.builder.bitcast(e.address(1), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, index), _lowering(emit)


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """The same value in each of `lanes` lanes."""
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), _lowering(lambda e: e.vector(0, vector))


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    vector = Vector(types.int32, lanes.literal_value)
    return vector(lanes), _lowering(lambda e: _integers(range(vector.lanes)))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another number type. Floats become the integer toward zero."""
    source, target = vector.dtype, dtype.dtype

    def emit(e: _Emitter) -> Any:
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
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The bits of each lane as another type of the same size."""
    emit = _lowering(lambda e: e.builder.bitcast(e.values[0], e.context.get_value_type(e.result)))
    return Vector(dtype.dtype, vector.lanes)(vector, dtype), emit


def _lanewise(name: str, *operands: Any) -> Any:
    vector = _common(*operands)

    def emit(e: _Emitter) -> Any:
        values = [e.vector(position, vector) for position in range(len(operands))]
        return e.call(f"llvm.{name}.{_suffix(values[0].type)}", values[0].type, *values)

    return vector(*operands), _lowering(emit)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where that is faster."""
    return _lanewise("fmuladd", a, b, c)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c with a single rounding on every processor."""
    return _lanewise("fma", a, b, c)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return _lanewise("sqrt", vector)


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return _lanewise("fabs", vector)


@intrinsic
def where(_: Any, mask: Any, then: Any, otherwise: Any) -> Any:
    vector = _common(then, otherwise)
    emit = _lowering(
        lambda e: e.builder.select(e.values[0], e.vector(1, vector), e.vector(2, vector))
    )
    return vector(mask, then, otherwise), emit


def _pick(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _extreme(comparison: str, a: Any, b: Any) -> Any:
    vector = _common(a, b)
    emit = _lowering(
        lambda e: _pick(e.builder, comparison, e.vector(0, vector), e.vector(1, vector))
    )
    return vector(a, b), emit


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` if either is NaN."""
    return _extreme("<", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` if either is NaN."""
    return _extreme(">", a, b)


def _fold(vector: Vector, combine: Callable[..., Any], in_pairs: bool = False) -> Any:
    def emit(e: _Emitter) -> Any:
        value = e.values[0]
        while (count := value.type.count) > 1:
            lanes, half = range(count), count // 2
            sides = (lanes[::2], lanes[1::2]) if in_pairs else (lanes[:half], lanes[half:])
            value = combine(e.builder, *(e.shuffle(value, value, side) for side in sides))
        return e.builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), _lowering(emit)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    return _fold(vector, ir.IRBuilder.fadd)


@intrinsic
def pairwise_sum(_: Any, vector: Any) -> Any:
    """((v0 + v1) + (v2 + v3)) + ..., which is NumPy's order."""
    return _fold(vector, ir.IRBuilder.fadd, in_pairs=True)


@intrinsic
def lane_min(_: Any, vector: Any) -> Any:
    return _fold(vector, lambda builder, a, b: _pick(builder, "<", a, b))


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    return _fold(vector, lambda builder, a, b: _pick(builder, ">", a, b))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i says whether lane i is true."""

    def emit(e: _Emitter) -> Any:
        packed = e.builder.bitcast(e.values[0], ir.IntType(mask.lanes))
        return e.builder.zext(packed, ir.IntType(64))

    return types.int64(mask), _lowering(emit)


@intrinsic
def lowest_bit(_: Any, number: Any) -> Any:
    """The position of the lowest set bit."""
    emit = _lowering(lambda e: e.builder.cttz(e.values[0], cgutils.true_bit))
    return types.int64(types.int64), emit


@intrinsic
def transpose(_: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
    """Copy a square of WIDTH by WIDTH values, swapping the last two axes."""

    def row_addresses(e: _Emitter, position: int) -> list[Any]:
        part = slice(position, position + 2)
        side = _Emitter(e.context, e.builder, types.void(*e.types[part]), e.values[part])
        array = e.context.make_array(side.types[0])(e.context, e.builder, side.values[0])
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
def store_packed(_: Any, words: Any, index: Any, integers: Any) -> Any:
    """Narrow int32 lanes and write them INTEGERS_PER_WORD to a word, starting at words[index]."""

    def emit(e: _Emitter) -> None:
        narrow = ir.VectorType(ir.IntType(32 // INTEGERS_PER_WORD), integers.lanes)
        address = e.address(integers.lanes // INTEGERS_PER_WORD)
        packed = e.builder.bitcast(e.builder.trunc(e.values[2], narrow), address.type.pointee)
        e.builder.store(packed, address, align=1)

    return types.void(words, index, integers), _lowering(emit)


def _byte_products(e: _Emitter, unsigned: Any, signed: Any, total: Any) -> Any:
    as_bytes = ir.VectorType(ir.IntType(8), 4 * WIDTH)
    operands = (e.builder.bitcast(operand, as_bytes) for operand in (unsigned, signed))
    return e.call(f"llvm.x86.avx512.vpdpbusd.{32 * WIDTH}", total.type, total, *operands)


def _short_products(e: _Emitter, a: Any, b: Any, total: Any) -> Any:
    # LLVM recognises this pattern as x86's pmaddwd.
    shorts, wide = (ir.VectorType(ir.IntType(size), 2 * WIDTH) for size in (16, 32))
    products = e.builder.mul(*(e.builder.sext(e.builder.bitcast(v, shorts), wide) for v in (a, b)))
    even, odd = (e.shuffle(products, products, range(start, 2 * WIDTH, 2)) for start in (0, 1))
    return e.builder.add(total, e.builder.add(even, odd))


@intrinsic
def add_products(_: Any, words: Any, word: Any, totals: Any) -> Any:
    """Add to each lane of `totals` the dot product of that lane's word with `word`.

    A word is one float32 or INTEGERS_PER_WORD integers. Bytes in `words` count as unsigned.
    """
    if _is_float(words):
        return _lanewise("fmuladd", words, word, totals)
    products = _byte_products if INTEGERS_PER_WORD == 4 else _short_products

    def emit(e: _Emitter) -> Any:
        lanes, repeated = range(2 * WIDTH), e.splat(e.values[1], WIDTH)
        halves = []
        for half in lanes[:WIDTH], lanes[WIDTH:]:
            own, total = (e.shuffle(e.values[i], e.values[i], half) for i in (0, 2))
            halves.append(products(e, own, repeated, total))
        return e.shuffle(halves[0], halves[1], lanes)

    return totals(words, word, totals), _lowering(emit)


@intrinsic
def vector_of(_: Any, values: Any) -> Any:
    """The values of a tuple, one to a lane."""

    def emit(e: _Emitter) -> Any:
        vector = ir.Constant(e.context.get_value_type(e.result), ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(e.builder, e.values[0])):
            vector = e.builder.insert_element(vector, value, _INT32(lane))
        return vector

    return Vector(values.dtype, values.count)(values), _lowering(emit)
