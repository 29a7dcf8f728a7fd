"""Anchor boxes in one call."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from steinhaus.base.checks import check_choice, check_integer, check_seed
from steinhaus.base.errors import InputError, quoted
from steinhaus.base.public import public
from steinhaus.io.outputs import check_outputs, staged_outputs
from steinhaus.tasks.anchors.design import MOST_ANCHORS, Design, design
from steinhaus.tasks.anchors.reader import FORMATS, TASKS, Boxes, read_boxes

OUTPUTS = "anchors.cfg", "anchors.yaml", "anchors.png"
_LONGEST_SIDE = 100_000


@public
@dataclass(frozen=True, repr=False, eq=False)
class Anchors(Design):
    """Anchor boxes and how well they fit. A notebook shows their plot.

    Attributes
    ----------
    anchors : ndarray of shape (k, 2)
        Widths and heights in pixels of the detector's input, by rising area. `pixels` rounds them.
    darknet, darknet_region, yolov5 : str
        The anchors as those detectors' configuration files have them.
    boxes, labels : ndarray
        The boxes in the same units, and the anchor that fits each best.
    mean_iou, rounded_iou, kmeans_iou : float
        The mean of each box's best IoU: with `anchors`, with `pixels`, and after k-means alone.
    best_possible_recall : float
        The share of boxes whose sides are both within a factor of 4 of some anchor's.
    recall_at_50 : float
        The share of boxes whose best IoU is above 0.5.
    skipped : dict
        How many boxes were left out, for each reason.
    notes : list of str
    """

    def __repr__(self) -> str:
        return f"Anchors({self.pixels}, mean_iou={self.mean_iou:.3f})"

    def _repr_png_(self) -> bytes:
        from steinhaus.tasks.anchors.plot import anchors_png

        return anchors_png(self)


def design_anchors(
    labels: str | os.PathLike[str] | Any,
    k: int = 9,
    *,
    image_size: int | tuple[int, int] | str = 640,
    letterbox: bool = False,
    format: str | None = None,
    task: str = "detect",
    skip_difficult: bool = False,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[str], object] = lambda step: None,
) -> Anchors:
    """Find the k anchor boxes of the highest mean IoU, as `steinhaus anchors` does.

    Parameters
    ----------
    labels : path or array of shape (boxes, 2)
        A file or folder of YOLO text, COCO JSON or Pascal VOC XML. An array holds widths and
        heights as shares of the image's.
    image_size : int, (width, height) or a string such as "640x384"
        The detector's input.
    letterbox : bool
        Whether the detector pads images to that size, as YOLOv5 does, or stretches them.
    format : {"yolo", "coco", "voc"}, optional
        Needed where a folder holds more than one.
    task : {"detect", "segment", "obb", "pose"}
        What the lines of YOLO text hold. Outlines count as the upright box around them.
    skip_difficult : bool
        Leave out what Pascal VOC marks as difficult.
    out : path, optional
        The folder for anchors.cfg, anchors.yaml and anchors.png.

    Examples
    --------
    >>> design_anchors([[0.1, 0.2]] * 3 + [[0.12, 0.2], [0.5, 0.25]], k=2, image_size=100)
    Anchors([[10, 20], [50, 25]], mean_iou=0.967)
    """
    k, seed = check_integer("k", k, 1, MOST_ANCHORS), check_seed(seed)
    sides, task = _sides(image_size), check_choice("task", task, TASKS, any_case=True)
    format = None if format is None else check_choice("format", format, FORMATS, any_case=True)
    if out is not None:
        check_outputs(Path(out), OUTPUTS)
    progress("Reading")
    if isinstance(labels, str | os.PathLike):
        boxes = read_boxes(Path(labels), format, task, skip_difficult)
    else:
        boxes = _from_array(labels)
    progress("Searching")
    result = Anchors(**vars(design(boxes, k, sides, bool(letterbox), seed)))
    if out is not None:
        progress("Drawing")
        texts = f"{result.darknet}\n".encode(), f"{result.yolov5}\n".encode()
        with staged_outputs(Path(out), boxes.paths) as scratch:
            for name, content in zip(OUTPUTS, (*texts, result._repr_png_()), strict=True):
                (scratch / name).write_bytes(content)
    return result


def _sides(size: Any) -> tuple[int, int]:
    if isinstance(size, str) and (match := re.fullmatch(r"(\d{1,9})(?:[xX,](\d{1,9}))?", size)):
        size = int(match[1]), int(match[2] or match[1])
    if isinstance(size, str) or np.shape(size) not in ((), (2,)):
        raise InputError(f"--image-size takes pixels, such as 640 or 640x384, not {quoted(size)}")
    sides = np.broadcast_to(size, 2).tolist()
    width, height = (check_integer("image_size", side, 1, _LONGEST_SIDE) for side in sides)
    return width, height


def _from_array(values: Any) -> Boxes:
    sizes = np.asarray(values, np.float64)
    if sizes.ndim != 2 or sizes.shape[1] != 2 or not (abs(sizes) <= 2).all():
        raise InputError(
            "give rows of a width and a height, each divided by that of the image, and no NaN"
        )
    return Boxes(sizes, np.full_like(sizes, np.nan), "array")
