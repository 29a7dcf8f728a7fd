"""How arguments reach a kernel, and how its results come back."""

import pickle
import sys
import threading
from typing import NamedTuple

import numpy as np
import pytest

from steinhaus.core.dataset import magnitudes
from steinhaus.jit.compiler import kernel

pytest.importorskip("numba")


class Line(NamedTuple):
    slopes: np.ndarray
    offset: np.float32


class Reversed(NamedTuple):
    offset: np.float32
    slopes: np.ndarray


@kernel
def project(rows, line, scale: float, count: int, negate: bool, out):
    for row in range(count):
        total = np.float64(line.offset)
        for column in range(rows.shape[1]):
            total += rows[row, column] * line.slopes[column]
        out[row] = -scale * total if negate else scale * total
    return count, (out[0], negate), line.offset


@kernel
def wait_for_flag(flags, limit: int):
    for _ in range(limit):
        flags[flags[2]] = 1  # flags[0], but the compiler cannot know, so it reads flags[1] anew
        if flags[1]:
            return True
    return False


ROWS = np.random.default_rng(0).integers(100, size=(6, 3)).astype(float)
LINE = Line(np.array([1.0, -2.0, 4.0]), np.float32(0.5))
EXPECTED = 2 * (ROWS @ LINE.slopes + 0.5)


def read_only(array):
    return np.broadcast_to(array, array.shape)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


LAYOUTS = {
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "unaligned": unaligned,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "subclass": lambda array: array.view(np.memmap),
}


@pytest.fixture
def compiling_forbidden(monkeypatch):
    project(ROWS, LINE, 2.0, 6, False, np.empty(6))
    monkeypatch.setattr("steinhaus.jit.dispatch._load", None)


@pytest.mark.usefixtures("compiling_forbidden")
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_one_variant_reads_every_layout(layout):
    project(layout(ROWS), Line(layout(LINE.slopes), 0.5), 2.0, 6, False, out := np.empty(6))
    assert (out == EXPECTED).all()


@pytest.mark.usefixtures("compiling_forbidden")
@pytest.mark.parametrize("scale", [2, np.float16(2), np.float32(2), np.int8(2), np.array(2.0)])
@pytest.mark.parametrize("count", [6, np.uint8(6), np.int32(6), np.uint64(6)])
def test_one_variant_takes_every_kind_of_scalar(scale, count):
    result = project(ROWS, LINE, scale, count, np.True_, out := np.empty(6))
    assert (out == -EXPECTED).all()
    assert repr(result) == repr((6, (float(out[0]), True), 0.5))


def test_a_scalar_that_does_not_fit_is_refused():
    out = np.zeros(6)
    with pytest.raises(TypeError, match="integer"):
        project(ROWS, LINE, 2.0, 5.5, False, out)
    with pytest.raises(OverflowError):
        project(ROWS, LINE, 2.0, 2**70, False, out)
    with pytest.raises(TypeError, match="rows of project is a list"):
        project(ROWS.tolist(), LINE, 2.0, 6, False, out)
    with pytest.raises(TypeError, match="got 5 values"):
        project(ROWS, LINE, 2.0, 6, False)
    assert not out.any()


@pytest.mark.parametrize("layout", ["read-only", "strided", "byte-swapped"])
def test_an_output_that_cannot_be_written_in_place_is_refused(layout):
    out = LAYOUTS[layout](np.zeros(6))
    with pytest.raises(ValueError, match="project must write"):
        project(ROWS, LINE, 2.0, 6, False, out)
    assert not out.any()


def test_other_dtypes_and_tuples_get_their_own_variants():
    cases = (ROWS, LINE), (ROWS.astype(np.int64), LINE), (ROWS, Reversed(*LINE[::-1]))
    for rows, line in cases * 2:
        project(rows, line, 2.0, 6, False, out := np.empty(6))
        assert (out == EXPECTED).all()


def test_calls_leak_no_references():
    arguments = ROWS, LINE, 2.0, 6, True, np.empty(6)
    project(*arguments)
    watched = ROWS, LINE, LINE.slopes, Line
    before = [*map(sys.getrefcount, watched)], sys.getallocatedblocks()
    for _ in range(10_000):
        project(*arguments)
    assert [*map(sys.getrefcount, watched)] == before[0]
    assert sys.getallocatedblocks() < before[1] + 1000


def test_a_kernel_lets_other_threads_run():
    flags = np.array([0, 0, 0], np.uint8)

    def answer():
        while not flags[0]:
            pass
        flags[1] = 1

    wait_for_flag(flags.copy(), 1)
    threading.Thread(target=answer, daemon=True).start()
    assert wait_for_flag(flags, 10**11)


def test_a_kernel_is_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(magnitudes)) is magnitudes
