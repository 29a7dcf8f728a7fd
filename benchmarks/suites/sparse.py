"""Whole fits of sparse rows, against scikit-learn's KMeans."""

from collections.abc import Iterator

from benchmarks.harness import Options, Table
from benchmarks.suites.fit import tabulate
from benchmarks.workloads import SPARSE


def run(options: Options) -> Iterator[Table]:
    if options.wants_rival("scikit-learn"):
        yield tabulate("fit-sparse", SPARSE, options)
