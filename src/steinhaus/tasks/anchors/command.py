"""`steinhaus anchors`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.options import argument, count, default_out, flag, out_folder, value
from steinhaus.console.output import Printout, working


def anchors(
    labels: Annotated[
        Path,
        argument("LABELS", "A data.yaml, or a file or folder of YOLO, COCO or Pascal VOC labels."),
    ],
    k: Annotated[int, count("The number of anchors.")] = 9,
    image_size: Annotated[
        str, value("PIXELS", "The detector's input, such as 416 or 640x384.")
    ] = "640",
    letterbox: Annotated[
        bool, flag("--letterbox", "Images are padded, as in YOLOv5, and not stretched.")
    ] = False,
    format: Annotated[
        str | None, value("NAME", "yolo, coco or voc, if a folder has several.")
    ] = None,
    task: Annotated[
        str, value("NAME", "What YOLO text holds: detect, segment, obb or pose.")
    ] = "detect",
    skip_difficult: Annotated[
        bool, flag("--skip-difficult", "Leave out what VOC marks as difficult.")
    ] = False,
    out: Annotated[Path | None, out_folder("anchors")] = None,
    *,
    common: options.SeededFlags,
) -> Printout:
    """Design an object detector's anchor boxes.

    k-means with 1 - IoU as the distance gives a start, from which the mean IoU itself is raised.
    """
    out = out or default_out(labels.resolve(), "anchors")
    with working() as progress:
        from steinhaus.tasks.anchors.api import OUTPUTS, design_anchors

        result = design_anchors(
            labels,
            k,
            image_size=image_size,
            letterbox=letterbox,
            format=format,
            task=task,
            skip_difficult=skip_difficult,
            out=out,
            progress=progress,
            **common,
        )
    text = (
        f"Boxes                 {len(result.boxes):,}\n"
        f"Mean IoU              {result.mean_iou:.4f}\n"
        f"  in whole pixels     {result.rounded_iou:.4f}\n"
        f"  by k-means alone    {result.kmeans_iou:.4f}\n"
        f"Best possible recall  {result.best_possible_recall:.2%}\n"
        f"IoU above 0.5         {result.recall_at_50:.2%}\n\n"
        f"# Darknet, for {'x'.join(map(str, result.image_size))}\n{result.darknet}\n\n"
        f"# YOLOv5\n{result.yolov5}\n"
    )
    wrote = f"Wrote {', '.join(OUTPUTS)} to {out}"
    return Printout(result.notes, result.summary(), text.split("\n"), [wrote])
