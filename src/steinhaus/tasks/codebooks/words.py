"""Images as counts of visual words, which are the centres of their local descriptors.

Sivic and Zisserman, "Video Google", ICCV 2003. The descriptors are scikit-image's SIFT, under a
square root (Arandjelović and Zisserman, "Three things everyone should know to improve object
retrieval", CVPR 2012).
"""

from pathlib import Path

import numpy as np
import scipy.sparse
from PIL import Image

from steinhaus.base.arrays import Array
from steinhaus.base.errors import InputError, option
from steinhaus.io.folders import files_below
from steinhaus.io.images import ENDINGS, ImageSource, read_image
from steinhaus.tasks.codebooks.codebook import Codebook
from steinhaus.tasks.codebooks.encoding import encode
from steinhaus.tasks.codebooks.training import Plan, train

DESCRIPTOR_LENGTH = 128
# Images are scaled to this many pixels, and so are small ones, which gives them enough keypoints.
_PIXELS = 300_000
_MOST_ENLARGEMENT = 4
_SHORTEST_SIDE = 16
_MOST_PER_IMAGE, _MOST_FOR_TRAINING = 2000, 250_000
# Among few images, only words that stand for one or two descriptors tell them apart.
_WORDS_PER_DESCRIPTOR = 0.75
_MOST_DEFAULT_WORDS = 4096


def image_files(folder: Path) -> list[Path]:
    return [file for file in files_below(folder) if file.suffix.lower() in ENDINGS]


def require_scikit_image() -> None:
    try:
        import skimage.feature  # noqa: F401
    except ImportError:
        fix = 'in a clone of steinhaus, run pip install ".[images]"'
        raise InputError(f"this needs scikit-image; {fix}") from None


def describe(source: ImageSource) -> Array:
    """Return the uint8 descriptors of an image's keypoints, or of the largest if there are many."""
    from skimage.feature import SIFT

    image = Image.fromarray(read_image(source, stretch=True).pixels)
    grey = Image.new("L", image.size, 255)
    grey.paste(image.convert("L"), mask=image)
    scale = min((_PIXELS / (grey.width * grey.height)) ** 0.5, _MOST_ENLARGEMENT)
    width, height = (max(round(side * scale), _SHORTEST_SIDE) for side in grey.size)
    sift = SIFT(upsampling=1)
    try:
        sift.detect_and_extract(np.asarray(grey.resize((width, height)), np.float32) / 255)
    except RuntimeError:  # its way to say that there are no keypoints
        return np.empty((0, DESCRIPTOR_LENGTH), np.uint8)
    return sift.descriptors[np.argsort(-sift.sigmas, kind="stable")[:_MOST_PER_IMAGE]]


def _root_sift(descriptors: Array) -> Array:
    sums = np.maximum(descriptors.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    return np.sqrt(descriptors / sums)


def learn_words(descriptors: list[Array], k: int | None, seed: int) -> Codebook:
    total = sum(map(len, descriptors))
    if not total:
        raise InputError("no image has any detail to describe; give a folder of photos")
    step = max(total // max(_MOST_FOR_TRAINING, 2 * (k or 0)), 1)
    sample = _root_sift(np.concatenate([rows[::step] for rows in descriptors]))
    k = k or max(1, min(int(total * _WORDS_PER_DESCRIPTOR), _MOST_DEFAULT_WORDS))
    if k > total:
        raise InputError(f"the images have only {total:,} descriptors; lower {option('k')}")
    return train(sample, Plan(k), seed)[0]


def count_words(words: Codebook, descriptors: list[Array]) -> scipy.sparse.csr_array:
    """Return a row of counts for each image."""
    none = np.empty(0, np.intp)
    found = [
        encode(words, _root_sift(rows))[0][:, 0] if len(rows) else none for rows in descriptors
    ]
    images = np.arange(len(found)).repeat(list(map(len, found)))
    entries = np.ones(len(images), np.int32), (images, np.concatenate(found).astype(np.intp))
    return scipy.sparse.csr_array(entries, (len(found), words.k))


def similarities(histograms: scipy.sparse.csr_array, query: scipy.sparse.csr_array) -> Array:
    """Return cosines after weighting: rare words count more, and repeats of one word less."""
    n_images, n_words = histograms.shape
    idf = np.log((n_images + 1) / np.maximum(np.bincount(histograms.indices, None, n_words), 1))
    known, wanted = (counts.astype(float).sqrt().multiply(idf) for counts in (histograms, query))
    lengths = np.sqrt(known.power(2).sum(axis=1) * wanted.power(2).sum())
    return known.tocsr() @ wanted.toarray()[0] / np.where(lengths > 0, lengths, 1)
