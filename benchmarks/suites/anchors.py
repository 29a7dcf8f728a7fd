"""Anchors for VOC 2007 against the methods that detectors use, by mean IoU."""

import tarfile
from collections.abc import Iterator

import numpy as np
from scipy.cluster.vq import kmeans

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, race
from benchmarks.workloads import Workload, data_file
from steinhaus.tasks.anchors.search import iou

# From Darknet's yolov2-voc.cfg, in cells of a 13 x 13 grid.
YOLOV2 = (1.3221, 1.73145, 3.19275, 4.00944, 5.05587, 8.09892, 9.47112, 4.84053, 11.2364, 10.0071)
RIVAL = "k-means and mutation"


def voc() -> np.ndarray:
    with tarfile.open(data_file("boxes/voc2007_trainval_yolo.tar.gz")) as archive:
        files = [file.read() for entry in archive if (file := archive.extractfile(entry))]
    return np.array(b" ".join(files).split(), float).reshape(-1, 5)[:, 3:]


def mean_iou(boxes: np.ndarray, anchors: np.ndarray) -> float:
    return float(iou(boxes, anchors[:, None]).max(axis=0).mean())


def mutate(boxes: np.ndarray, k: int, seed: int) -> np.ndarray:
    """The common recipe, here aimed at the mean IoU: SciPy's k-means, then 1,000 random changes."""
    rng, spread = np.random.default_rng(seed), boxes.std(axis=0)
    anchors = kmeans(boxes / spread, k, iter=30, seed=seed)[0] * spread
    best = mean_iou(boxes, anchors)
    for _ in range(1000):
        trial = anchors * np.exp(rng.normal(0, 0.1 * rng.random(), anchors.shape))
        if (score := mean_iou(boxes, trial)) > best:
            anchors, best = trial, score
    return anchors


def compare(boxes: np.ndarray, k: int, options: Options) -> list[str]:
    contenders = {
        OURS: lambda seed: sh.design_anchors(boxes, k, seed=seed),
        RIVAL: lambda seed: mutate(boxes, k, seed),
    }
    ours, theirs = race(contenders, Options(repeats=options.repeats)).values()
    return [
        f"{np.mean([result.mean_iou for result in ours.results]):.4f}",
        f"{np.mean([result.kmeans_iou for result in ours.results]):.4f}",
        f"{np.mean([mean_iou(boxes, anchors) for anchors in theirs.results]):.4f}",
        f"{mean_iou(boxes, np.reshape(YOLOV2, (5, 2)) / 13):.4f}" if k == 5 else "",
        f"{duration(ours.seconds)} / {duration(theirs.seconds)}",
    ]


def run(options: Options) -> Iterator[Table]:
    header = ["k", OURS, "IoU k-means", RIVAL, "YOLOv2's anchors", "Time, ours / mutation"]
    table = Table("anchors", header)
    for _, boxes, k in options.load({f"voc-{k}": Workload(voc, k) for k in (5, 9)}):
        table.add(k, *compare(boxes, k, options))
    yield table
