"""The rows on which a GPU is timed. They are made on the GPU."""

import functools

import numpy as np
import torch
from sklearn.datasets import load_sample_image

from benchmarks.workloads import Workload
from steinhaus.core.cuda.device import open_gpu, upload

#: Rows, columns and k.
SHAPES = [
    (10_000_000, 3, 64),
    (4_000_000, 32, 256),
    (1_000_000, 128, 1024),
    (1_000_000, 128, 16_384),
    (1_000_000, 768, 4096),
]
# Height, width and channels.
_PATCHES = {3: (1, 1, 3), 32: (4, 8, 1), 128: (8, 16, 1), 768: (16, 16, 3)}
_VALUES_AT_ONCE = 2**26


def clustered(n_rows: int, n_columns: int, k: int) -> torch.Tensor:
    """k normal groups of unit variance, whose centres have three times their spread."""
    gpu = open_gpu()
    random = {"generator": torch.Generator(gpu).manual_seed(0), "device": gpu}
    centers = 3 * torch.randn((k, n_columns), **random)
    return torch.randn((n_rows, n_columns), **random).add_(
        centers[torch.randint(k, (n_rows,), **random)]
    )


def patches(n_rows: int, n_columns: int, k: int) -> torch.Tensor:
    """From two photos and their mirror images, with values from 0 to 1 so that float16 copes."""
    photos = np.stack([load_sample_image(name) for name in ("china.jpg", "flower.jpg")])
    photos = np.concatenate([photos, photos[:, ::-1], photos[:, :, ::-1], photos[:, ::-1, ::-1]])
    size, rng, gpu = _PATCHES[n_columns], np.random.default_rng(0), open_gpu()
    corners = [
        rng.integers(last + 1, size=n_rows) for last in np.subtract(photos.shape, (1, *size))
    ]
    offsets = np.indices((1, *size)).reshape(4, -1)
    corners, offsets = (
        upload(np.ravel_multi_index(tuple(part), photos.shape), gpu, torch.int64)
        for part in (corners, offsets)
    )
    values = upload(photos.ravel(), gpu, torch.float32) / 255
    parts = corners.split(_VALUES_AT_ONCE // n_columns)
    return torch.cat([values[part[:, None] + offsets] for part in parts])


def workloads(shapes: list[tuple[int, int, int]]) -> dict[str, Workload]:
    return {
        f"{make.__name__}-{n_columns}-{k}": Workload(functools.partial(make, n, n_columns, k), k)
        for n, n_columns, k in shapes
        for make in (clustered, patches)
    }
