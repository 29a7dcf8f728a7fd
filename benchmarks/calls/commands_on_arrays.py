"""The commands on images, vectors, boxes and weights, each beside the package for that job."""

import functools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.cluster
from PIL import Image
from scipy.cluster.vq import kmeans
from sklearn.datasets import load_sample_image

import steinhaus as sh
from benchmarks.calls import Call, Contest
from benchmarks.calls.fits import _cost_of_labels as cost_of_labels
from benchmarks.harness import exact_inertia
from benchmarks.shapes import Shape, make
from steinhaus.tasks.anchors.search import iou
from steinhaus.tasks.palettize.weights import MOST_KEPT_VALUES

_MOST_COLORS, _COMPACTNESS, _JUDGED_PIXELS = 255, 10, 20_000
_LEVELS, _SINGLE_VECTORS = 3, 100
_SCRATCH = tempfile.TemporaryDirectory()


def scratch_file(name: str) -> Path:
    (path := Path(_SCRATCH.name, name)).unlink(missing_ok=True)
    return path


@functools.cache
def _photos() -> list[np.ndarray]:
    from skimage import data

    samples = map(load_sample_image, ("china.jpg", "flower.jpg"))
    return [*samples, data.coffee(), data.astronaut(), data.chelsea(), data.rocket()]


def _photo(shape: Shape) -> np.ndarray:
    """Return a photo with about as many pixels as the shape has rows."""
    image = Image.fromarray(_photos()[shape.seed % len(_photos())])
    factor = (shape.rows / image.width / image.height) ** 0.5
    return np.asarray(image.resize([round(side * factor) for side in image.size]))


def _of_photo(photo: np.ndarray, k: int) -> str:
    return f"photo of {photo.shape[1]} x {photo.shape[0]}, k={k}"


def by_libimagequant(photo: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the palette and each pixel's index, undithered."""
    import imagequant

    rgba, (height, width, _) = Image.fromarray(photo).convert("RGBA").tobytes(), photo.shape
    indices, entries = imagequant.quantize_raw_rgba_bytes(rgba, width, height, 0.0, k)
    return np.array(entries, np.uint8).reshape(-1, 4), np.frombuffer(indices, np.uint8)


def color_difference(photo: np.ndarray, found: tuple[np.ndarray, np.ndarray]) -> float:
    """Return the mean CIEDE2000 by scikit-image, on a sample of the pixels."""
    from skimage import color

    pixels, (palette, indices) = photo.reshape(-1, 3), found
    some = np.random.default_rng(0).integers(len(pixels), size=min(len(pixels), _JUDGED_PIXELS))
    shown = np.asarray(palette, np.uint8)[indices.ravel()[some], :3]
    return float(color.deltaE_ciede2000(color.rgb2lab(pixels[some]), color.rgb2lab(shown)).mean())


def quantizing(shape: Shape) -> Contest:
    photo, k = _photo(shape), min(shape.k, _MOST_COLORS)

    def ours(seed: int) -> tuple[np.ndarray, np.ndarray]:
        result = sh.quantize_image(photo, k, seed=seed)
        return result.palette, result.indices

    return Contest(
        ours,
        {"libimagequant": lambda _: by_libimagequant(photo, k)},
        functools.partial(color_difference, photo),
        _of_photo(photo, k),
    )


def _colors_and_places(photo: np.ndarray, k: int) -> np.ndarray:
    from skimage import color

    places = np.indices(photo.shape[:2]).reshape(2, -1).T
    region_width = (len(places) / k) ** 0.5
    return np.c_[color.rgb2lab(photo).reshape(-1, 3), places * (_COMPACTNESS / region_width)]


def segmenting(shape: Shape) -> Contest:
    photo, k = _photo(shape), min(shape.k, _MOST_COLORS)
    points = _colors_and_places(photo, k)

    def script(seed: int) -> np.ndarray:
        model = sklearn.cluster.KMeans(k, random_state=seed)
        return model.fit_predict(_colors_and_places(photo, k))

    return Contest(
        lambda seed: sh.segment_image(photo, k, seed=seed).labels,
        {"scikit-learn": script},
        lambda labels: cost_of_labels(points, labels.ravel()),
        _of_photo(photo, k),
    )


def superpixels(shape: Shape) -> Contest:
    """The rival returns fewer than it is asked for, and we are asked for as many as it returns."""
    from skimage.segmentation import slic

    photo = _photo(shape)
    rival = functools.partial(slic, photo, shape.k, _COMPACTNESS, start_label=0)
    count = max(int(rival().max()) + 1, 2)
    points = _colors_and_places(photo, count)
    return Contest(
        lambda _: sh.segment_image(photo, superpixels=count).labels,
        {"scikit-image": lambda _: rival()},
        lambda labels: cost_of_labels(points, labels.ravel()),
        _of_photo(photo, count),
    )


def _bits(shape: Shape) -> int:
    return shape.k.bit_length() - 1


def _in_parts(shape: Shape) -> tuple[np.ndarray, int, str]:
    """Return vectors, their number of subspaces, and a description."""
    length = min(shape.columns, 2 ** (1 + shape.seed % 5))
    n_parts = shape.columns // length
    shape = shape._replace(columns=n_parts * length, k=2 ** _bits(shape))
    return make(shape), n_parts, f"{shape}, {n_parts} subspaces"


def training(shape: Shape) -> Contest:
    import faiss

    (X, n_parts, described), k = _in_parts(shape), 2 ** _bits(shape)

    def rival(seed: int) -> np.ndarray:
        quantizer = faiss.ProductQuantizer(X.shape[1], n_parts, _bits(shape))
        quantizer.cp.seed, quantizer.cp.min_points_per_centroid = seed, 1  # this mutes a warning
        quantizer.train(X)
        return faiss.vector_to_array(quantizer.centroids).reshape(n_parts, k, -1)

    return Contest(
        lambda seed: sh.train_codebook(X, k, subspaces=n_parts, seed=seed).codebook.centers,
        {"faiss": rival},
        lambda centers: sum(map(exact_inertia, np.hsplit(X, n_parts), centers)),
        described,
    )


def training_levels(shape: Shape) -> Contest:
    import faiss

    X, k = make(shape), 2 ** _bits(shape)

    def rival(seed: int) -> sh.Codebook:
        quantizer = faiss.ResidualQuantizer(shape.columns, _LEVELS, _bits(shape))
        quantizer.cp.seed, quantizer.cp.min_points_per_centroid = seed, 1
        quantizer.train(X)
        centers = faiss.vector_to_array(quantizer.codebooks).reshape(_LEVELS, k, -1)
        return sh.Codebook(centers, [], _LEVELS)

    return Contest(
        lambda seed: sh.train_codebook(X, k, levels=_LEVELS, seed=seed).codebook,
        {"faiss": rival},
        # An error of next to nothing must not decide the ratio.
        lambda book: sh.encode_vectors(book, X).relative_error + 1e-6,
        f"{shape._replace(k=k)}, {_LEVELS} levels",
    )


def _encoding(one_by_one: bool) -> Callable[[Shape], Contest]:
    def contest(shape: Shape) -> Contest:
        import faiss

        (X, n_parts, described), k = _in_parts(shape), 2 ** _bits(shape)
        book = sh.Codebook(np.ascontiguousarray(X[-k:].reshape(k, n_parts, -1).swapaxes(0, 1)), [])
        quantizer = faiss.ProductQuantizer(X.shape[1], n_parts, _bits(shape))
        faiss.copy_array_to_vector(book.centers.ravel(), quantizer.centroids)
        batches = list(X[:_SINGLE_VECTORS, None]) if one_by_one else [X]
        return Contest(
            lambda _: [sh.encode_vectors(book, batch) for batch in batches],
            {"faiss": lambda _: [quantizer.compute_codes(batch) for batch in batches]},
            input="1 " + described.partition(" ")[2] if one_by_one else described,
        )

    return contest


def mean_iou(boxes: np.ndarray, anchors: np.ndarray) -> float:
    return float(iou(boxes, anchors[:, None]).max(axis=0).mean())


def by_mutation(boxes: np.ndarray, k: int, seed: int) -> np.ndarray:
    """The common recipe, here aimed at the mean IoU: SciPy's k-means, then 1,000 random changes."""
    rng, spread = np.random.default_rng(seed), boxes.std(axis=0)
    anchors = kmeans(boxes / spread, k, iter=30, seed=seed)[0] * spread
    best = mean_iou(boxes, anchors)
    for _ in range(1000):
        trial = anchors * np.exp(rng.normal(0, 0.1 * rng.random(), anchors.shape))
        if (score := mean_iou(boxes, trial)) > best:
            anchors, best = trial, score
    return anchors


def anchors(shape: Shape) -> Contest:
    sizes, ratios = make(shape._replace(columns=2, source="groups", form="float64")).T
    sizes, ratios = sizes / sizes.std() - 2, 0.3 * ratios / ratios.std()
    boxes = np.exp(0.8 * np.c_[sizes + ratios, sizes - ratios]).clip(0.01, 1)
    return Contest(
        lambda seed: sh.design_anchors(boxes, shape.k, seed=seed).anchors / 640,
        {"k-means and mutation": lambda seed: by_mutation(boxes, shape.k, seed)},
        lambda found: 1 - mean_iou(boxes, found),
        f"{shape.rows:,} boxes, k={shape.k}",
    )


def palettizing(shape: Shape) -> Contest:
    """The rival is exact, and is what Core ML Tools calls."""
    import kmeans1d

    weights = np.random.default_rng(shape.seed).standard_t(6, shape[:2]).astype(np.float32) / 50
    bits, path = min(_bits(shape), 8), scratch_file("weights.npz")

    def ours(_: int) -> Any:
        return sh.palettize({"weight": weights}, path, bits, force=True).tensors[0].relative_error

    def rival(_: int) -> Any:
        labels, table = map(np.array, kmeans1d.cluster(weights.ravel(), 2**bits))
        np.savez(path, indices=labels.astype(np.uint8), table=table)
        return np.linalg.norm(weights.ravel() - table[labels]) / np.linalg.norm(weights)

    described = f"{shape.rows:,} x {shape.columns:,} weights, {bits} bits"
    return Contest(ours, {"kmeans1d": rival}, np.square, described)


def _pixels(shape: Shape) -> float:
    return shape.rows / 2e6


def _pixel_fit(shape: Shape) -> float:
    return shape.rows * (min(shape.k, _MOST_COLORS) + 10) / 1e7


def _subspaces(shape: Shape) -> float:
    return shape.pass_work / 2e8 + shape.columns / 2000


def _weights(shape: Shape) -> float:
    size = shape.rows * shape.columns
    is_kept = size <= 4 * MOST_KEPT_VALUES or shape.columns == 1
    return math.inf if is_kept else size * (min(shape.k, 256) + 5) / 1e7


_CALLS: dict[str, tuple[Callable[[Shape], Contest], Callable[[Shape], float]]] = {
    "quantize_image": (quantizing, _pixels),
    "segment_image": (segmenting, _pixel_fit),
    "segment_image(superpixels=)": (superpixels, _pixels),
    "train_codebook": (training, _subspaces),
    "train_codebook(levels=)": (training_levels, lambda s: s.pass_work / 2e7 + s.columns**3 / 1e8),
    "encode_vectors": (_encoding(False), lambda shape: shape.pass_work / 2e9),
    "encode_vectors(one vector)": (_encoding(True), lambda shape: shape.rows * shape.columns / 1e7),
    "design_anchors": (anchors, lambda shape: shape.rows * (shape.k + 4) / 1e5),
    "palettize": (palettizing, _weights),
}
ON_ARRAYS = [Call(name, *rest, ("float32",)) for name, rest in _CALLS.items()]
