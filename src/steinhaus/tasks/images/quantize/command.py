"""`steinhaus quantize`."""

from pathlib import Path
from typing import Annotated

import typer

from steinhaus.console import output as manners
from steinhaus.console.options import ImagePath, count, out_file


def quantize(
    image: ImagePath,
    k: Annotated[int, count("Colours, from 1 to 256.")] = 256,
    out: Annotated[Path | None, out_file("PNG or GIF", "<k>-colors.png")] = None,
    space: Annotated[
        str, typer.Option(metavar="NAME", help="perceptual, lab, oklab, or rgb for the best PSNR.")
    ] = "perceptual",
    dither: Annotated[bool, typer.Option("--dither", help="Trade bands for grain.")] = False,
    seed: manners.Seed = 0,
    json: manners.Json = False,
) -> None:
    """Reduce an image to k colours.

    Writes an indexed PNG or GIF, and prints the palette with each colour's share.
    """
    out = out or Path(f"{manners.default_folder(image, f'{k}-colors')}.png")
    with manners.working("pixels") as progress:
        from steinhaus.tasks.images.quantize.api import quantize_image

        result = quantize_image(
            image, k, space=space, dither=dither, seed=seed, out=out, progress=progress
        )
        summary = result.summary()
    for note in result.notes:
        manners.note(note)
    before, after = Path(image).stat().st_size, out.stat().st_size
    if json:
        manners.print_json(summary | {"out": str(out), "bytes": after, "input_bytes": before})
    else:
        entries = enumerate(zip(result.hex, result.shares, strict=True))
        rows = [[str(index), code, f"{share:.2%}"] for index, (code, share) in entries]
        manners.print_table(["Index", "Colour", "Share"], rows, text_column=1)
        loss = f"mean CIEDE2000 {result.mean_delta_e:.2f}, PSNR {result.psnr:.1f} dB"
        print(f"{len(rows)} of {k} colours used, {'lossless' if result.is_lossless else loss}")
    manners.note(f"Wrote {out}: {after:,} bytes, {after / before:.0%} of the input")
