"""Anchors among the boxes that they stand for, and drawn to scale."""

import io

from matplotlib.patches import Rectangle

from steinhaus.plot.canvas import canvas
from steinhaus.plot.style import INK, axes, cluster_colors
from steinhaus.tasks.anchors.design import Design

_MOST_POINTS = 30_000


def anchors_png(design: Design) -> bytes:
    width, height = design.image_size
    colors, shown = (
        cluster_colors(range(len(design.anchors))),
        len(design.boxes) // _MOST_POINTS + 1,
    )
    with canvas(9, 4.5) as (figure, single):
        single.remove()
        cloud, shapes = map(axes, figure.subplots(1, 2))
        boxes, labels = design.boxes[::shown], design.labels[::shown]
        size = min(16, max(2, 20_000 / len(boxes)))
        cloud.scatter(boxes[:, 0], boxes[:, 1], s=size, c=colors[labels], alpha=0.5, linewidths=0)
        widths, heights = design.anchors.T
        cloud.scatter(widths, heights, s=70, c=colors, edgecolors=INK, linewidths=1.5)
        cloud.set(xlabel="width in pixels", ylabel="height in pixels", xlim=0, ylim=0)
        cloud.set_title(f"{len(design.boxes):,} boxes, mean IoU {design.mean_iou:.3f}")
        for (w, h), color in zip(design.anchors, colors, strict=True):
            shapes.add_patch(Rectangle((-w / 2, -h / 2), w, h, fill=False, color=color, lw=1.5))
        reach = 0.52 * design.anchors.max()
        shapes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="pixels")
        shapes.set_title(f"The anchors for an input of {width} x {height}")
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
