import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steinhaus as sh
from tests.commands import refusal, run
from tests.memory import peak_bytes

R = np.random.default_rng
X = R(0).normal(size=(600, 12)).astype(np.float32)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def write_vecs(path, rows):
    length = np.int32(rows.shape[1]).tobytes()
    Path(path).write_bytes(b"".join(length + row.tobytes() for row in rows))


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 7, 256, 257]),
    st.sampled_from([1, 3, 12]),
    st.sampled_from(["f2", ">f4", "f8", "u1"]),
)
def test_codes_are_the_nearest_centres_and_the_error_is_true(seed, k, subspaces, dtype):
    rows = (R(seed).random((400, 12)) * 50).astype(dtype)
    trained = sh.train_codebook(rows, k, subspaces=subspaces, seed=seed)
    book, exact = trained.codebook, rows.astype(float)
    encoding = sh.encode_vectors(book, rows)
    distances = ((exact.reshape(400, subspaces, 1, -1) - book.centers) ** 2).sum(axis=-1)
    assert np.array_equal(encoding.codes, distances.argmin(axis=-1))
    assert encoding.codes.dtype == (np.uint8 if k <= 256 else np.uint16)
    error = ((exact - sh.decode_vectors(book, encoding.codes)) ** 2).sum()
    for result in trained, encoding:
        assert result.mean_squared_error == pytest.approx(error / 400)
        assert result.relative_error == pytest.approx((error / (exact**2).sum()) ** 0.5)


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.sampled_from([3, 16, 100, 256, 512]),
    st.sampled_from([1, 3, 8, 12, 16, 40]),
    st.sampled_from([1, 1e-30, 1e-20, 1e30]),
    st.sampled_from([0, 1e-7, 1]),
)
def test_one_vector_gets_the_code_that_it_gets_among_others(seed, k, length, scale, noise):
    rng = R(seed)
    values = rng.integers(3, size=(3, k + 4, length)) + noise * rng.normal(size=(3, k + 4, length))
    values = (values * scale).astype(np.float32)
    book, rows = sh.Codebook(values[:, :k].copy(), []), np.hstack(values[:, k:])
    distances = ((values[:, k:, None].astype(float) - book.centers[:, None]) ** 2).sum(axis=-1)
    for copies in 1, 400:  # few and many vectors take different ways
        codes = sh.encode_vectors(book, np.tile(rows, (copies, 1))).codes[-len(rows) :]
        assert np.array_equal(codes, distances.argmin(axis=-1).T)
    for row, own in zip(rows, distances.swapaxes(0, 1), strict=True):
        encoding = sh.encode_vectors(book, row[None])
        assert np.array_equal(encoding.codes[0], own.argmin(axis=-1))
        assert encoding.mean_squared_error == pytest.approx(own.min(axis=-1).sum(), 1e-9, 0)
    rows[0, -1] = np.nan if seed % 2 else np.inf
    with pytest.raises(sh.InputError, match=f"value {3 * length} of vector 1"):
        sh.encode_vectors(book, rows[:1])


def test_a_few_passes_beat_25_of_lloyd_and_more_effort_beats_them():
    rows = R(0).normal(size=(8000, 6)).astype(np.float32)
    plain = sh.KMeans(64, init=rows[:64], max_iter=25, tol=0)
    with pytest.warns(Warning, match="max_iter"):
        plain.fit(rows)
    quick, normal = (sh.train_codebook(rows, 64, effort=effort) for effort in ("quick", "normal"))
    assert normal.mean_squared_error < quick.mean_squared_error < plain.inertia_ / len(rows)


def test_hard_inputs():
    def error(rows, k):
        return sh.train_codebook(rows.astype(np.float32), k).mean_squared_error

    assert error(np.r_[R(0).normal(size=(50_000, 2)), np.full((20, 2), 1000)], 2) < 2.1
    assert error(np.repeat(R(0).random((5, 2)), 40, 0), 8) == 0
    assert error(np.r_[np.zeros((49_993, 2)), R(0).random((7, 2)) + 1], 8) == 0
    assert sh.train_codebook(np.zeros((9, 2)), 2).relative_error is None
    blobs = R(0).normal(size=(600, 2)) + 10 * (np.arange(600) % 3)[:, None]
    for offset, scale in (1e5, 1), (0, 1e19), (0, 1e-25), (0, 1.4e37):
        assert error(blobs * scale + offset, 3) / scale**2 * 600 == pytest.approx(1130.83, 1e-3)


@pytest.mark.parametrize("subspaces", [1, 4])
def test_the_thread_count_changes_no_bit(monkeypatch, subspaces):
    rows, results = R(1).random((30_000, 8), np.float32), []
    for count in 1, 2, 7:
        target = "steinhaus.tasks.codebooks.parts.default_thread_count"
        monkeypatch.setattr(target, lambda count=count: count)
        results.append(sh.train_codebook(rows, 30, subspaces=subspaces).codebook.centers.tobytes())
    assert len(set(results)) == 1


def test_files_of_every_kind_through_the_three_commands():
    rows = R(0).integers(256, size=(300, 6)).astype(np.float32)
    rows[:, 2] = 7
    np.save("v.npy", np.asfortranarray(rows))
    write_vecs("v.fvecs", rows)
    write_vecs("v.bvecs", rows.astype(np.uint8))
    np.savetxt("v.tsv.gz", rows, delimiter="\t")
    table = pd.DataFrame(rows, columns=list("abcdef")).assign(name="x", id=range(300))
    table.to_csv("v.csv", index=False)
    expected = sh.train_codebook(rows, 16, subspaces=2)
    codes = sh.encode_vectors(expected.codebook, rows).codes
    for name in "v.npy", "v.fvecs", "v.bvecs", "v.tsv.gz", "v.csv":
        status, out, err = run(
            "codebook", "train", name, "-k", 16, "--subspaces", 2, "--json", "--force"
        )
        assert (status, json.loads(out)["mean_squared_error"]) == (0, expected.mean_squared_error)
        assert "2 bytes each" in run("codebook", "encode", "v-codebook.npz", name, "--force")[1]
        assert np.array_equal(np.load("v-codes.npy"), codes)
    assert "name (text), id (identifier)" in err
    assert np.array_equal(sh.encode_vectors("v-codebook.npz", table.iloc[:, ::-1]).codes, codes)
    assert run("codebook", "decode", "v-codebook.npz", "v-codes.npy")[0] == 0
    assert np.array_equal(np.load("v-decoded.npy"), sh.decode_vectors(expected.codebook, codes))
    sh.decode_vectors("v-codebook.npz", "v-codes.npy", out="back.fvecs")
    write_vecs("expected.fvecs", np.load("v-decoded.npy"))
    assert Path("back.fvecs").read_bytes() == Path("expected.fvecs").read_bytes()


def test_a_file_is_encoded_and_decoded_in_blocks(monkeypatch):
    rows = R(0).random((200_000, 16), np.float32)
    np.save("v.npy", rows)
    trained = sh.train_codebook("v.npy", 4, subspaces=2, sample=500)
    whole = sh.encode_vectors(trained.codebook, rows)
    assert trained.n_vectors == 500
    monkeypatch.setattr("steinhaus.io.vectors._BLOCK_VALUES", 2**15)

    def round_trip():
        encoded = sh.encode_vectors(trained.codebook, "v.npy", out="codes.npy")
        return encoded, sh.decode_vectors(trained.codebook, "codes.npy", out="back.npy")

    assert peak_bytes(round_trip) < rows.nbytes / 2
    in_blocks, decoded = round_trip()
    assert in_blocks.mean_squared_error == pytest.approx(whole.mean_squared_error)
    assert np.array_equal(decoded, sh.decode_vectors(trained.codebook, whole.codes))


def test_bad_input_is_refused():
    sh.train_codebook(X, 4, subspaces=2, out="book.npz")
    arrays = {
        "v": X,
        "nan": np.where(X[7, 9] == X, np.nan, X),
        "flat": X[0],
        "narrow": X[:, :5],
        "high": np.array([[0, 4]]),
        "pickle": np.array([{}]),
    }
    for name, array in arrays.items():
        np.save(name, array)
    write_vecs("v.fvecs", X)
    raw = Path("v.fvecs").read_bytes()
    Path("cut.fvecs").write_bytes(raw[:-3])
    Path("mixed.fvecs").write_bytes(raw[:52] + b"\x0b" + raw[53:])
    Path("cut.npy").write_bytes(Path("v.npy").read_bytes()[:-3])
    Path("cut.npz").write_bytes(Path("book.npz").read_bytes()[:-30])
    Path("missing.csv").write_text("a,b\n1.5,2\n2.5,\n3.5,1\n")
    before = sorted(Path().iterdir())
    for arguments, words in [
        ("train nan.npy --subspaces 2", "value 10 of vector 8 is nan"),
        ("train flat.npy", "one row for each vector"),
        ("train pickle.npy", "not valid .npy"),
        ("train cut.npy", "not valid .npy"),
        ("train cut.fvecs", "do not divide"),
        ("train mixed.fvecs", "vector 2 differs in length"),
        ("train missing.csv", "row 3 has no number in column 'b'"),
        ("train absent.npy", "check the path"),
        ("train v.npy -k 601", "too few"),
        ("train v.npy -k 1048577", "from 1 to 1,048,576"),
        ("words . -k 16384", "from 1 to 16,383"),
        ("train v.npy --subspaces 5", "try 3 or 4 or 6"),
        ("train v.npy --effort more", "'quick', 'normal', 'best'"),
        ("encode book.npz nan.npy", "vector 8"),
        ("encode book.npz narrow.npy", "5 dimensions"),
        ("encode book.npz v.npy --out v.npy", "replace the input"),
        ("encode v.npy book.npz", "is not a codebook"),
        ("encode cut.npz v.npy", "not valid as a codebook"),
        ("decode book.npz high.npy", "from 0 to 3"),
        ("decode book.npz v.npy", "2 integers"),
        ("decode book.npz high.npy --out a.csv", ".npy or .fvecs"),
    ]:
        assert words in refusal("codebook", *arguments.split())
    assert sorted(Path().iterdir()) == before


def test_a_codebook_past_the_limit_is_refused(monkeypatch):
    sh.train_codebook(X, 4, out="book.npz")
    monkeypatch.setattr("steinhaus.tasks.codebooks.file._MOST_BYTES", 100)
    with pytest.raises(sh.InputError, match="limit of 100"):
        sh.load_codebook("book.npz")


def test_real_sift_files(data_dir):
    folder = data_dir / "vectors"
    book = sh.train_codebook(folder / "sift5k.tsv.gz", subspaces=8).codebook
    encoding = sh.encode_vectors(book, folder / "siftsmall_query.fvecs")
    assert encoding.codes.shape == (100, 8)
    assert encoding.relative_error < 0.6
