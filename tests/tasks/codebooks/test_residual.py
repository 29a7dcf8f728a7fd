import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steinhaus as sh
from steinhaus.io.archive import write_archive
from tests.commands import refusal, run

R = np.random.default_rng
X = R(0).normal(size=(900, 12)).astype(np.float32)

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def beam_oracle(row, centers, beam):
    kept = [()]
    for level in range(len(centers)):
        longer = [(*code, label) for code in kept for label in range(centers.shape[1])]
        errors = ((row - centers[np.arange(level + 1), longer].sum(axis=1)) ** 2).sum(axis=1)
        kept = [longer[at] for at in errors.argsort(kind="stable")[:beam]]
    return kept[0]


def header_of(path):
    with np.load(path) as file:
        return json.loads(file["header"].item())


@settings(max_examples=20)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 3, 17]),
    st.sampled_from([1, 2]),
    st.integers(2, 4),
    st.sampled_from([1, 2, 5, 30]),
    st.sampled_from([1, 7, 19]),
    st.sampled_from(["f4", "f8"]),
)
def test_codes_are_those_of_a_plain_beam_search(seed, k, subspaces, levels, beam, length, dtype):
    rng = R(seed)
    centers = rng.normal(size=(subspaces, levels, k, length)).astype(dtype)
    rows = 2 * rng.normal(size=(20, subspaces, length)).astype(dtype)
    book = sh.Codebook(centers.reshape(-1, k, length), [], levels)
    encoding = sh.encode_vectors(book, rows.reshape(20, -1), beam=beam)
    codes = np.array(
        [[beam_oracle(*pair, beam) for pair in zip(row, centers, strict=True)] for row in rows]
    )
    assert np.array_equal(encoding.codes, codes.reshape(20, -1))
    sums = centers[np.arange(subspaces)[:, None], np.arange(levels), codes].sum(axis=2)
    assert np.allclose(sh.decode_vectors(book, encoding.codes), sums.reshape(20, -1), atol=1e-5)
    assert encoding.mean_squared_error == pytest.approx(((rows - sums) ** 2).sum() / 20, 1e-4)


def test_levels_beat_a_loop_over_kmeans_on_new_vectors():
    rows = (R(0).normal(size=(3000, 96)) * 0.97 ** np.arange(96)).astype(np.float32)
    seen, new = rows[:2000], rows[2000:]
    trained = sh.train_codebook(seen, 64, levels=3)
    book = trained.codebook
    assert trained.mean_squared_error == sh.encode_vectors(book, seen).mean_squared_error
    greedy, usual, wide = (sh.encode_vectors(book, new, beam=b) for b in (1, None, 32))
    for _ in range(3):
        model = sh.KMeans(64, effort="quick", random_state=0).fit(seen)
        seen, new = (part - model.cluster_centers_[model.predict(part)] for part in (seen, new))
    assert wide.mean_squared_error < usual.mean_squared_error < greedy.mean_squared_error
    assert usual.mean_squared_error < 0.99 * (new**2).sum() / 1000


def test_hard_inputs():
    def error(rows, k):
        return sh.train_codebook(rows.astype(np.float32), k, levels=2).mean_squared_error

    assert error(np.zeros((9, 2)), 2) == 0
    assert error(np.repeat(R(0).random((5, 80)), 40, 0), 8) < 1e-9
    assert error(R(0).random((8, 100)), 8) < 1e-9
    grid = R(0).integers(2, size=(600, 2)) * [100, 10] + R(1).normal(size=(600, 2))
    for offset, scale in (1e5, 1), (0, 1e19), (0, 1e-25), (0, 1e36):
        assert error(grid * scale + offset, 2) / scale**2 == pytest.approx(2, 0.1)
    # More vectors than the levels are trained on.
    assert error(np.tile(grid, (120, 1)), 2) == pytest.approx(2, 0.1)


@pytest.mark.parametrize("options", [{}, {"balanced": True}])
def test_the_thread_count_changes_no_bit(monkeypatch, options):
    rows, results = R(1).random((3000, 70), np.float32), set()
    for count in 1, 3:
        target = "steinhaus.tasks.codebooks.parts.default_thread_count"
        monkeypatch.setattr(target, lambda count=count: count)
        book = sh.train_codebook(rows, 8, levels=2, **options).codebook
        results.add(book.centers.tobytes() + sh.encode_vectors(book, rows).codes.tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(("subspaces", "levels"), [(1, 1), (2, 2)])
def test_balanced_codes_are_used_evenly(subspaces, levels):
    rows = R(0).lognormal(size=(4000, 4)).astype(np.float32)
    seen, new = rows[:2000], rows[2000:]
    options = {"subspaces": subspaces, "levels": levels}
    trained = sh.train_codebook(seen, 10, balanced=True, out="book.npz", **options)
    plain = sh.train_codebook(seen, 10, **options).codebook

    def spread(book, vectors):
        codes = sh.encode_vectors(book, vectors).codes
        return max(abs(np.bincount(column, minlength=10) - 200).max() for column in codes.T)

    assert spread("book.npz", seen) <= 3
    assert spread("book.npz", new) < 70 < 150 < spread(plain, new)
    assert sh.encode_vectors("book.npz", seen).mean_squared_error == pytest.approx(
        trained.mean_squared_error
    )
    book, first = trained.codebook, new[:, None, : 4 // subspaces].astype(float)
    expected = (((first - book.centers[0]) ** 2).sum(axis=2) + book.penalties[0]).argmin(axis=1)
    assert np.array_equal(sh.encode_vectors(book, new).codes[:, 0], expected)


@pytest.mark.parametrize("options", [{}, {"subspaces": 3}, {"levels": 2}, {"balanced": True}])
def test_changed_centres_are_noticed(options):
    book = sh.train_codebook(X, 8, **options).codebook
    pickled = pickle.dumps(book)
    before = sh.encode_vectors(book, X).codes
    assert pickle.dumps(book) == pickled
    book.centers[:] = book.centers[:, ::-1].copy()
    if book.balanced:
        book.penalties[:] = book.penalties[:, ::-1].copy()
    assert np.array_equal(sh.encode_vectors(book, X).codes, 7 - before)
    assert np.array_equal(sh.encode_vectors(book, X[:1]).codes, 7 - before[:1])


def test_only_a_plain_codebook_has_the_version_that_earlier_releases_read():
    for name, options in {
        "a": {"subspaces": 2},
        "b": {"levels": 2},
        "c": {"balanced": True},
    }.items():
        book = sh.train_codebook(X, 4, out=f"{name}.npz", **options).codebook
        loaded = sh.load_codebook(f"{name}.npz")
        assert repr(loaded) == repr(book)
        assert np.array_equal(sh.encode_vectors(loaded, X).codes, sh.encode_vectors(book, X).codes)
    assert header_of("a.npz") == {"format": "steinhaus codebook", "version": 1, "columns": []}
    assert header_of("b.npz")["version"] == header_of("c.npz")["version"] == 2


def test_the_commands():
    np.save("v.npy", X)
    status, out, _ = run("codebook", "train", "v.npy", "-k", 16, "--levels", 3, "--subspaces", 2)
    assert (status, "6 bytes each: 2 subspaces of 3 levels of 16 centres" in out) == (0, True)
    book = sh.load_codebook("v-codebook.npz")
    expected = sh.decode_vectors(book, sh.encode_vectors(book, X, beam=9).codes)
    for form, n_bytes in ("--packed", 3), ("--unique", 7):
        out = run("codebook", "encode", "v-codebook.npz", "v.npy", "--beam", 9, form, "--json")[1]
        assert json.loads(out)["bytes_per_vector"] == n_bytes
        assert run("codebook", "decode", "v-codebook.npz", "v-codes.npy")[0] == 0
        assert np.array_equal(np.load("v-decoded.npy"), expected)


def test_bad_input_is_refused():
    np.save("v.npy", X)
    np.save("nan.npy", np.where(X[7, 9] == X, np.nan, X))
    sh.train_codebook(X, 4, levels=2, out="book.npz")
    book = sh.train_codebook(X, 4, balanced=True, out="even.npz").codebook
    header, arrays = header_of("even.npz"), {"centers": book.centers, "penalties": book.penalties}
    write_archive(Path("levels.npz"), header | {"levels": 2}, arrays)
    write_archive(Path("later.npz"), header | {"version": 3}, arrays)
    write_archive(Path("short.npz"), header, arrays | {"penalties": np.zeros((1, 3))})
    for arguments, words in [
        ("train v.npy --levels 0", "--levels must be an integer from 1 to 256"),
        ("train nan.npy --levels 2", "value 10 of vector 8 is nan"),
        ("train nan.npy --balanced", "value 10 of vector 8 is nan"),
        ("train v.npy --balanced --effort best", "does not go with --effort best"),
        ("encode book.npz nan.npy", "value 10 of vector 8 is nan"),
        ("encode book.npz v.npy --beam 0", "--beam must be"),
        ("encode book.npz v.npy --unique --packed", "cannot be packed"),
        ("encode even.npz v.npy --beam 2", "undo the codebook's balance"),
        ("encode levels.npz v.npy", "do not divide into 2 levels"),
        ("encode later.npz v.npy", "later steinhaus"),
        ("encode short.npz v.npy", "penalties"),
    ]:
        assert words in refusal("codebook", *arguments.split())
