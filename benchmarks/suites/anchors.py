"""Anchors for VOC 2007 against the methods that detectors use, by mean IoU."""

import tarfile
from collections.abc import Iterator

import numpy as np

import steinhaus as sh
from benchmarks.calls.commands_on_arrays import by_mutation, mean_iou
from benchmarks.harness import OURS, Options, Table
from benchmarks.workloads import Workload, data_file

# From Darknet's yolov2-voc.cfg, in cells of a 13 x 13 grid.
YOLOV2 = (1.3221, 1.73145, 3.19275, 4.00944, 5.05587, 8.09892, 9.47112, 4.84053, 11.2364, 10.0071)


def voc() -> np.ndarray:
    with tarfile.open(data_file("boxes/voc2007_trainval_yolo.tar.gz")) as archive:
        files = [file.read() for entry in archive if (file := archive.extractfile(entry))]
    return np.array(b" ".join(files).split(), float).reshape(-1, 5)[:, 3:]


def run(options: Options) -> Iterator[Table]:
    table = Table("anchors", ["k", OURS, "IoU k-means", "k-means and mutation", "YOLOv2's anchors"])
    for _, boxes, k in options.load({f"voc-{k}": Workload(voc, k) for k in (5, 9)}):
        ours = sh.design_anchors(boxes, k)
        others = [by_mutation(boxes, k, 0), *[np.reshape(YOLOV2, (5, 2)) / 13] * (k == 5)]
        scores = ours.mean_iou, ours.kmeans_iou, *(mean_iou(boxes, each) for each in others)
        table.add(k, *(f"{score:.4f}" for score in scores))
    yield table
