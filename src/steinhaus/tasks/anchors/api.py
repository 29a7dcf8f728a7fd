"""Anchor boxes in one call."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from steinhaus.base.arrays import PathLike
from steinhaus.base.checks import check_choice, check_integer, check_seed
from steinhaus.base.errors import InputError, option, quoted
from steinhaus.core.vectors import as_numpy
from steinhaus.io.outputs import plan_folder
from steinhaus.tasks.anchors.design import MOST_ANCHORS, Anchors, fit_anchors
from steinhaus.tasks.anchors.reader import FORMATS, TASKS, Boxes, read_boxes

OUTPUTS = "anchors.cfg", "anchors.yaml", "anchors.png"
_LONGEST_SIDE = 100_000


def design_anchors(
    labels: PathLike | ArrayLike,
    k: int = 9,
    *,
    image_size: int | tuple[int, int] | str = 640,
    letterbox: bool = False,
    format: str | None = None,
    task: str = "detect",
    skip_difficult: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    force: bool = False,
    progress: Callable[[str], object] = lambda step: None,
) -> Anchors:
    """Find the k anchor boxes of the highest mean IoU, as `steinhaus anchors` does.

    Parameters
    ----------
    labels : path or array of shape (boxes, 2)
        A file or folder of YOLO text, COCO JSON or Pascal VOC XML. Of an Ultralytics data.yaml, or
        a folder with one, only the training split is read. An array holds widths and heights as
        shares of the image's.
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
    force : bool
        Replace outputs that were changed, or that steinhaus did not write.

    Examples
    --------
    >>> design_anchors([[0.1, 0.2]] * 3 + [[0.12, 0.2], [0.5, 0.25]], k=2, image_size=100)
    Anchors([[10, 20], [50, 25]], mean_iou=0.967)
    """
    k = check_integer("k", k, 1, MOST_ANCHORS)
    seed = check_seed(seed)
    sides = _sides(image_size)
    task = check_choice("task", task, TASKS, any_case=True)
    format = None if format is None else check_choice("format", format, FORMATS, any_case=True)
    outputs = plan_folder(out, "anchors", OUTPUTS, [labels], force)
    progress("Reading")
    if isinstance(labels, str | os.PathLike):
        boxes = read_boxes(Path(labels), format, task, skip_difficult)
    else:
        boxes = _from_array(labels)
    progress("Searching")
    result = fit_anchors(boxes, k, sides, bool(letterbox), seed)
    if outputs:
        progress("Drawing")
        files = f"{result.darknet}\n".encode(), f"{result.yolov5}\n".encode(), result._repr_png_()
        with outputs.staged() as scratch:
            for name, content in zip(OUTPUTS, files, strict=True):
                (scratch / name).write_bytes(content)
    return result


def _sides(size: int | tuple[int, int] | str) -> tuple[int, int]:
    if isinstance(size, str) and (match := re.fullmatch(r"(\d{1,9})(?:[xX,](\d{1,9}))?", size)):
        size = int(match[1]), int(match[2] or match[1])
    if isinstance(size, str) or np.shape(size) not in ((), (2,)):
        raise InputError(f"{option('image_size')} must be like 640 or 640x384, not {quoted(size)}")
    sides = np.broadcast_to(size, 2).tolist()
    width, height = (check_integer("image_size", side, 1, _LONGEST_SIDE) for side in sides)
    return width, height


def _from_array(values: ArrayLike) -> Boxes:
    sizes = np.asarray(as_numpy(values), np.float64)
    if sizes.ndim != 2 or sizes.shape[1] != 2 or not (abs(sizes) <= 2).all():
        raise InputError("give rows of width and height as shares of the image's, without NaN")
    return Boxes(sizes, np.full_like(sizes, np.nan), "array")
