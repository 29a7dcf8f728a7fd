import contextlib
import errno
import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steinhaus as sh
from steinhaus.core.blocks import files
from steinhaus.core.blocks.tree_sum import TreeSum
from steinhaus.io import pages, parquet_rows
from steinhaus.io.vectors import detached, map_vectors, write_vectors
from tests.core.blocks.fits import (
    BY_DEFAULT,
    FROM_CENTERS,
    assert_same_fit,
    blobs,
    centers_of,
    many_blobs,
)
from tests.problems import problems

ALGORITHMS = "auto", "lloyd", "hamerly", "yinyang", "elkan", "filtering"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems(), st.sampled_from(ALGORITHMS), st.sampled_from([0, 2000, 30_000, "auto"]))
def test_blocks_give_the_bits_of_a_fit_in_memory(tmp_path_factory, problem, algorithm, memory):
    np.save(path := tmp_path_factory.mktemp("rows") / "rows.npy", problem.X)
    options = {"init": problem.start, "algorithm": algorithm, "memory": memory, "tol": 0}
    expected = sh.KMeans(len(problem.start), **options).fit(problem.X, None, problem.weights)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_ROWS", 90)
        model = sh.KMeans(len(problem.start), **options).fit(path, None, problem.weights)
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.history_.moved, expected.history_.moved)
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-12, abs=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@given(problems(), st.sampled_from(["k-means++", "random"]))
def test_default_fits_of_awkward_files_are_exact_and_use_every_cluster(
    tmp_path_factory, problem, init
):
    np.save(path := tmp_path_factory.mktemp("rows") / "rows.npy", problem.X)
    k, weights = len(problem.start), problem.weights
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_ROWS", 90)
        model = sh.KMeans(k, init=init, n_init=1, random_state=0).fit(path, None, weights)
    assert_array_equal(model.labels_, model.predict(problem.X))
    counted = slice(None) if weights is None else weights > 0
    n_distinct = len(np.unique(problem.X[counted] + 0.0, axis=0))
    assert len(np.unique(model.labels_[counted])) == min(k, n_distinct)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", FROM_CENTERS)
def test_each_method_from_the_same_centers(saved, method, weighted):
    X = blobs()
    X[[900, 901]] = 0
    weights = np.random.default_rng(0).random(len(X)) * (np.arange(len(X)) >= 700)
    fits = [
        FROM_CENTERS[method](X[:7]).fit(rows, sample_weight=weights if weighted else None)
        for rows in (saved(X), X)
    ]
    assert_same_fit(*fits)


def test_screened_groups_keep_their_bounds_from_block_to_block(saved):
    X = blobs(12_000, 96).astype(np.float32)
    fits = [sh.KMeans(100, init=X[:100]).fit(rows) for rows in (saved(X), X)]
    assert_same_fit(*fits)
    assert fits[0].algorithm_ == fits[1].algorithm_


def test_the_default_comes_within_two_percent_and_the_search_helps(saved, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_ROWS", 20_000)
    path = saved(X := many_blobs())
    quick = sh.KMeans(100, effort="quick", random_state=0).fit(path)
    model = sh.KMeans(100, random_state=0).fit(path)
    assert model.inertia_ < 1.02 * sh.KMeans(100, random_state=0).fit(X).inertia_
    assert model.inertia_ < 0.99 * quick.inertia_
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


@pytest.mark.parametrize("estimator", BY_DEFAULT)
def test_each_method_by_default_repeats_and_is_as_good_as_in_memory(saved, estimator):
    path = saved(X := blobs())
    model = estimator(7, random_state=0, n_threads=1).fit(path)
    again = estimator(7, random_state=0, n_threads=3, memory=0).fit(path)
    assert_array_equal(centers_of(model), centers_of(again))
    assert_array_equal(model.labels_, model.predict(X))
    assert model.score(X) == pytest.approx(estimator(7, random_state=0).fit(X).score(X), rel=0.02)


@pytest.mark.parametrize("estimator", BY_DEFAULT)
def test_a_fitted_model_takes_a_path(saved, estimator):
    path, weights = saved(X := blobs()), np.arange(3000) // 1000
    model = estimator(4, random_state=0).fit(X)
    for name in "predict", "transform", "predict_proba", "score_samples":
        if hasattr(model, name):
            assert_allclose(getattr(model, name)(path), getattr(model, name)(X), rtol=1e-12)
    expected = model.score(X, sample_weight=weights)
    assert model.score(path, sample_weight=weights) == pytest.approx(expected, rel=1e-12)


def test_a_rare_far_group_gets_a_center(saved):
    X = np.random.default_rng(0).normal(size=(20_020, 2))
    X[-20:] += 1000
    for estimator in sh.KMeans, sh.MiniBatchKMeans:
        assert np.bincount(estimator(2, random_state=0).fit(saved(X)).labels_)[1] == 20


def test_minibatches_follow_the_weights_and_refill_an_unused_center(saved):
    X, weights = (
        np.repeat([[0.0], [1], [10], [50]], 1000, 0),
        np.repeat([1e-3, 3e-3, 1e-3, 0], 1000),
    )
    model = sh.MiniBatchKMeans(2, init=[[0], [9]], random_state=0).fit(saved(X), None, weights)
    assert_allclose(model.cluster_centers_, [[0.75], [10]], atol=0.01)
    model = sh.MiniBatchKMeans(3, init=[[0], [9], [99]]).fit(saved(X), None, weights)
    assert len(np.unique(model.labels_[:3000])) == 3


def as_fvecs(folder, X):
    write_vectors(folder / "x.FVECS", [X], X.shape, X.dtype)
    return folder / "x.FVECS"


def as_columns(folder, X):
    frame = pd.DataFrame(X, np.arange(len(X)) * 3).add_prefix("x")
    frame.to_parquet(folder / "x.parquet", row_group_size=1100)
    return str(folder / "x.parquet")


def as_folder(folder, X):
    for number, part in enumerate(np.split(X, [0, 10, 2000])):
        frame = pd.DataFrame(part).add_prefix("x")
        frame.iloc[:, :: -1 if number % 2 else 1].to_parquet(folder / f"part.{number + 8}.parquet")
    (folder / "_SUCCESS").touch()
    return folder


def as_fixed_lists(folder, X):
    vectors = pa.FixedSizeListArray.from_arrays(X.ravel(), X.shape[1])
    pq.write_table(pa.table({"id": np.arange(len(X)), "vector": vectors}), folder / "x.pq")
    return folder / "x.pq"


def as_lists(folder, X):
    pd.DataFrame({"text": "words", "vector": list(X)}).to_parquet(folder / "x.parquet")
    return folder / "x.parquet"


def as_npy(convert):
    return lambda folder, X: np.save(folder / "x.npy", convert(X)) or folder / "x.npy"


def as_memmap(folder, X):
    np.save(folder / "x.npy", np.r_[X[:5], X])
    return np.load(folder / "x.npy", mmap_mode="r")[5:]


@pytest.mark.parametrize("memory", ["10KB", "auto"])
@pytest.mark.parametrize(
    "write",
    [
        as_fvecs,
        as_columns,
        as_folder,
        as_fixed_lists,
        as_lists,
        as_memmap,
        as_npy(np.asfortranarray),
        as_npy(lambda X: X.astype(">f4")),
        as_npy(lambda X: X.astype(np.float16)),
    ],
)
def test_each_format_gives_the_arrays_result(tmp_path, write, memory):
    X = blobs().astype(np.float16).astype(np.float32)
    rows = write(tmp_path, X)
    model = sh.KMeans(7, init=X[:7], memory=memory).fit(rows)
    assert_same_fit(model, sh.KMeans(7, init=X[:7]).fit(X))
    assert_array_equal(model.predict(rows), model.labels_)
    assert hasattr(model, "feature_names_in_") == (write in (as_columns, as_folder))


@pytest.mark.parametrize("n_columns", [1, 3, 70])
def test_strided_rows_are_read_in_place(tmp_path, n_columns):
    X = blobs(n_columns=n_columns).astype(np.float32)
    fits = [sh.KMeans(40, init=X[:40]).fit(rows) for rows in (as_fvecs(tmp_path, X), X)]
    assert_same_fit(*fits)


def test_integers_are_clustered_as_in_memory(saved):
    X = (blobs() * 9).astype(np.int16)
    assert_same_fit(*(sh.KMeans(7, init=X[:7]).fit(rows) for rows in (saved(X), X)))


def test_changes_to_a_copy_on_write_memmap_survive(saved):
    X = np.load(saved(blobs()), mmap_mode="c")
    X[:] += 100
    expected = np.array(X)
    assert sh.KMeans(3, memory=1000).fit(X).cluster_centers_.min() > 50
    assert_array_equal(X, expected)


def test_a_large_memmap_still_runs_with_methods_that_need_memory(saved):
    X = np.load(saved(blobs()), mmap_mode="r")
    for options in {"algorithm": "hartigan-wong"}, {"init": "first"}:
        model = sh.KMeans(7, memory=1000, random_state=0, **options)
        assert model.fit(X).inertia_ == model.fit(np.array(X)).inertia_


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sh.KMedoids(3), "KMedoids needs its rows in memory.*a file. Use KMeans, "),
        (sh.BisectingKMeans(3), "BisectingKMeans needs its rows in memory"),
        (sh.KMeans(3, algorithm="macqueen"), "algorithm='macqueen' needs.*Use 'auto'"),
        (sh.KMeans(3, init="farthest"), r"init='farthest' needs.*'k-means\|\|'"),
        (sh.KMeans(3, init=sh.kmeans_plusplus), "A function as init needs"),
        (sh.GaussianMixture(3, init_params="random"), "init_params='random' needs"),
    ],
)
def test_a_method_that_cannot_stream_names_one_that_can(saved, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(saved(blobs()))


def test_bad_values_are_found_in_any_block(saved, tmp_path):
    model, X, weights = sh.KMeans(3).fit(blobs()), blobs(), np.ones(3000)
    weights[2500] = -1
    with pytest.raises(ValueError, match=r"-1.0 in row 2500"):
        sh.KMeans(3).fit(saved(X), sample_weight=weights)
    with pytest.raises(ValueError, match="zero for all rows"):
        sh.KMeans(3).fit(saved(X), sample_weight=0)
    X[2345, 4] = np.nan
    for use in sh.KMeans(3).fit, model.predict, model.score:
        with pytest.raises(ValueError, match="NaN in row 2345, column 4"):
            use(saved(X))
    with pytest.raises(ValueError, match="NaN in row 2345, column 'x4'"):
        sh.KMeans(3).fit(as_columns(tmp_path, X))
    with pytest.raises(ValueError, match="has 5 features"):
        model.predict(saved(X[:, :5]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.arange(9.0), r"shape \(9,\)"),
        (np.empty((0, 3)), r"shape \(0, 3\)"),
        (np.array([["a"], ["b"]]), "not real numbers"),
        (np.array([[None], [1]]), "not valid .npy"),
        (pd.DataFrame({"x": [1, 2], "city": ["a", "b"]}), "column 'city' holds"),
        (pd.DataFrame({"v": [[1, 2], [3]]}), "row 1 has 1 values"),
        (pd.DataFrame({"v": [[1], [3]], "w": [[1], [2]]}), "both 'v' and 'w'"),
        (pd.DataFrame({"x": []}), "no rows"),
        (b"x,y\n1,2\n", "use cluster_table"),
        (None, "No such file"),
    ],
)
def test_a_file_of_something_else_is_refused(tmp_path, content, message):
    path = tmp_path / "file.npy"
    if isinstance(content, np.ndarray):
        np.save(path, content)
    elif isinstance(content, pd.DataFrame):
        content.to_parquet(path)
    elif content:
        path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        sh.KMeans(1).fit(path)


@pytest.mark.parametrize("write", [as_npy(np.asarray), as_fvecs, as_columns])
def test_a_cut_off_file_is_refused(tmp_path, write):
    path = write(tmp_path, blobs().astype(np.float32))
    os.truncate(path, 50_001)
    with pytest.raises(sh.InputError, match="not valid"):
        sh.KMeans(3).fit(path)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(4000)
        file.write(bytes(800))
    os.utime(path, ns=(0, 10**9))


def replace(path):
    np.save(other := path.with_name("other.npy"), blobs() + 1)
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.replace(path)


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be changed so")
@pytest.mark.parametrize("memory", [1000, "auto"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: os.truncate(path, 5000), "cut off"),
        (overwrite, "changed"),
        (replace, "changed"),
    ],
)
def test_a_file_that_is_changed_in_mid_fit_leaves_no_model(saved, change, message, memory):
    path = saved(blobs())
    model = sh.KMeans(20, init="random", memory=memory, callback=lambda _: change(path))
    with pytest.raises(sh.InputError, match=f"{message} while in use"):
        model.fit(path)
    assert not hasattr(model, "cluster_centers_")


EMPTIED = """
import os, sys, numpy as np, steinhaus as sh
from steinhaus.io.pages import Pages
from steinhaus.tables.read.reader import read_table
path, check = sys.argv[1], Pages.check
X = np.random.default_rng(0).random((9000, 3))
model = sh.KMeans(2, init=X[:2], max_iter=2, memory=1000)
def check_then_empty(pages):
    global left
    check(pages)
    if pages.is_copied and (left := left - 1) == 0:
        os.truncate(path, 0)
for use in model.fit, read_table, lambda path: model.fit(np.load(path, mmap_mode="r")):
    for turn in range(1, 30):
        np.save(path, X)
        Pages.check, left = check_then_empty, turn
        try:
            use(path)
        except sh.InputError as error:
            print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_that_is_emptied_right_after_a_check_does_not_kill_the_process(tmp_path):
    command = sys.executable, "-W", "ignore", "-c", EMPTIED, tmp_path / "x.npy"
    errors = subprocess.check_output(command, text=True).splitlines()
    assert len(errors) > 30
    assert not [error for error in errors if "while in use" not in error]


def test_a_memmap_keeps_its_rows_when_its_name_has_gone_to_another_file(saved):
    X = np.load(path := saved(blobs()), mmap_mode="r")
    with contextlib.suppress(PermissionError):  # Windows
        replace(path)
    fits = [sh.KMeans(7, init=X[:7], memory=1000).fit(rows) for rows in (X, blobs())]
    assert_same_fit(*fits)


@given(st.sampled_from("CF"), st.slices(300), st.slices(9), st.sampled_from([16, 500, 2**20]))
def test_any_view_of_a_file_is_read_as_it_is_mapped(tmp_path_factory, order, rows, columns, piece):
    X = np.arange(2700.0).reshape((300, 9), order=order)
    np.save(path := tmp_path_factory.mktemp("rows") / "rows.npy", X)
    expected = X[rows, columns]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pages, "_PIECE_BYTES", piece)
        patch.setattr(pages, "_CALL_BYTES", piece)
        view = map_vectors(path)[rows, columns]
        assert_array_equal(pages.Pages(view).read(view), expected)
        if view.size:
            some = np.arange(len(view))[::-20]
            assert_array_equal(pages.Pages(view).take(view, some), expected[some])


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be changed so")
@pytest.mark.parametrize("rows", [None, np.array([0, 7, 2999]), np.arange(0, 3000, 2)])
def test_detached_rows_outlast_their_file(saved, monkeypatch, rows):
    monkeypatch.setattr("steinhaus.io.vectors._BLOCK_VALUES", 5000)
    copy = detached(map_vectors(path := saved(X := blobs())), rows)
    np.save(path, X + 1)
    assert_array_equal(copy, X if rows is None else X[rows])


FULL = Path("/dev/full")


@pytest.mark.skipif(not FULL.exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("write", [as_npy(np.asarray), as_columns])
def test_a_full_disk_is_named(tmp_path, monkeypatch, write):
    path = write(tmp_path, blobs())
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda buffering, dir: FULL.open("w+b", buffering)
    )
    with pytest.raises(sh.InputError, match=f"{os.strerror(errno.ENOSPC)}.*TMPDIR"):
        sh.KMeans(3, memory=100).fit(path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_scratch_files_have_no_name_and_end_with_the_fit(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def count_open():
        links = [os.path.realpath(entry) for entry in os.scandir("/proc/self/fd")]
        return sum(link.startswith(str(scratch)) for link in links)

    def interrupt(_):
        assert count_open() >= 2
        assert not list(scratch.iterdir())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sh.KMeans(3, memory=100, callback=interrupt).fit(as_columns(tmp_path, blobs()))
    gc.collect()
    assert count_open() == 0


PEAK = """
import re, sys, numpy as np, steinhaus as sh
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
start = np.load(sys.argv[1], mmap_mode="r")[:8].copy()
model = sh.KMeans(8, init=start, max_iter=2, memory="64MB").fit(np.tile(start, (9000, 1)))
before = peak()
model.fit(sys.argv[1])
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_is_not_held_in_memory(tmp_path):
    part = blobs(2**14, 64).astype(np.float32)
    write_vectors(tmp_path / "x.npy", [part] * 100, (100 * 2**14, 64), part.dtype)
    command = sys.executable, "-W", "ignore", "-c", PEAK, tmp_path / "x.npy"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert float(subprocess.check_output(command, env=env)) < 150  # of 400 MB


def test_a_model_is_saved_without_labels_that_are_not_in_memory(saved, tmp_path):
    model = sh.KMeans(3, memory=100).fit(saved(X := blobs()))
    assert isinstance(model.labels_, np.memmap)
    sh.save(model, tmp_path / "model.npz")
    loaded = sh.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert not hasattr(loaded, "labels_")


@given(st.permutations(range(13)), st.integers(0, 13))
def test_a_tree_sum_does_not_depend_on_who_has_which_block(order, cut):
    values = np.random.default_rng(0).lognormal(0, 9, (13, 50))
    sums = TreeSum(), TreeSum(), TreeSum()
    for position, index in enumerate(order):
        sums[0].add(position, [values[position]])
        sums[1 + (position < cut)].add(index, [values[index]])
    assert_array_equal(sums[1].merged(sums[2]).total(), sums[0].total())
    assert_allclose(sums[0].total()[0], values.sum(axis=0))


@pytest.mark.parametrize("form", ["parquet", "fortran"])
def test_wide_files_that_lie_by_columns_are_read_in_bands(tmp_path, saved, monkeypatch, form):
    monkeypatch.setattr(parquet_rows, "_SMALL_GROUP_BYTES", 0)
    monkeypatch.setattr(parquet_rows, "_BATCH_VALUES", 9000)
    X, path = blobs(1500, 70), tmp_path / "wide.parquet"
    if form == "parquet":
        pq.write_table(pa.table({f"x.{at}": column for at, column in enumerate(X.T)}), path, 800)
    else:
        path = saved(np.asfortranarray(X))
    model = sh.KMeans(5, init=X[:5], memory=1000).fit(path)
    assert_same_fit(model, sh.KMeans(5, init=X[:5]).fit(X))
    assert_array_equal(model.predict(path), model.labels_)


def test_partial_fit_on_a_file_points_to_fit(saved):
    with pytest.raises(ValueError, match=r"This method of MiniBatchKMeans .* Use fit, or load"):
        sh.MiniBatchKMeans(3).partial_fit(saved(blobs()))


def test_one_huge_group_among_tiny_ones_comes_within_two_percent(saved, monkeypatch):
    monkeypatch.setattr("steinhaus.core.blocks.files.BLOCK_ROWS", 2**20)
    rng, shares = np.random.default_rng(0), np.arange(1, 61) ** -2.5
    groups = rng.choice(60, 100_000, p=shares / shares.sum())
    X = (20 * rng.normal(size=(60, 6))[groups] + rng.normal(size=(100_000, 6))).astype(np.float32)
    on_file, in_memory = (
        sum(sh.SphericalKMeans(60, random_state=seed).fit(rows).inertia_ for seed in range(3))
        for rows in (saved(X), X)
    )
    assert on_file < 1.02 * in_memory
