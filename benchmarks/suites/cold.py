"""Each command's first run ever and its next, and short programs beside their rivals.

An install from source compiles in a first run. To time a wheel, run this with the Python in
.venv/wheel, which `make test-wheel` leaves.
"""

import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image, make_blobs

import steinhaus as sh
from benchmarks import workloads
from benchmarks.harness import Options, Table, duration

#: The command line, and what its input is.
COMMANDS = {
    "cluster": ("cluster table.csv", "5,000 x 10"),
    "cluster small": ("cluster small.csv", "500 x 10"),
    "predict": ("predict model.npz table.csv", "5,000 x 10"),
    "compare": ("compare small.csv", "500 x 10"),
    "animate": ("animate small.csv", "500 x 10"),
    "rollup": ("rollup events.csv --by user --time day --amount paid", "50,000 events"),
    "outliers": ("outliers table.csv", "5,000 x 10"),
    "reduce": ("reduce table.csv", "5,000 x 10"),
    "text": ("text texts.txt", "2,000 texts"),
    "quantize": ("quantize photo.png", "640 x 427"),
    "segment": ("segment photo.png", "640 x 427"),
    "codebook": ("codebook train vectors.npy", "20,000 x 108"),
    "anchors": ("anchors boxes.txt", "10,000 boxes"),
    "palettize": ("palettize weights.npz", "4 million values"),
}

_START = "import numpy as np; X = np.load('rows.npy')\n"
#: What a program does, its code, the rival and the rival's code.
PROGRAMS = {
    "fit": (
        "A fit of 1,000 x 108, and a prediction",
        "import steinhaus as sh; sh.KMeans(8, random_state=0).fit(X).predict(X[:1])",
        "scikit-learn",
        "from sklearn.cluster import KMeans; KMeans(8, random_state=0).fit(X).predict(X[:1])",
    ),
    "load": (
        "`load`, and a prediction",
        "import steinhaus as sh; sh.load('saved.npz').predict(X[:1])",
        "scikit-learn",
        "import pickle; pickle.load(open('saved.pickle', 'rb')).predict(X[:1])",
    ),
    "index": (
        "`CenterIndex` of 1,000 centres, and a prediction",
        "import steinhaus as sh; sh.CenterIndex(X).predict(X[:1])",
        "faiss",
        "import faiss; index = faiss.IndexFlatL2(X.shape[1]); index.add(X); index.search(X[:1], 1)",
    ),
}


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(make_blobs(5000, 10, centers=5, random_state=0)[0]).add_prefix("x")
    table.to_csv(folder / "table.csv", index=False)
    table[:500].to_csv(folder / "small.csv", index=False)
    events = {
        "user": rng.integers(2000, size=50_000),
        "day": np.datetime64("2024-01-01") + rng.integers(365, size=50_000),
        "paid": rng.lognormal(3, 1, 50_000).round(2),
    }
    pd.DataFrame(events).to_csv(folder / "events.csv", index=False)
    words = rng.zipf(1.3, (2000, 100)) % 5000 + 50 * rng.integers(6, size=(2000, 1))
    (folder / "texts.txt").write_text("\n".join(" ".join(f"w{n}" for n in text) for text in words))
    Image.fromarray(load_sample_image("china.jpg")).save(folder / "photo.png")
    np.save(folder / "vectors.npy", workloads.patches(6, 20_000))
    np.savetxt(folder / "boxes.txt", rng.beta(1.5, 4, (10_000, 4)), "0 %f %f %f %f")
    layers = rng.standard_normal((4, 1000, 1000), np.float32)
    np.savez(folder / "weights.npz", *layers)


def run_python(arguments: list[str], folder: Path, **environment: str) -> tuple[float, float]:
    """The seconds on the clock, and on all processors."""

    def clocks() -> np.ndarray:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), usage.ru_utime + usage.ru_stime])

    command, start = [sys.executable, *arguments], clocks()
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, check=True
    )
    return tuple(clocks() - start)


def run_command(line: str, folder: Path, **environment: str) -> tuple[float, float]:
    return run_python(["-m", "steinhaus", *line.split()], folder, **environment)


def commands(options: Options, folder: Path) -> Table:
    table = Table("cold", ["Command", "Input", "First run", "Its processor time", "Next run"])
    if options.wants("predict"):
        run_command("cluster table.csv -k 5 --out .", folder)
    for command, (line, size) in COMMANDS.items():
        if options.wants(command):
            cache = str(folder / f"{command}-kernels")
            first, later = (run_command(line, folder, STEINHAUS_CACHE_DIR=cache) for _ in "12")
            table.add(f"`{line.split()[0]}`", size, *map(duration, (*first, later[0])))
    return table


def programs(options: Options, folder: Path) -> Table:
    """The best of several runs in turn. Without a usable cache, an install from source compiles."""
    table = Table("start-up", ["Import and", "steinhaus", "Rival", "Its time"])
    rows = np.load(folder / "vectors.npy")[:1000]
    np.save(folder / "rows.npy", rows)
    sh.save(sh.KMeans(8, random_state=0).fit(rows), folder / "saved.npz")
    (folder / "saved.pickle").write_bytes(pickle.dumps(KMeans(8, random_state=0).fit(rows)))
    nowhere = str(folder / "rows.npy" / "home")  # not even root can write below a file
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "STEINHAUS_CACHE_DIR"], nowhere)
    clock = int(options.clock is time.process_time)
    for name, (title, own, rival, theirs) in PROGRAMS.items():
        if options.wants(name):
            times = [
                [
                    run_python(["-c", _START + code], folder, **homeless)[clock]
                    for code in (own, theirs)
                ]
                for _ in range(options.repeats)
            ]
            ours, rivals = map(duration, np.min(times, axis=0))
            table.add(title, ours, rival, rivals)
    return table


def run(options: Options) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        yield commands(options, folder)
        yield programs(options, folder)
