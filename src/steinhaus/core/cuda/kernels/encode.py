"""Vectors as the tensor cores take them: float16 offsets from an anchor, with their error bounds.

A score is within the two vectors' slacks of their squared distance. Let u and v be the offsets of a
row and a centre, so that D = |u|² + |v|² - 2 u·v. Each is scaled by its own power of two and
rounded to float16, with subnormals set to zero. Call the results a and b, their errors r = |u - a|
and s = |v - b|, which are measured in float64, and the padded number of columns w.

1. u·v - a·b = (u - a)·v + a·(v - b), which is at most r |v| + |a| s in size. For any ε > 0, twice
   that is at most r²/ε + ε |v|² + ε |a|² + s²/ε. ε is `BALANCE`.
2. The tensor cores' sum errs by at most g |a| |b|, with g = w 2^-22; see `accumulation_error`.
   Twice the error is at most g (|a|² + |b|²).
3. |a|² ≤ 1.01 |u|², and likewise for b. The float32 operations on scores and the float64 rounding
   of the offsets and of D cost less than 2^-19 (|u|² + |v|²), and underflow less than `FLOOR`.

So a vector's slack is e(u) = r²/ε + (1.01 (ε + g) + 2^-19) |u|² + `FLOOR`, and a pair's score is
S = |v|² - e(v) - 2 a·b, as computed. Then |u|² - e(u) + S < D < |u|² + e(u) + S + 2 e(v).

If the lowest score S₁ is that of the centre v₁, any centre whose score exceeds
S₁ + 2 e(u) + 2 e(v₁) is strictly farther. The same inequalities give the row's margin.
"""

import triton
import triton.language as tl

from steinhaus.core.cuda.kernels.jit import INF, Kernel, load_double

ENCODED_ROWS = tl.constexpr(32)
#: The slack is tightest where this equals the relative rounding error of the codes.
BALANCE = tl.constexpr(2.0**-12)
#: Covers all that underflows float32.
FLOOR = tl.constexpr(2.0**-100)
_SMALLEST_HALF = tl.constexpr(2.0**-14)


def accumulation_error(n_products: int) -> float:
    """Return the most by which tensor cores miss a dot product, over its vectors' lengths.

    NVIDIA does not specify it. In the models that Khattak and Mikaitis publish with "Accurate
    Models of NVIDIA Tensor Cores", arXiv 2512.07004, a block of exact products and the running sum
    are aligned to the largest of them and cut off, and their sum is cut off to float32. The A100
    and Ada keep one more bit for 8 products, and so lose less than (9 + 2) 2^-24 of the sum of
    magnitudes in a block. The H100 and B200 keep two for 16, and lose less than (17 / 2 + 2) 2^-24.
    This bound is 2.9 times the worse of the two.
    """
    return n_products * 2.0**-22


def tolerance_for(n_products: int) -> float:
    """Return the share of a vector's squared length that goes into its slack."""
    return 1.01 * (float(BALANCE.value) + accumulation_error(n_products)) + 2.0**-19


@triton.jit
def _offsets(
    ptrs: tl.tensor,
    is_real: tl.tensor,
    anchor: tl.tensor,
    columns: tl.tensor,
    n_columns: tl.tensor,
    scale: tl.tensor,
) -> tl.tensor:
    inside = is_real[:, None] & (columns < n_columns)
    origin = tl.load(anchor + columns, columns < n_columns, 0.0)
    return tl.where(inside, (load_double(ptrs[:, None] + columns, inside) - origin) * scale, 0.0)


@Kernel
def encode(
    rows: tl.tensor,
    n_columns: tl.int32,
    order: tl.tensor,
    owners: tl.tensor,
    places_per_owner: tl.int32,
    anchors: tl.tensor,
    frame_scale: tl.tensor,
    tolerance: tl.float32,
    n_steps: tl.int32,
    codes: tl.tensor,
    norms: tl.tensor,
    slacks: tl.tensor,
    steps: tl.tensor,
    bases: tl.tensor,
    COLUMNS: tl.constexpr,
) -> None:
    """Encode `rows[order[place]]` at each place. The order -1 gives a vector that never wins.

    `codes * steps` is about the offset, `norms` its squared length, and `bases` that less `slacks`.
    """
    first = tl.program_id(0) * ENCODED_ROWS
    places = first + tl.arange(0, ENCODED_ROWS)
    row = tl.load(order + places)
    scale = tl.load(frame_scale)
    width = n_steps * COLUMNS
    ptrs = rows + row.to(tl.int64) * n_columns
    is_real = row >= 0
    anchor = anchors + tl.load(owners + first // places_per_owner).to(tl.int64) * n_columns
    lanes = tl.arange(0, COLUMNS)[None, :]

    squares = tl.zeros((ENCODED_ROWS, COLUMNS), tl.float64)
    for column in range(0, width, COLUMNS):
        offsets = _offsets(ptrs, is_real, anchor, column + lanes, n_columns, scale)
        squares = tl.fma(offsets, offsets, squares)
    norm = tl.sum(squares, 1)
    # The power of two that brings the length below 2^15, and so every code into range.
    exponent = tl.maximum(((norm.to(tl.int64, bitcast=True) >> 52) + 1023) // 2 - 14, 1023 - 60)
    step = (exponent << 52).to(tl.float64, bitcast=True)
    per_step = ((2046 - exponent) << 52).to(tl.float64, bitcast=True)

    squares = tl.zeros((ENCODED_ROWS, COLUMNS), tl.float64)
    for column in range(0, width, COLUMNS):
        offsets = _offsets(ptrs, is_real, anchor, column + lanes, n_columns, scale)
        wanted = offsets * per_step[:, None]
        # What tensor cores do with subnormal inputs is not specified.
        code = tl.where(tl.abs(wanted) < _SMALLEST_HALF, 0.0, wanted).to(tl.float32).to(tl.float16)
        missed = wanted - code.to(tl.float32).to(tl.float64)
        squares = tl.fma(missed, missed, squares)
        tl.store(codes + places.to(tl.int64)[:, None] * width + column + lanes, code)
    slack = tl.sum(squares, 1) * step * step * (1 / BALANCE) + norm * tolerance + FLOOR

    tl.store(norms + places, tl.where(is_real, norm.to(tl.float32), INF))
    tl.store(slacks + places, slack.to(tl.float32))
    tl.store(steps + places, step.to(tl.float32))
    tl.store(bases + places, tl.where(is_real, (norm - slack).to(tl.float32), INF))
