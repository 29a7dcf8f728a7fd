"""The data on which speed is measured."""

import functools
import gzip
import os
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_sample_image, make_blobs
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.feature_extraction.text import TfidfVectorizer


class MissingDataError(Exception):
    pass


def data_file(name: str) -> Path:
    path = Path(os.environ.get("STEINHAUS_DATA", "."), name)
    if not path.exists():
        raise MissingDataError(f"set STEINHAUS_DATA to a folder that holds {name}")
    return path


def point_set(name: str) -> np.ndarray:
    return np.loadtxt(data_file(f"benchmarks/{name}.data.gz"))


def pixels() -> np.ndarray:
    return load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32)


def patches(side: int, count: int) -> np.ndarray:
    halves = [
        extract_patches_2d(
            load_sample_image(name), (side, side), max_patches=count // 2, random_state=0
        )
        for name in ("china.jpg", "flower.jpg")
    ]
    return np.concatenate(halves).reshape(count, -1).astype(np.float32)


def mnist() -> np.ndarray:
    raw = gzip.decompress(data_file("vectors/mnist-t10k-images-idx3-ubyte.gz").read_bytes())
    return np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784).astype(np.float32)


def embeddings() -> np.ndarray:
    return np.load(data_file("vectors/bbc_sentences_minilm.npy")).astype(np.float32)


def blobs(n_rows: int = 1_000_000) -> np.ndarray:
    return make_blobs(n_rows, 16, centers=10, random_state=0)[0].astype(np.float32)


def noise(n_rows: int = 100_000) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_rows, 128), dtype=np.float32)


def overlapping_blobs(
    n_rows: int, n_columns: int, n_groups: int, step: int, seed: int = 0
) -> Iterator[np.ndarray]:
    """Blocks of `step` rows. The groups lie in a space of 8 dimensions, and touch one another."""
    shape, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    basis = np.linalg.qr(shape.normal(size=(n_columns, min(n_columns, 8))))[0].T.astype(np.float32)
    middles = shape.normal(0, 2, (n_groups, len(basis))).astype(np.float32)
    # Drawing gigabytes of noise would take longer than the benchmark.
    noise = rng.standard_normal(step * n_columns + 2**20, np.float32) / np.float32(n_columns**0.5)
    for first in range(0, n_rows, step):
        count = min(step, n_rows - first)
        points = rng.standard_normal((count, len(basis)), np.float32)
        points += middles[rng.integers(n_groups, size=count)]
        rows = points @ basis
        rows += noise[rng.integers(2**20) :][: rows.size].reshape(rows.shape)
        yield rows


@functools.cache
def bbc_tfidf() -> Any:
    with tarfile.open(data_file("text/bbc.tar.gz")) as archive:
        files = [archive.extractfile(entry) for entry in archive if entry.name.endswith(".txt")]
        texts = [file.read().decode("latin-1") for file in files if file]
    return TfidfVectorizer().fit_transform(texts)


@dataclass(frozen=True)
class Workload:
    load: Callable[[], Any]
    k: int


DENSE = {
    "pixels": Workload(pixels, 64),
    "patches-27": Workload(lambda: patches(3, 300_000), 256),
    "patches-108": Workload(lambda: patches(6, 100_000), 1024),
    "patches-768": Workload(lambda: patches(16, 30_000), 512),
    "mnist": Workload(mnist, 100),
    "embeddings": Workload(embeddings, 512),
    "birch1": Workload(lambda: point_set("birch1"), 100),
    "letter": Workload(lambda: point_set("letter"), 26),
    "blobs": Workload(blobs, 10),
    "noise": Workload(noise, 256),
}
