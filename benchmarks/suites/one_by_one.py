"""Hartigan-Wong and MacQueen against R's `kmeans`, from the same centres. Needs `Rscript`."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import DENSE, Workload, point_set

WORKLOADS = {
    "s1": Workload(lambda: point_set("s1"), 15),
    "pendigits": Workload(lambda: point_set("pendigits"), 10),
    "letter": DENSE["letter"],
    "birch1": DENSE["birch1"],
}
# Prints the seconds that a warm call takes, its iterations and its inertia.
SCRIPT = """
given <- commandArgs(TRUE)
read <- function(path) matrix(readBin(path, "double", 1e7), ncol=as.integer(given[3]), byrow=TRUE)
x <- read(given[1]); start <- read(given[2]); count <- as.integer(given[5])
fit <- function() suppressWarnings(kmeans(x, start, 300, algorithm=given[4]))
if (count > 1) invisible(fit())
began <- Sys.time(); for (i in 1:count) m <- fit()
cat(as.numeric(Sys.time() - began, units="secs") / count, m$iter, sprintf("%.15g", m$tot.withinss))
"""


def compare(X: Any, start: Any, algorithm: str, folder: Path, options: Options) -> list[str]:
    count, paths = 40_000 // len(X) + 1, [folder / name for name in ("fit.R", "rows", "start")]
    paths[0].write_text(SCRIPT)
    X.tofile(paths[1]), start.tofile(paths[2])
    command = ["Rscript", *map(str, [*paths, X.shape[1], algorithm, count])]
    model = sh.KMeans(len(start), init=start, algorithm=algorithm.lower(), tol=0)
    contenders = {
        OURS: lambda _: [model.fit(X) for _ in range(count)],
        "R": lambda _: [*map(float, subprocess.check_output(command).split())],
    }
    ours, theirs = race(contenders, options).values()
    own_time, (r_time, r_iter, r_inertia) = ours.seconds / count, np.median(theirs.results, axis=0)
    cells = [duration(own_time), duration(r_time), times(r_time / own_time)]
    return [*cells, f"{model.n_iter_} and {r_iter:.0f}", percent(model.inertia_ / r_inertia)]


def run(options: Options) -> Iterator[Table]:
    if not (options.wants_rival("R") and shutil.which("Rscript")):
        return
    table = Table("one-by-one", ["Method", "Data", OURS, "R", "Speed", "Iterations", "Inertia"])
    for algorithm in "Hartigan-Wong", "MacQueen":
        for name, X, k in options.load(WORKLOADS):
            start = sh.kmeans_plusplus(X, k, random_state=0)[0]
            with tempfile.TemporaryDirectory() as folder:
                table.add(algorithm, name, *compare(X, start, algorithm, Path(folder), options))
    yield table
