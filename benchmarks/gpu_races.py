"""The tables of the `gpu` suite."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
import triton

import steinhaus as sh
from benchmarks.gpu_rivals import RIVALS, TRAINERS, inertia_of, share_wrong, starting_centers
from benchmarks.gpu_workloads import workloads
from benchmarks.harness import OURS, Options, Table, duration, geometric_mean, percent, race, times
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import download, open_gpu, upload
from steinhaus.core.cuda.labellers import Screen, new_labeller


def seconds(task: Callable[[], Any], options: Options, calls: int = 1) -> float:
    """Of one call, warm, until the GPU is done."""

    def finish(_: int) -> None:
        for _ in range(calls):
            task()
        torch.cuda.synchronize()

    return race({OURS: finish}, options)[OURS].seconds / calls


def measure_gpu(side: int, options: Options, calls: int) -> tuple[float, float]:
    """Float16 multiply-adds per second, and bytes read or written per second."""
    square = torch.randn((side, side), device=open_gpu()).half()
    source, target = square.new_zeros((2, 8 * side * side))
    return (
        side**3 / seconds(lambda: square @ square, options, calls),
        2 * source.nbytes / seconds(lambda: target.copy_(source), options, calls),
    )


def race_iterations(
    X: torch.Tensor, k: int, max_iter: int, options: Options
) -> tuple[sh.KMeans, float, dict[str, tuple[float, float]]]:
    """Our model and time, and each rival's time and share of wrong labels for our last centres."""
    start, results = starting_centers(X, k), {}
    model = sh.KMeans(k, init=download(start), max_iter=max_iter, tol=0)
    ours = seconds(lambda: model.fit(X), options)
    final = upload(model.cluster_centers_, X.device, torch.float32)
    for name, rival in RIVALS.items():
        if not (rival.is_installed and options.wants_rival(name)):
            continue
        rows, first, last = (tensor.to(rival.dtype) for tensor in (X, start, final))
        given = rival.takes(rows)
        try:
            theirs = seconds(functools.partial(rival.iterate, given, first, model.n_iter_), options)
            results[name] = theirs, share_wrong(rows, last, rival.label(given, last))
        except Exception as error:  # a rival may refuse a shape in any way
            print(f"{name} failed: {error!r}", file=sys.stderr)
    return model, ours, results


def race_trainers(
    X: torch.Tensor, k: int, ours: float, our_inertia: float, options: Options
) -> Iterator[str]:
    """For each class of e-means, its time over that of our default fit, and our inertia to its."""
    for name, trainer in TRAINERS.items():
        cell = "not run"
        if options.wants_rival(name):
            train = functools.partial(trainer.centers, X.to(trainer.dtype), k)
            try:
                theirs, inertia = seconds(train, options), inertia_of(X, train())
                cell = f"{times(theirs / ours)}, {percent(our_inertia / inertia)}"
            except Exception as error:  # it may be missing, or refuse a shape in any way
                print(f"{name} failed: {error!r}", file=sys.stderr)
        yield cell


def time_assignment(
    X: torch.Tensor, centers: torch.Tensor, options: Options, calls: int
) -> tuple[float, int]:
    """Seconds to label all rows against all centres, and the least bytes that this moves."""
    data = CudaDataset(X, X.device)
    labeller = new_labeller(data, len(centers), skips_far=False)
    labels, has_ties = X.new_empty(len(X), dtype=torch.int32), centers.new_empty(1)

    def assign() -> None:
        labeller.set_rows(centers)
        for block in data.blocks:
            labeller.label(block, block.rows(), labels[block.span], has_ties)

    read = X.nbytes // 2 if isinstance(labeller, Screen) else X.nbytes
    return seconds(assign, options, calls), read + labels.nbytes


def tables(
    options: Options,
    shapes: list[tuple[int, int, int]],
    max_iter: int = 50,
    side: int = 8192,
    calls: int = 10,
) -> Iterator[Table]:
    matrix_rate, bandwidth = measure_gpu(side, options, calls)
    gpu = Table("gpu-device", ["GPU", "PyTorch", "Triton", "Float16 matrix rate", "Bandwidth"])
    rates = f"{2 * matrix_rate / 1e12:.3g} TFLOP/s", f"{bandwidth / 1e12:.3g} TB/s"
    gpu.add(torch.cuda.get_device_name(), torch.__version__, triton.__version__, *rates)
    speeds = Table("gpu-iterations", ["Data", "Iterations", OURS, *RIVALS])
    wrong = Table("gpu-labels", ["Data", OURS, *RIVALS])
    header = ["Data", "One assignment", "Limit", "Share of it", "Default fit's inertia"]
    passes, ratios = Table("gpu-passes", header), {name: [] for name in RIVALS}
    fits = Table("gpu-fits", ["Data", OURS, *TRAINERS])
    for name, X, k in options.load(workloads(shapes)):
        model, ours, theirs = race_iterations(X, k, max_iter, options)
        for rival, (their_time, _) in theirs.items():
            ratios[rival].append(their_time / ours)
        cells = [times(ratios[rival][-1]) if rival in theirs else "not run" for rival in RIVALS]
        speeds.add(name, model.n_iter_, duration(ours), *cells)

        centers = upload(model.cluster_centers_, X.device)
        our_share = share_wrong(X, centers, upload(model.labels_, X.device, torch.int64))
        cells = [f"{theirs[rival][1]:.4%}" if rival in theirs else "not run" for rival in RIVALS]
        wrong.add(name, f"{our_share:.4%}", *cells)

        taken, n_bytes = time_assignment(X, centers, options, calls)
        least, limit = max(
            (X.numel() * k / matrix_rate, "matrix rate"), (n_bytes / bandwidth, "bandwidth")
        )
        default = sh.KMeans(k, random_state=0)
        fit = seconds(functools.partial(default.fit, X), options)
        gain = percent(default.inertia_ / model.inertia_)
        passes.add(name, duration(taken), limit, f"{least / taken:.0%}", gain)
        fits.add(name, duration(fit), *race_trainers(X, k, fit, default.inertia_, options))
    means = (times(geometric_mean(found)) if found else "" for found in ratios.values())
    speeds.add("Geometric mean", "", "", *means)
    yield from (gpu, speeds, wrong, passes, fits)
