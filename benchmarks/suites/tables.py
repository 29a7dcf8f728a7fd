"""`steinhaus cluster` from start to end, each time in a new process."""

import json
import os
import statistics
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Options, Table, duration


def write_table(path: Path, rows: int, columns: int, groups: int, categories: int = 0) -> None:
    """Normal groups whose centres are spread twice as widely as their rows, to four decimals.

    The categories have 3 values, 4 and so on, and follow the group in 60% of the rows.
    """
    rng = np.random.default_rng(0)
    centers, writer = rng.normal(0, 2, (columns, groups)), None
    for start in range(0, rows, 1_000_000):
        members = rng.integers(groups, size=min(1_000_000, rows - start))
        part = pa.table(
            {f"x{at}": rng.normal(means[members]).round(4) for at, means in enumerate(centers)}
        )
        for at in range(categories):
            others = rng.integers(at + 3, size=len(members))
            codes = np.where(rng.random(len(members)) < 0.6, (members + at) % (at + 3), others)
            part = part.append_column(f"c{at}", pa.array(list(string.ascii_lowercase)).take(codes))
        writer = writer or pyarrow.csv.CSVWriter(path, part.schema)
        writer.write(part)
    writer.close()


def command(*arguments: object) -> tuple[float, float, str]:
    """Its seconds, its peak memory in bytes, and its output."""
    # A child's peak starts from its parent's size, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run([sys.executable, '-m', 'steinhaus', *sys.argv[1:]], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    call = [sys.executable, "-c", launcher, *map(str, arguments)]
    *output, usage = subprocess.run(
        call, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    seconds, peak = map(float, usage.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024), "\n".join(output)


def run(options: Options) -> list[Table]:
    table = Table("tables", ["Command", "Time", "Peak memory", "Result"])
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "table.csv"), Path(scratch, "clusters")

        def measure(title: str, repeats: int, *arguments: object) -> None:
            seconds, peaks, outputs = zip(
                *(command(*arguments) for _ in range(repeats)), strict=True
            )
            result = f"k={json.loads(outputs[0])['k']}" if "--json" in arguments else ""
            table.add(
                title, duration(statistics.median(seconds)), f"{max(peaks) / 1e6:,.0f} MB", result
            )

        if options.wants("help"):
            measure("`--help`", options.repeats, "--help")
        for name, rows, columns, groups in [
            ("small", 500, 8, 4),
            ("large", 1_000_000, 20, 6),
            ("shapeless", 1_000_000, 20, 1),
        ]:
            if options.wants(name):
                write_table(source, rows, columns, groups)
                arguments = "cluster", source, "--out", out, "--json"
                if name == "small":
                    command(*arguments)  # fills the kernel cache
                title = f"`cluster`, {rows:,} x {columns} CSV of {groups} group{'s' * (groups > 1)}"
                measure(title, options.repeats if name == "small" else 1, *arguments)

        if options.wants("mixed"):
            write_table(source, 1_000_000, 10, 6, categories=10)
            arguments = "cluster", source, "--out", out, "--json"
            measure("`cluster`, 1,000,000 rows of 10 numbers and 10 categories", 1, *arguments)
            measure("The same with `--memory 1GB`", 1, *arguments, "--memory", "1GB")

        if options.wants("streamed"):
            write_table(source, 10_000_000, 20, 6)
            size, limit = f"{source.stat().st_size / 1e9:.1f} GB", ("--memory", "1GB", "--json")
            title = f"`cluster --memory 1GB`, 10,000,000 x 20 CSV ({size}) of 6 groups"
            measure(title, 1, "cluster", source, "--out", out, *limit)
            labelled = "--out", out / "predicted.csv"
            measure(
                "`predict --memory 1GB`, the same", 1, "predict", out, source, *labelled, *limit
            )

        penguins = Path(os.environ.get("STEINHAUS_DATA", ""), "tables", "penguins_raw.csv")
        if options.wants("penguins") and penguins.exists():
            seconds, peak, _ = command("cluster", penguins, "-k", 3, "--out", out)
            rows = pd.read_csv(out / "clustered.csv")
            index = adjusted_rand_score(rows["Species"], rows["cluster"].fillna(-1))
            result = f"adjusted Rand index {index:.3f}"
            table.add(
                "`cluster penguins_raw.csv -k 3`",
                duration(seconds),
                f"{peak / 1e6:,.0f} MB",
                result,
            )
    return [table]
