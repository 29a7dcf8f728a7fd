"""Run benchmark suites and put their tables into the docs."""

import argparse
import importlib
import os
import pkgutil
import re
import time
import warnings
from pathlib import Path

from benchmarks import blas

blas.choose_kernels()

from benchmarks import suites  # noqa: E402
from benchmarks.harness import Options, Table  # noqa: E402

DOCS = Path(__file__).parents[1] / "docs"
SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def publish(table: Table) -> None:
    """Renew the table on the page that has its markers. One without any is only printed."""
    opening, closing = f"<!-- {table.name} -->", f"<!-- /{table.name} -->"
    block = f"{opening}\n{table.markdown()}\n{closing}"
    for path in DOCS.glob("*.md"):
        if opening in (page := path.read_text()):
            path.write_text(re.sub(f"{opening}.*{closing}", lambda _: block, page, flags=re.S))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--workload", action="append", default=[], help="run only this one")
    parser.add_argument("--rival", action="append", default=[], help="run only against this one")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="of the random shapes")
    parser.add_argument("--draws", type=int, default=Options.draws, help="shapes for each call")
    parser.add_argument(
        "--seconds", type=float, default=Options.seconds, help="about the longest call of a rival"
    )
    parser.add_argument(
        "--processor-time",
        action="store_true",
        help="for a busy machine, with OMP_NUM_THREADS=1; nothing is published",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}")
    clock = time.process_time if arguments.processor_time else time.perf_counter
    shapes = arguments.seed, arguments.draws, arguments.seconds
    options = Options(arguments.workload, arguments.rival, arguments.repeats, clock, *shapes)
    is_part = options.workloads or options.rivals or options.draws < Options.draws
    is_whole = not (is_part or arguments.processor_time) and options.repeats >= 3
    warnings.simplefilter("ignore")
    names = arguments.suites or SUITES
    if is_whole:  # the chart shows what the others publish
        names = [*(name for name in names if name != "chart"), "chart"]
    for name in names:
        for table in importlib.import_module(f"benchmarks.suites.{name}").run(options):
            print(f"\n## {table.name}\n\n{table.markdown()}\n", flush=True)
            if is_whole and os.environ.get("STEINHAUS_DATA"):
                publish(table)
    print(f"BLAS kernels: {blas.describe_kernels()}")


# Dask's workers import this module too.
if __name__ == "__main__":
    main()
