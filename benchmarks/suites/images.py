"""`quantize` against libimagequant and superpixels against scikit-image, which also judges both."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagequant
import numpy as np
from PIL import Image
from skimage import color, data, metrics, segmentation
from sklearn.datasets import load_sample_image

import steinhaus as sh
from benchmarks.harness import OURS, Options, Table, duration, percent, race, times
from benchmarks.workloads import Workload, data_file

QUANTIZER, SLIC = "libimagequant", "scikit-image"
IN_RGB = f"{OURS} rgb"
LARGE = "24-megapixels"


def kodak(name: str) -> np.ndarray:
    return np.asarray(Image.open(data_file(f"images/{name}.png")))


PHOTOS = {
    **{f"kodim{n}": Workload(partial(kodak, f"kodim{n}"), 256) for n in ("01", "05", "15", "23")},
    "coffee": Workload(data.coffee, 256),
    "china": Workload(partial(load_sample_image, "china.jpg"), 256),
}


def compare_palettes(photo: np.ndarray, k: int, options: Options) -> list[str]:
    """From pixels in memory to indices and a palette, undithered."""
    rgba, (height, width, _) = Image.fromarray(photo).convert("RGBA").tobytes(), photo.shape
    contenders = {
        OURS: lambda seed: sh.quantize_image(photo, k, seed=seed),
        IN_RGB: lambda seed: sh.quantize_image(photo, k, space="rgb", seed=seed),
        QUANTIZER: lambda _: imagequant.quantize_raw_rgba_bytes(rgba, width, height, 0.0, k),
    }
    ours, in_rgb, theirs = race(contenders, options).values()
    indices, entries = theirs.results[0]
    other = np.array(entries, np.uint8).reshape(-1, 4)[np.frombuffer(indices, np.uint8), :3]
    other = other.reshape(photo.shape)
    our_image, our_rgb = (np.asarray(run.results[0].image.convert("RGB")) for run in (ours, in_rgb))
    lab = color.rgb2lab(photo)
    errors = [
        color.deltaE_ciede2000(lab, color.rgb2lab(shown)).mean() for shown in (our_image, other)
    ]
    psnrs = [metrics.peak_signal_noise_ratio(photo, shown) for shown in (our_rgb, other)]
    return [
        duration(ours.seconds),
        duration(theirs.seconds),
        times(theirs.seconds / ours.seconds),
        f"{errors[0]:.2f} / {errors[1]:.2f} ({percent(errors[0] / errors[1])})",
        f"{psnrs[0]:.2f} / {psnrs[1]:.2f}",
    ]


def color_error(lab: np.ndarray, labels: np.ndarray) -> float:
    points, labels = lab.reshape(-1, 3), labels.ravel()
    means = np.array([np.bincount(labels, channel) for channel in points.T]) / np.bincount(labels)
    return np.sqrt(np.square(points - means.T[labels]).sum(axis=1).mean())


def border_length(labels: np.ndarray) -> int:
    return sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))


def compare_superpixels(photo: np.ndarray, options: Options) -> list[str]:
    """The rival returns fewer than it is asked for, and we are asked for as many as it returns."""
    rival = partial(segmentation.slic, photo, n_segments=500, compactness=10, start_label=0)
    count = int(rival().max()) + 1
    contenders = {
        OURS: lambda _: sh.segment_image(photo, superpixels=count, compactness=10).labels,
        SLIC: lambda _: rival(),
    }
    ours, theirs = race(contenders, options).values()
    lab, found, other = color.rgb2lab(photo), ours.results[0], theirs.results[0]
    return [
        str(count),
        duration(ours.seconds),
        duration(theirs.seconds),
        times(theirs.seconds / ours.seconds),
        f"{color_error(lab, found):.2f} / {color_error(lab, other):.2f}",
        percent(border_length(found) / border_length(other)),
    ]


def time_commands() -> Table:
    """Whole commands, from file to file, on a photo that was enlarged and given sensor noise."""
    table = Table("images-large", ["Command on a JPEG of 6000 x 4000", "Time"])
    photo = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((6000, 4000)))
    noise = np.random.default_rng(0).integers(-6, 7, photo.shape, np.int16)
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.jpg"), Path(folder, "small.jpg")
        image = Image.fromarray((photo + noise).clip(0, 255).astype(np.uint8))
        image.save(large, quality=95, subsampling=0)
        image.reduce(20).save(small)
        for line in "quantize", "quantize --dither", "segment", "segment --superpixels 2000":
            for path in small, large:  # the first compiles the kernels, if need be
                command = [sys.executable, "-m", "steinhaus", *line.split(), path]
                start = time.perf_counter()
                out = Path(folder, "out.png" if "quantize" in line else "out")
                subprocess.run([*command, "--out", out], check=True, capture_output=True)
            table.add(f"`{line}`", duration(time.perf_counter() - start))
    return table


def run(options: Options) -> Iterator[Table]:
    photos = list(options.load(PHOTOS))
    if options.wants_rival(QUANTIZER):
        quality = ["Mean CIEDE2000", "PSNR in dB, `--space rgb`"]
        table = Table("quantize", ["Photo", OURS, QUANTIZER, "Speed", *quality])
        for name, photo, k in photos:
            table.add(name, *compare_palettes(photo, k, options))
        yield table
    if options.wants_rival(SLIC):
        quality = ["Colour error", "Length of borders"]
        table = Table("superpixels", ["Photo", "Superpixels", OURS, SLIC, "Speed", *quality])
        for name, photo, _ in photos:
            table.add(name, *compare_superpixels(photo, options))
        yield table
    if options.wants(LARGE):
        yield time_commands()
