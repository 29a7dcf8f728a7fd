"""From labelled boxes to anchors in a detector's pixels, with their scores and configuration."""

from dataclasses import dataclass

import numpy as np

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.base.public import public
from steinhaus.tasks.anchors.reader import NO_AREA, Boxes
from steinhaus.tasks.anchors.search import best_anchors, distinct_sizes, iou

MOST_ANCHORS = 100
_LEAST_SIDE = 5e-7  # as a share of the image; YOLO text would write it as zero
_MATCHING_RATIO = 4  # YOLOv5's `anchor_t`
_STRIDE = 32
_PER_LAYER = 3


@public
@dataclass(frozen=True, repr=False, eq=False)
class Anchors:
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
        return _round_to_pixels(self.anchors).tolist()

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

    def summary(self) -> dict[str, object]:
        """Return what `--json` prints."""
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

    def __repr__(self) -> str:
        return f"Anchors({self.pixels}, mean_iou={self.mean_iou:.3f})"

    def _repr_png_(self) -> bytes:
        from steinhaus.tasks.anchors.plot import anchors_png

        return anchors_png(self.anchors, self.boxes, self.labels, self.image_size, self.mean_iou)


def _round_to_pixels(anchors: Array) -> Array:
    return np.maximum(np.rint(anchors), 1).astype(int)


def _match(sizes: Array, anchors: Array) -> tuple[Array, Array]:
    """Return each box's best anchor, and the IoU with it."""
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
    """Return how much of the detector's input each image covers, along each side."""
    fits = boxes.image_sizes / image_size
    shares: Array = fits / fits.max(axis=1, keepdims=True)
    n_unknown = int(np.isnan(shares[:, 0]).sum())
    if letterbox and n_unknown:
        raise InputError(
            f"{option('letterbox', True)} needs the images' sizes, which {n_unknown:,} of "
            f"{len(shares):,} boxes lack; put the images beside the labels, or in a "
            "parallel folder named images"
        )
    if not letterbox and (n_unknown or shares.min() < 0.95):
        notes.append(
            "Images count as stretched to the input's size, as Darknet does. "
            f"YOLOv5 pads them: add {option('letterbox', True)} for it."
        )
    return shares if letterbox else np.ones(2)


def fit_anchors(
    boxes: Boxes, k: int, image_size: tuple[int, int], letterbox: bool, seed: int
) -> Anchors:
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
    if (n_distinct := len(distinct_sizes(sizes)[0])) < k:
        raise InputError(f"the boxes have too few sizes; use {option('k', n_distinct)} or less")
    anchors, means = best_anchors(sizes, k, seed)
    labels, overlaps = _match(sizes, anchors)
    return Anchors(
        anchors=anchors * image_size,
        boxes=sizes * image_size,
        labels=labels,
        image_size=image_size,
        letterbox=letterbox,
        mean_iou=float(overlaps.mean()),
        rounded_iou=float(
            _match(sizes, _round_to_pixels(anchors * image_size) / image_size)[1].mean()
        ),
        kmeans_iou=float(_match(sizes, means)[1].mean()),
        best_possible_recall=_best_possible_recall(sizes, anchors),
        recall_at_50=float((overlaps > 0.5).mean()),
        format=boxes.format,
        skipped=skipped,
        notes=notes,
    )
