"""On a GPU, against flash-kmeans, fastkmeans, plain PyTorch and e-means; see docs/gpu.md."""

import importlib.util
import sys
from collections.abc import Iterator

from benchmarks.harness import Options, Table


def run(options: Options) -> Iterator[Table]:
    if importlib.util.find_spec("triton") and importlib.import_module("torch").cuda.is_available():
        from benchmarks.gpu_races import tables
        from benchmarks.gpu_workloads import SHAPES

        yield from tables(options, SHAPES)
    else:
        print("skipped gpu: it needs the extra `gpu` and a GPU", file=sys.stderr)
