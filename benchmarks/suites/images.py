"""The colours of `quantize` and libimagequant on real photos, as scikit-image judges them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image
from skimage import color, data, metrics
from sklearn.datasets import load_sample_image

import steinhaus as sh
from benchmarks.calls.commands_on_arrays import by_libimagequant
from benchmarks.harness import Options, Table
from benchmarks.workloads import Workload, data_file


def kodak(name: str) -> np.ndarray:
    return np.asarray(Image.open(data_file(f"images/{name}.png")))


PHOTOS = {
    **{f"kodim{n}": Workload(partial(kodak, f"kodim{n}"), 256) for n in ("01", "05", "15", "23")},
    "coffee": Workload(data.coffee, 256),
    "china": Workload(partial(load_sample_image, "china.jpg"), 256),
}


def run(options: Options) -> Iterator[Table]:
    header = ["Photo", "Mean CIEDE2000", "libimagequant's", "PSNR in dB, `--space rgb`", "Its PSNR"]
    table = Table("quantize", header)
    for name, photo, k in options.load(PHOTOS):
        palette, indices = by_libimagequant(photo, k)
        theirs = palette[indices, :3].reshape(photo.shape)
        ours, in_rgb = (
            np.asarray(sh.quantize_image(photo, k, space=space).image.convert("RGB"))
            for space in ("perceptual", "rgb")
        )
        lab = color.rgb2lab(photo)
        errors = [color.deltaE_ciede2000(lab, color.rgb2lab(x)).mean() for x in (ours, theirs)]
        psnrs = [metrics.peak_signal_noise_ratio(photo, shown) for shown in (in_rgb, theirs)]
        table.add(name, *(f"{score:.2f}" for score in (*errors, *psnrs)))
    yield table
