"""`steinhaus quantize`."""

from pathlib import Path
from typing import Annotated

from steinhaus.console import options
from steinhaus.console.options import count, default_out, flag, out_file, value
from steinhaus.console.output import Printout, table_lines, working


def quantize(
    image: options.ImagePath,
    k: Annotated[int, count("Colours, from 1 to 256.")] = 256,
    out: Annotated[Path | None, out_file("PNG or GIF", "<k>-colors.png")] = None,
    space: Annotated[
        str, value("NAME", "perceptual, lab, oklab, or rgb for the best PSNR.")
    ] = "perceptual",
    dither: Annotated[bool, flag("--dither", "Trade bands for grain.")] = False,
    *,
    common: options.SeededFlags,
) -> Printout:
    """Reduce an image to k colours.

    Writes an indexed PNG or GIF, and prints the palette with each colour's share.
    """
    out = out or default_out(image, f"{k}-colors.png")
    with working("pixels") as progress:
        from steinhaus.tasks.images.quantize.api import quantize_image

        result = quantize_image(
            image, k, space=space, dither=dither, out=out, progress=progress, **common
        )
        summary = result.summary()
    before, after = Path(image).stat().st_size, out.stat().st_size
    summary |= {"out": str(out), "bytes": after, "input_bytes": before}
    entries = enumerate(zip(result.hex, result.shares, strict=True))
    rows = [[str(index), code, f"{share:.2%}"] for index, (code, share) in entries]
    loss = f"mean CIEDE2000 {result.mean_delta_e:.2f}, PSNR {result.psnr:.1f} dB"
    if summary["psnr"] is None:
        loss = "no further loss seen after reading the input as 8-bit sRGB"
    used = f"{len(rows)} of {k} colours used, {'lossless' if result.is_lossless else loss}"
    lines = [*table_lines(["Index", "Colour", "Share"], rows, text_column=1), used]
    wrote = f"Wrote {out}: {after:,} bytes, {after / before:.0%} of the input"
    return Printout(result.notes, summary, lines, [wrote])
