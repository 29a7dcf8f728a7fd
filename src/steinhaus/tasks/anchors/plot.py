"""Anchors among the boxes that they stand for, and drawn to scale."""

import io

from matplotlib.patches import Rectangle

from steinhaus.base.arrays import Array
from steinhaus.plot.canvas import canvas
from steinhaus.plot.colors import INK
from steinhaus.plot.style import axes, cluster_colors

_MOST_POINTS = 30_000


def anchors_png(
    anchors: Array, boxes: Array, labels: Array, image_size: tuple[int, int], mean_iou: float
) -> bytes:
    colors = cluster_colors(range(len(anchors)))
    step = len(boxes) // _MOST_POINTS + 1
    with canvas(9, 4.5) as (figure, single):
        single.remove()
        cloud, shapes = map(axes, figure.subplots(1, 2))
        shown = boxes[::step]
        size = min(16, max(2, 20_000 / len(shown)))
        cloud.scatter(shown[:, 0], shown[:, 1], size, colors[labels[::step]], alpha=0.5, lw=0)
        cloud.scatter(anchors[:, 0], anchors[:, 1], s=70, c=colors, edgecolors=INK, linewidths=1.5)
        cloud.set(xlabel="width in pixels", ylabel="height in pixels", xlim=0, ylim=0)
        cloud.set_title(f"{len(boxes):,} boxes, mean IoU {mean_iou:.3f}")
        for (w, h), color in zip(anchors, colors, strict=True):
            shapes.add_patch(Rectangle((-w / 2, -h / 2), w, h, fill=False, color=color, lw=1.5))
        reach = 0.52 * anchors.max()
        shapes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xlabel="pixels")
        shapes.set_title(f"The anchors for an input of {image_size[0]} x {image_size[1]}")
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
