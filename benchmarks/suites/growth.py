"""Each call's time and memory at ten times the rows, the columns and k."""

import tracemalloc
from collections.abc import Iterator

from benchmarks.calls import Call
from benchmarks.harness import OURS, Options, Table, race
from benchmarks.shapes import Shape
from benchmarks.suites.shapes import CALLS

BASE = Shape(2000, 12, 6, "", "groups")
SIZES = "rows", "columns", "k"


def cost(call: Call, shape: Shape, options: Options) -> tuple[float, int]:
    """The seconds, and the peak of NumPy's and Python's memory. Kernels allocate none."""
    ours = call.contest(shape).ours
    seconds = race({OURS: ours}, options, enough=(3, 0.2))[OURS].seconds
    tracemalloc.start()
    ours(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def run(options: Options) -> Iterator[Table]:
    table = Table("growth", ["Call", *(f"Ten times the {size}" for size in SIZES)])
    for call in CALLS:
        if options.wants(call.name) and ", " not in call.name:
            base = BASE._replace(form=call.forms[0])
            shapes = [base, *(base._replace(**{size: 10 * getattr(base, size)}) for size in SIZES)]
            (seconds, peak), *larger = (cost(call, shape, options) for shape in shapes)
            cells = (f"{time / seconds:.1f}/{memory / peak:.1f}" for time, memory in larger)
            table.add(f"`{call.name}`", *cells)
    yield table
