"""From labelled boxes to anchors in a detector's pixels, with their scores and configuration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError
from steinhaus.tasks.anchors.reader import NO_AREA, Boxes
from steinhaus.tasks.anchors.search import best_anchors, count_distinct, iou

MOST_ANCHORS = 100
_LEAST_SIDE = 5e-7  # as a share of the image; YOLO text would write it as zero
_MATCHING_RATIO = 4  # YOLOv5's `anchor_t`
_STRIDE = 32
_PER_LAYER = 3


@dataclass(frozen=True, eq=False)
class Design:
    anchors: Array
    boxes: Array
    labels: Array
    image_size: tuple[int, int]
    letterbox: bool
    mean_iou: float
    rounded_iou: float
    kmeans_iou: float
    best_possible_recall: float
    recall_at_50: float
    format: str
    skipped: dict[str, int]
    notes: list[str]

    @property
    def pixels(self) -> list[list[int]]:
        """The anchors as whole numbers."""
        return _whole(self.anchors).tolist()

    @property
    def darknet(self) -> str:
        """Lines for the `[yolo]` sections of a Darknet .cfg file."""
        pairs = ",  ".join(f"{width},{height}" for width, height in self.pixels)
        return f"anchors = {pairs}\nnum = {len(self.anchors)}"

    @property
    def darknet_region(self) -> str:
        """The line for YOLOv2's `[region]` section, which counts in cells of 32 pixels."""
        return "anchors = " + ",  ".join(f"{w:.4f},{h:.4f}" for w, h in self.anchors / _STRIDE)

    @property
    def yolov5(self) -> str:
        """The entry of a YOLOv5 model's YAML file, three anchors to a layer if k allows it."""
        pairs = [f"{width},{height}" for width, height in self.pixels]
        step = len(pairs) if len(pairs) % _PER_LAYER else _PER_LAYER
        layers = (", ".join(pairs[at : at + step]) for at in range(0, len(pairs), step))
        return "anchors:" + "".join(f"\n  - [{layer}]" for layer in layers)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary = vars(self) | {"anchors": self.anchors.tolist(), "boxes": len(self.boxes)}
        del summary["labels"]
        return {
            "k": len(self.anchors),
            **summary,
            "relative_anchors": (self.anchors / self.image_size).tolist(),
            "boxes_per_anchor": np.bincount(self.labels, minlength=len(self.anchors)).tolist(),
            "darknet": self.darknet,
            "darknet_region": self.darknet_region,
            "yolov5": self.yolov5,
        }


def _whole(anchors: Array) -> Array:
    return np.maximum(np.rint(anchors), 1).astype(int)


def _match(sizes: Array, anchors: Array) -> tuple[Array, Array]:
    """Each box's best anchor, and the IoU with it."""
    labels, best = np.zeros(len(sizes), np.int32), np.zeros(len(sizes))
    for label, anchor in enumerate(anchors):
        overlaps = iou(sizes, anchor)
        labels[overlaps > best] = label
        np.maximum(best, overlaps, out=best)
    return labels, best


def _best_possible_recall(sizes: Array, anchors: Array) -> float:
    is_matched = np.zeros(len(sizes), bool)
    for anchor in anchors:
        is_near = (sizes < anchor * _MATCHING_RATIO) & (anchor < sizes * _MATCHING_RATIO)
        is_matched |= is_near[:, 0] & is_near[:, 1]
    return float(is_matched.mean())


def _shares_of_the_input(
    boxes: Boxes, image_size: tuple[int, int], letterbox: bool, notes: list[str]
) -> Array:
    """How much of the detector's input each image covers, along each side."""
    fits = boxes.image_sizes / image_size
    shares: Array = fits / fits.max(axis=1, keepdims=True)
    n_unknown = int(np.isnan(shares[:, 0]).sum())
    if letterbox and n_unknown:
        raise InputError(
            f"--letterbox needs the images' sizes, which {n_unknown:,} of {len(shares):,} boxes "
            "lack; put the images beside the labels or in a twin folder named images"
        )
    if not letterbox and (n_unknown or shares.min() < 0.95):
        notes.append(
            "Images count as stretched to the input's size, as Darknet does. "
            "YOLOv5 pads them: add --letterbox for it."
        )
    return shares if letterbox else np.ones(2)


def design(boxes: Boxes, k: int, image_size: tuple[int, int], letterbox: bool, seed: int) -> Design:
    sizes = boxes.sizes
    has_area = (sizes > _LEAST_SIDE).all(axis=1)
    skipped = {NO_AREA: int((~has_area).sum()), **boxes.skipped}
    notes = boxes.notes + [
        f"Skipped {count:,} {'box' if count == 1 else 'boxes'} {why}."
        for why, count in skipped.items()
        if count
    ]
    if not has_area.any():
        raise InputError("no box with an area is left; check the labels")
    sizes = (sizes * _shares_of_the_input(boxes, image_size, letterbox, notes))[has_area]
    if (n_distinct := count_distinct(sizes)) < k:
        raise InputError(
            f"the boxes have too few sizes for {k} anchors; use -k {n_distinct} or less"
        )
    anchors, means = best_anchors(sizes, k, seed)
    labels, overlaps = _match(sizes, anchors)
    return Design(
        anchors=anchors * image_size,
        boxes=sizes * image_size,
        labels=labels,
        image_size=image_size,
        letterbox=letterbox,
        mean_iou=float(overlaps.mean()),
        rounded_iou=float(_match(sizes, _whole(anchors * image_size) / image_size)[1].mean()),
        kmeans_iou=float(_match(sizes, means)[1].mean()),
        best_possible_recall=_best_possible_recall(sizes, anchors),
        recall_at_50=float((overlaps > 0.5).mean()),
        format=boxes.format,
        skipped=skipped,
        notes=notes,
    )
