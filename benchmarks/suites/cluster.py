"""Two Dask workers of one thread each, against two threads here and against dask-ml."""

import pickle
import time
from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np
from dask_ml.cluster import KMeans as DaskKMeans
from distributed import Client, wait

import steinhaus as sh
from benchmarks import workloads
from benchmarks.harness import OURS, Options, Table, duration, inertia, percent, race, times
from steinhaus.core.blocks.workers import Workers

N_ROWS, N_COLUMNS, K, ITERATIONS = 5_000_000, 32, 256, 20
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


def block(number: int, n_blocks: int) -> np.ndarray:
    size = N_ROWS // n_blocks
    return next(workloads.overlapping_blobs(size, N_COLUMNS, K, size, seed=number + 1))


def spread(n_blocks: int) -> Any:
    chunks = (N_ROWS // n_blocks,) * n_blocks, (N_COLUMNS,)
    meta = np.empty((0, 0), np.float32)
    X = da.map_blocks(lambda block_id=None: block(block_id[0], n_blocks), chunks=chunks, meta=meta)
    wait(X := X.persist())
    return X


def race_on(X: Any, options: Options, table: Table) -> None:
    rows = X.compute()
    start = sh.kmeans_plusplus(rows[: 40 * K], K, random_state=0)[0]
    model = sh.KMeans(K, init=start, max_iter=ITERATIONS, tol=0, n_threads=2)
    contenders = {
        f"{OURS} here": lambda _: model.fit(rows).cluster_centers_,
        f"{OURS} on Dask": lambda _: model.fit(X).cluster_centers_,
    }
    here, ours = race(contenders, options).values()
    cells = [duration(here.seconds), duration(ours.seconds), f"{ours.seconds / here.seconds:.2f}"]
    if options.wants_rival("dask-ml"):
        began = time.perf_counter()
        rival = DaskKMeans(K, init=start, max_iter=model.n_iter_, tol=0).fit(X)
        seconds, some = time.perf_counter() - began, rows[::10]
        gap = inertia(some, ours.results[0]) / inertia(some, rival.cluster_centers_)
        cells += [duration(seconds), times(seconds / ours.seconds), percent(gap)]
    table.add(X.npartitions, *cells)


def clocks() -> tuple[float, float]:
    """Runs on the event loop of the scheduler and the client, which has a thread of its own."""
    return time.perf_counter(), time.thread_time()


def idle_share(client: Client) -> float:
    """Heartbeats and monitors take this share of a core, with or without tasks."""
    before = client.run_on_scheduler(clocks)
    time.sleep(3)
    elapsed, used = np.subtract(client.run_on_scheduler(clocks), before)
    return used / elapsed


def traffic(client: Client, X: Any, k: int, table: Table) -> None:
    """The passes of one fit, but for the first, which reports on every cluster."""
    sizes, marks, start_pass = [], [], Workers._start_pass

    def measuring(self: Workers, task: Any, *rest: Any) -> Any:
        future = start_pass(self, task, *rest)
        sizes.append((task, future))
        return future

    def mark(_: Any) -> None:
        marks.append((len(sizes), *client.run_on_scheduler(clocks)))

    start = sh.kmeans_plusplus(X[: 40 * k].compute(), k, random_state=0)[0]
    Workers._start_pass = measuring
    try:
        sh.KMeans(k, init=start, max_iter=ITERATIONS, tol=0, callback=mark).fit(X)
    finally:
        Workers._start_pass = start_pass
    first, last, (_, elapsed, used) = marks[0][0], marks[-1][0], np.subtract(marks[-1], marks[0])
    down = np.mean([len(pickle.dumps(task)) for task, _ in sizes[first:last]])
    up = np.mean([len(pickle.dumps(future.result())) for _, future in sizes[first:last]])
    per_pass = duration((used - idle_share(client) * elapsed) / (len(marks) - 1))
    table.add(X.npartitions, k, f"{down / 1e3:.0f} kB", f"{up / 1e3:.0f} kB", per_pass)


def run(options: Options) -> Iterator[Table]:
    header = ["Blocks", "Two threads", "Two workers", "Ratio", "dask-ml", "Speed", "Inertia"]
    speed = Table("cluster", header)
    header = ["Blocks", "k", "To each worker", "From each worker", "Scheduler's processor time"]
    sent = Table("cluster-traffic", header)
    with Client(n_workers=2, threads_per_worker=1, **LOOPBACK) as client:
        for n_blocks in 2, 20, 200:
            if options.wants(str(n_blocks)):
                X = spread(n_blocks)
                race_on(
                    X, options if n_blocks == 20 else Options([], [OURS], options.repeats), speed
                )
                for k in (K, 4 * K) if n_blocks == 20 else (K,):
                    traffic(client, X, k, sent)
    yield speed
    yield sent
