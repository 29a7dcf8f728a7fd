"""Large sets of vectors for many clusters. Each is made once, and kept in the user's cache."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.workloads import Workload, data_file

HELD_OUT = 10_000
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "steinhaus-benchmarks")


def token_embeddings(model: str) -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "numpy") as tensors:
        name = next(name for name in tensors.keys() if name.endswith("word_embeddings.weight"))  # noqa: SIM118
        return tensors.get_tensor(name)


def sift_descriptors(count: int = 1_000_000) -> np.ndarray:
    """OpenCV's descriptors at random places, sizes and angles in the Kodak photos."""
    import cv2

    photos, rng = sorted(data_file("images").glob("kodim*.png")), np.random.default_rng(0)
    parts = []
    for path in photos:
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        lows, highs = (0, 0, 2, 0), (*grey.shape[::-1], 8, 360)
        places = rng.uniform(lows, highs, (count // len(photos), 4))
        keypoints = [cv2.KeyPoint(*place) for place in places.tolist()]
        parts.append(cv2.SIFT_create().compute(grey, keypoints)[1])
    return np.concatenate(parts)


_SOURCES: dict[str, Callable[[], np.ndarray]] = {
    "minilm": lambda: token_embeddings(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    ),
    "xlmr": lambda: token_embeddings("FacebookAI/xlm-roberta-base"),
    "sift": sift_descriptors,
}


@functools.lru_cache(maxsize=1)
def training_and_held_out(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit, in their own order, and HELD_OUT random others."""
    path = _CACHE / f"{name}.npy"
    if not path.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, _SOURCES[name]().astype(np.float32))
    rows = np.load(path)
    held_out = np.random.default_rng(0).choice(len(rows), HELD_OUT, replace=False)
    return np.delete(rows, held_out, axis=0), rows[held_out]


LARGE = {
    f"{name}-{k}": Workload(lambda name=name: training_and_held_out(name)[0], k)
    for name, k in [
        ("minilm", 1024),
        ("minilm", 4096),
        ("xlmr", 4096),
        ("sift", 16384),
        ("sift", 65536),
    ]
}
