"""Files that steinhaus 0.2.0 wrote open whole. Never write the files in released/ again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steinhaus as sh

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def expected():
    with np.load(RELEASED / "expected.npz") as arrays:
        return dict(arrays)


def test_a_codebook_encodes_and_decodes_as_before(expected):
    book = sh.load_codebook(RELEASED / "codebook.npz")
    assert (book.k, book.subspaces, book.columns) == (5, 2, list("abcd"))
    table = pd.DataFrame(expected["vectors"].astype(float), columns=list("abcd"))
    assert_array_equal(sh.encode_vectors(book, table.iloc[:, ::-1]).codes, expected["codes"])
    assert_array_equal(sh.decode_vectors(book, expected["codes"]), expected["decoded"])


def test_visual_words_answer_a_query_as_before(expected, monkeypatch):
    words = sh.load_visual_words(RELEASED / "words.npz")
    assert words.images == ["a.png", "b.png", "c.png"]
    assert_array_equal(words.histograms.toarray(), expected["histograms"])
    # Stored descriptors keep the result independent of scikit-image's version.
    descriptors = expected["descriptors"]
    monkeypatch.setattr("steinhaus.tasks.codebooks.words.describe", lambda _: descriptors)
    images, similarities = zip(*words.query("query.png"), strict=True)
    assert_array_equal(images, expected["matches"])
    assert_allclose(similarities, expected["similarities"])


def read_npz(path):
    with np.load(path) as arrays:
        return {name: (array.dtype, array.tolist()) for name, array in arrays.items()}


@pytest.mark.parametrize(("suffix", "read"), [("safetensors", Path.read_bytes), ("npz", read_npz)])
def test_palettized_weights_restore_as_before(tmp_path, suffix, read):
    report = sh.restore_weights(RELEASED / f"palettized.{suffix}", tmp_path / "model")
    assert {tensor.name for tensor in report.tensors if not tensor.kept} == {"grouped", "half"}
    assert read(tmp_path / "model") == read(RELEASED / f"restored.{suffix}")
