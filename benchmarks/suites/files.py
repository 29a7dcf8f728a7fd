"""A file of 6 GB in the page cache, against the same rows in memory."""

import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import steinhaus as sh
from benchmarks import workloads
from benchmarks.harness import Options, Table, duration, percent
from steinhaus.io.vectors import map_vectors, write_vectors

BYTES, ITERATIONS = 6 * 10**9, 20
#: Columns, k and the format.
FILES = {
    "narrow": (4, 16, ".npy"),
    "middle": (32, 256, ".npy"),
    "few-clusters": (128, 8, ".npy"),
    "wide": (768, 256, ".npy"),
    "fvecs": (128, 256, ".fvecs"),
}


def write_file(path: Path, n_columns: int, k: int) -> int:
    n_rows = BYTES // (4 * n_columns)
    blocks = workloads.overlapping_blobs(n_rows, n_columns, k, 2**22 // n_columns)
    write_vectors(path, blocks, (n_rows, n_columns), np.dtype(np.float32))
    return n_rows


def fit_here(path: str, k: str, where: str) -> None:
    """Print the time, the peak resident memory and the inertia."""
    warnings.simplefilter("ignore")
    rows = map_vectors(Path(path))
    start = sh.kmeans_plusplus(np.array(rows[: 40 * int(k)]), int(k), random_state=0)[0]
    # A short fit on rows of the same layout compiles the kernels.
    some = np.array(rows[:30_000]) if where == "memory" else rows[: 2**24 // rows.shape[1] + 2]
    model = sh.KMeans(int(k), init=start, max_iter=2, tol=0, memory=2**25).fit(some)
    X = np.array(rows) if where == "memory" else path
    del rows, some
    began = time.perf_counter()
    model.set_params(max_iter=ITERATIONS, memory="auto").fit(X)
    seconds = time.perf_counter() - began
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps([seconds, peak, model.inertia_, model.n_iter_]))


def fit_apart(path: Path, k: int, where: str) -> list[float]:
    command = [sys.executable, "-m", __name__, str(path), str(k), where]
    return json.loads(subprocess.check_output(command))


def iterations(options: Options, folder: Path) -> Table:
    header = ["File", "k", "Iterations", "In memory", "From the file", "Ratio", "Peak memory"]
    table = Table("files", [*header, "Inertia"])
    for name, (n_columns, k, ending) in FILES.items():
        if options.wants(name):
            n_rows = write_file(path := folder / f"rows{ending}", n_columns, k)
            file, memory = (fit_apart(path, k, where) for where in ("file", "memory"))
            path.unlink()
            seconds = duration(memory[0]), duration(file[0]), f"{file[0] / memory[0]:.2f}"
            figures = *seconds, f"{file[1] / 1e6:.0f} MB", percent(file[2] / memory[2])
            table.add(f"{n_rows:,} x {n_columns}, {ending}", k, file[3], *figures)
    return table


def defaults(options: Options, folder: Path) -> Table:
    table = Table("files-default", ["Data", "In memory", "From a file", "Inertia, worst seed"])
    for name, X, k in options.load(workloads.DENSE):
        np.save(path := folder / "rows.npy", X)
        seconds, gaps = np.zeros((options.repeats, 2)), []
        sh.KMeans(k, max_iter=1).fit(path)
        for seed in range(options.repeats):
            inertias = []
            for place, rows in enumerate((X, path)):
                began = time.perf_counter()
                inertias.append(sh.KMeans(k, random_state=seed).fit(rows).inertia_)
                seconds[seed, place] = time.perf_counter() - began
            gaps.append(inertias[1] / inertias[0])
        table.add(name, *map(duration, np.median(seconds, axis=0)), percent(max(gaps)))
    return table


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as folder:
        yield defaults(options, Path(folder))
        yield iterations(options, Path(folder))


if __name__ == "__main__":
    fit_here(*sys.argv[1:])
