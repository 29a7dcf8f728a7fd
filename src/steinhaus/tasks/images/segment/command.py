"""`steinhaus segment`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.base.errors import counted
from steinhaus.console import output as manners
from steinhaus.console.options import ImagePath, count, out_folder


def segment(
    image: ImagePath,
    k: Annotated[int | None, count("The number of clusters.  [default: 5]")] = None,
    superpixels: Annotated[
        int | None, typer.Option(metavar="N", help="Find N connected regions instead, by SLIC.")
    ] = None,
    compactness: Annotated[
        float, typer.Option(metavar="X", help="How much position counts; 0 for colour alone.")
    ] = 10.0,
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Also write a mask of the subject.")
    ] = False,
    out: Annotated[Path | None, out_folder("segments")] = None,
    seed: manners.Seed = 0,
    json: manners.Json = False,
) -> None:
    """Cluster an image's pixels by colour and position.

    Writes a label image and an overlay.
    """
    out = out or manners.default_folder(image, "segments")
    with manners.working("pixels") as progress:
        from steinhaus.tasks.images.segment.api import segment_image

        result = segment_image(
            image,
            k,
            superpixels=superpixels,
            compactness=compactness,
            foreground=foreground,
            seed=seed,
            out=out,
            progress=progress,
        )
    for note in result.notes:
        manners.note(note)
    summary = result.summary()
    if json:
        manners.print_json(summary | {"out": str(out)})
    else:
        if superpixels is None:
            regions = enumerate(summary["regions"])
            rows = [[str(label), own["hex"], f"{own['share']:.1%}"] for label, own in regions]
            manners.print_table(["Label", "Colour", "Share"], rows, text_column=1)
        found = counted(summary["k"], result.method.removesuffix("s"))
        print(f"{found}, colour error {result.color_error:.2f} (CIELAB, root mean square)")
        if foreground:
            print(f"The foreground is {summary['foreground_share']:.1%} of the image")
    names = (
        "labels.png, overlay.png and foreground.png" if foreground else "labels.png and overlay.png"
    )
    manners.note(f"Wrote {names} to {out}")
