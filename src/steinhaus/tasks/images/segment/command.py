"""`steinhaus segment`."""

from pathlib import Path
from typing import Annotated

from steinhaus.base.errors import counted
from steinhaus.console import options
from steinhaus.console.options import count, default_out, flag, out_folder, value
from steinhaus.console.output import Printout, table_lines, working


def segment(
    image: options.ImagePath,
    k: Annotated[int | None, count("The number of clusters.  [default: 5]")] = None,
    superpixels: Annotated[
        int | None, value("N", "Find N connected regions instead, by SLIC.")
    ] = None,
    compactness: Annotated[
        float, value("X", "How much position counts; 0 for colour alone.")
    ] = 10.0,
    foreground: Annotated[bool, flag("--foreground", "Also write a mask of the subject.")] = False,
    out: Annotated[Path | None, out_folder("segments")] = None,
    *,
    common: options.SeededFlags,
) -> Printout:
    """Cluster an image's pixels by colour and position.

    Writes a label image and an overlay.
    """
    out = out or default_out(image, "segments")
    with working("pixels") as progress:
        from steinhaus.tasks.images.segment.api import segment_image

        result = segment_image(
            image,
            k,
            superpixels=superpixels,
            compactness=compactness,
            foreground=foreground,
            out=out,
            progress=progress,
            **common,
        )
    summary = result.summary()
    lines: list[str] = []
    if superpixels is None:
        regions = enumerate(summary["regions"])
        rows = [[str(label), region["hex"], f"{region['share']:.1%}"] for label, region in regions]
        lines += table_lines(["Label", "Colour", "Share"], rows, text_column=1)
    found = counted(summary["k"], result.method.removesuffix("s"))
    lines.append(f"{found}, colour error {result.color_error:.2f} (CIELAB, root mean square)")
    if foreground:
        lines.append(f"The foreground is {summary['foreground_share']:.1%} of the image")
    others = ", overlay.png and foreground.png" if foreground else " and overlay.png"
    wrote = f"Wrote labels.png{others} to {out}"
    return Printout(result.notes, {**summary, "out": str(out)}, lines, [wrote])
