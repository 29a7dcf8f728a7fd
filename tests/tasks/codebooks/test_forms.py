"""The forms that vectors and codes can take, and what faiss makes of ours."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steinhaus as sh

R = np.random.default_rng
X = R(0).normal(size=(900, 12)).astype(np.float32)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def random_book(k, subspaces, levels=1):
    shape = subspaces * levels, k, 12 // subspaces
    return sh.Codebook(R(k).normal(size=shape).astype(np.float32), [], levels)


def shards(rows):
    Path("shards").mkdir(exist_ok=True)
    for number, part in enumerate(np.array_split(rows, 2)):
        np.save(f"shards/{number}.npy", part)
    return ["shards/0.npy", "shards/1.npy"]


FORMS = {
    "tensor": lambda rows: pytest.importorskip("torch").from_numpy(rows),
    "polars": lambda rows: pytest.importorskip("polars").DataFrame(rows),
    "arrow table": lambda rows: pa.table({f"c{i}": part for i, part in enumerate(rows.T)}),
    "arrow lists": lambda rows: pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]),
    "column of arrays": lambda rows: pd.DataFrame({"id": range(len(rows)), "v": list(rows)}),
    "list of shards": shards,
    "folder": lambda rows: Path(shards(rows)[0]).parent,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_result_of_an_array(form):
    expected = sh.train_codebook(X, 8, subspaces=3).codebook
    codes = sh.encode_vectors(expected, X).codes
    book = sh.train_codebook(form(X), 8, subspaces=3).codebook
    assert book.centers.tobytes() == expected.centers.tobytes()
    assert np.array_equal(sh.encode_vectors(book, form(X)).codes, codes)
    assert np.array_equal(sh.decode_vectors(book, form(codes)), sh.decode_vectors(book, codes))


def test_no_shard_is_replaced_by_the_codes():
    with pytest.raises(sh.InputError, match="replace the input"):
        sh.encode_vectors(random_book(4, 2), shards(X), out="shards/1.npy", force=True)


@pytest.mark.parametrize(("k", "dtype"), [(1, np.uint16), (4, np.uint8), (300, np.uint16)])
def test_unique_codes_number_the_repeats(k, dtype):
    book, rows = random_book(k, 1, 2), np.r_[X[:200], X[:100]]
    plain, unique = (sh.encode_vectors(book, rows, unique=flag).codes for flag in (False, True))
    seen = Counter()
    for code, longer in zip(map(tuple, plain), unique, strict=True):
        assert tuple(longer) == (*code, seen[code])
        seen[code] += 1
    assert unique.dtype == dtype
    assert np.array_equal(sh.decode_vectors(book, unique), sh.decode_vectors(book, plain))


@settings(max_examples=25)
@given(st.sampled_from([1, 2, 5, 16, 64, 100, 256, 257, 1024]), st.sampled_from([1, 2, 3, 12]))
def test_packed_codes_are_one_little_endian_number(k, subspaces):
    book = random_book(k, subspaces)
    plain, packed = (sh.encode_vectors(book, X[:50], packed=flag).codes for flag in (False, True))
    bits = max(int(np.ceil(np.log2(k))), 1)
    for codes, row in zip(plain.tolist(), packed, strict=True):
        number = sum(code << bits * place for place, code in enumerate(codes))
        assert row.tobytes() == number.to_bytes(-(-bits * subspaces // 8), "little")
    expected = sh.decode_vectors(book, plain)
    assert np.array_equal(sh.decode_vectors(book, packed, packed=True), expected)
    if packed.shape != plain.shape:
        assert np.array_equal(sh.decode_vectors(book, packed), expected)


def test_packed_codes_as_wide_as_others_need_the_option():
    book = random_book(64, 2)
    with pytest.raises(sh.InputError, match="packed=True if they are packed"):
        sh.decode_vectors(book, sh.encode_vectors(book, X, packed=True).codes)


@pytest.mark.parametrize("bits", [1, 4, 6, 8, 10])
def test_faiss_decodes_packed_codes(bits):
    faiss = pytest.importorskip("faiss")
    product, residual = random_book(2**bits, 3), random_book(2**bits, 1, 3)
    pq, rq = faiss.ProductQuantizer(12, 3, bits), faiss.ResidualQuantizer(12, 3, bits)
    faiss.copy_array_to_vector(product.centers.ravel(), pq.centroids)
    faiss.copy_array_to_vector(residual.centers.ravel(), rq.codebooks)
    rq.is_trained = True
    for book, theirs in (product, pq), (residual, rq):
        codes = sh.encode_vectors(book, X[:100], packed=True).codes
        assert np.array_equal(theirs.decode(codes), sh.decode_vectors(book, codes, packed=True))
        assert (theirs.compute_codes(X[:100]) == codes).all(axis=1).mean() > 0.95


def test_the_recipe_builds_an_ivf_pq_index_as_good_as_faiss_trains():
    faiss = pytest.importorskip("faiss")
    page = (Path(__file__).parents[3] / "docs/codebook.md").read_text("utf-8")
    (recipe,) = (
        part.partition("```")[0] for part in page.split("```python") if "IndexIVFPQ(" in part
    )
    vectors = (R(0).normal(size=(2000, 8)) @ R(1).normal(size=(8, 96))).astype(np.float32)
    names = {"sh": sh, "faiss": faiss, "vectors": vectors}
    exec(recipe, names)
    index = names["index"]
    theirs = faiss.IndexIVFPQ(faiss.IndexFlatL2(96), 96, index.nlist, index.pq.M, index.pq.nbits)
    theirs.train(vectors)
    errors = [((i.sa_decode(i.sa_encode(vectors)) - vectors) ** 2).sum() for i in (index, theirs)]
    assert errors[0] < errors[1]
    assert (index.search(vectors[:100], 1)[1][:, 0] == np.arange(100)).mean() > 0.95
