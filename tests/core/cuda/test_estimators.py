"""`KMeans` and `SphericalKMeans` on a GPU, as users call them."""

import gc
import pickle
import sys
import types

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.core.cuda.device import open_gpu
from steinhaus.core.cuda.rows import CudaBlock
from tests import oracles
from tests.core.cuda.rows import on_gpu, on_host

R = np.random.default_rng
y = np.arange(150) % 3
B = R(0).normal(size=(150, 2)) + 10 * y[:, None]
WIDE = (R(0).normal(size=(150, 6)) + 8 * np.eye(6)[y]).astype(np.float32)


@pytest.mark.parametrize("kind", [sh.KMeans, sh.SphericalKMeans])
@pytest.mark.parametrize("is_on_gpu", [True, False])
def test_results_are_those_of_the_cpu(kind, is_on_gpu):
    X, weights = WIDE.copy(), R(0).random(150)
    X[7] = 0
    expected = kind(3, init=X[:3]).fit(X, sample_weight=weights)
    move, back = (on_gpu, on_host) if is_on_gpu else (np.array, lambda array: array + 0)
    model = kind(3, init=move(X[:3]), device="auto" if is_on_gpu else "cuda")
    labels = model.fit_predict(move(X), sample_weight=move(weights))
    assert (type(model.labels_), model.labels_.dtype) == (np.ndarray, np.int32)
    for found in model.labels_, back(labels), back(model.predict(move(X))):
        np.testing.assert_array_equal(found, expected.labels_, strict=True)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert (model.n_iter_, model.algorithm_) == (expected.n_iter_, "hamerly")
    assert model.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)
    np.testing.assert_allclose(model.history_.inertia, expected.history_.inertia, 1e-9)
    assert model.score(move(X), sample_weight=weights) == pytest.approx(-model.inertia_, rel=1e-12)
    table = back(model.transform(move(X)))
    np.testing.assert_allclose(table, expected.transform(X), 1e-5, strict=True)


@pytest.mark.parametrize(
    ("X", "groups"),
    [
        ((B + 1e5).astype("f4"), y),
        (B + 1.7e9, y),
        (np.r_[B - 1e5, B + 1e5].astype("f4"), np.r_[y, y + 3]),
        (np.r_[WIDE - 1e5, WIDE + 1e5], np.r_[y, y + 3]),
        ((B * 1e19).astype("f4"), y),
        ((B * 1e-25).astype("f4"), y),
        (B * 1e150, y),
    ],
)
def test_offsets_and_scales(X, groups):
    k = groups.max() + 1
    model = sh.KMeans(k, init=X[np.unique(groups, return_index=True)[1]]).fit(on_gpu(X))
    np.testing.assert_array_equal(model.labels_, groups)
    np.testing.assert_array_equal(on_host(model.predict(on_gpu(X[:5]))), groups[:5])


def test_a_default_fit_is_repeatable_and_numbered_by_weight():
    X = on_gpu(B[:100])
    first, second = (sh.KMeans(3, random_state=0, effort="quick").fit(X) for _ in range(2))
    assert adjusted_rand_score(first.labels_, y[:100]) == 1
    assert np.bincount(first.labels_).tolist() == [34, 33, 33]
    assert first.cluster_centers_.tobytes() == second.cluster_centers_.tobytes()
    assert first.inertia_ == second.inertia_


@pytest.mark.parametrize(
    "X", [B, WIDE[:60], (B + 50 * y[:, None].clip(0, 1))[:, :1]], ids=["few", "wide", "line"]
)
def test_the_search_leaves_a_local_minimum(X):
    groups, start = y[: len(X)], np.stack([X[0], X[0] + 0.1, X[1:3].mean(axis=0)])
    stuck = sh.KMeans(3, init=start).fit(X)
    assert adjusted_rand_score(stuck.labels_, groups) < 0.7
    model = sh.KMeans(3, init=start, effort="normal", random_state=0).fit(on_gpu(X))
    assert adjusted_rand_score(model.labels_, groups) == 1


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_fewer_distinct_rows_than_clusters(init):
    X = on_gpu(np.repeat(R(0).random((3, 2)), 10, axis=0))
    with pytest.warns(ConvergenceWarning, match="Only 3"):
        assert sh.KMeans(5, init=init, n_init=1, random_state=0).fit(X).inertia_ == 0


def test_tied_rows_go_to_the_lowest_new_number():
    X = np.c_[[0.0, 0, 0, 2, 4, 4, 4, 4], np.zeros(8)]
    model = sh.KMeans(2, init="random", n_init=2, effort="quick", random_state=0)
    model.fit(on_gpu(X), sample_weight=X[:, 0] != 2)
    assert model.labels_.tolist() == [1, 1, 1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "centers"),
    [(torch.float16, "f4"), (torch.bfloat16, "f4"), (torch.float64, "f8"), (torch.int16, "f8")],
)
def test_types_of_rows(dtype, centers):
    rows = on_gpu(WIDE[:60], dtype)
    X = on_host(rows)
    model, expected = (sh.KMeans(3, init=X[:3]).fit(each) for each in (rows, X))
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert model.cluster_centers_.dtype == centers
    np.testing.assert_array_equal(on_host(model.predict(on_gpu(WIDE))), expected.predict(WIDE))


def test_float32_rows_meet_float64_centers_unrounded():
    model = sh.KMeans(2, init=[[1 + 2e-9], [-1 - 1e-9]]).fit([[1 + 2e-9], [-1 - 1e-9]])
    assert on_host(model.predict(on_gpu(np.zeros((1, 1), "f4")))).tolist() == [1]


def test_strided_tensors_gradients_and_host_forms():
    model = sh.KMeans(3, init=B[:3]).fit(B).set_params(device="cuda")
    read_only = B.copy()
    read_only.flags.writeable = False
    for X in on_gpu(B.T).T, on_gpu(np.r_[B[:1], B])[1:], on_gpu(B).requires_grad_():
        np.testing.assert_array_equal(on_host(model.predict(X)), y)
    for X in read_only, np.asfortranarray(B), B.tolist(), torch.from_numpy(B).bfloat16():
        np.testing.assert_array_equal(model.predict(X), y)
    table = pd.DataFrame(B, columns=["a", "b"])
    assert model.fit(table).feature_names_in_.tolist() == ["a", "b"]
    assert not hasattr(model.fit(on_gpu(B)), "feature_names_in_")


def test_rows_stay_on_the_gpu(mock_gpu):
    X = on_gpu(np.tile(WIDE[:, :4], (30, 1)))
    sh.KMeans(3, init=WIDE[:3, :4]).fit(X).predict(X)
    assert mock_gpu.bytes_to_host - 4 * len(X) < X.nbytes / 10


def test_cupy_arrays_come_back_as_such(mock_gpu, monkeypatch):
    class Array(types.SimpleNamespace):
        def get(self):
            return on_host(self.tensor)

    cupy = types.SimpleNamespace(
        ndarray=Array, ascontiguousarray=lambda X: X, from_dlpack=lambda found: Array(tensor=found)
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(torch, "from_dlpack", lambda X: X.tensor)
    X, model = Array(tensor=on_gpu(B)), sh.KMeans(3, init=Array(tensor=on_gpu(B[:3])))
    for labels in model.fit_predict(X), model.predict(X):
        np.testing.assert_array_equal(labels.get(), y)
    assert model.transform(X).get().shape == (150, 3)


def test_the_cpu_takes_a_tensor_when_asked_to(monkeypatch):
    monkeypatch.setattr("steinhaus.kmeans.base.cuda_rows.open_dataset", None)
    model = sh.KMeans(3, init=B[:3], device="cpu").fit(on_gpu(B, torch.bfloat16))
    np.testing.assert_array_equal(model.predict(on_gpu(B)), y.astype("i4"), strict=True)


def test_a_saved_model_needs_no_gpu(tmp_path, monkeypatch):
    model = sh.KMeans(3, init=on_gpu(B[:3]), device="cuda").fit(on_gpu(B))
    sh.save(model, tmp_path / "model.npz")
    pickled = pickle.dumps(model.set_params(init="random"))
    assert b"torch" not in pickled
    monkeypatch.setitem(sys.modules, "triton", None)
    for loaded in sh.load(tmp_path / "model.npz"), pickle.loads(pickled).set_params(device="cpu"):
        np.testing.assert_array_equal(loaded.predict(B), y)
        np.testing.assert_array_equal(loaded.labels_, y)


def test_a_killed_fit_goes_on_from_its_checkpoint(tmp_path):
    def die(state):
        assert state.centers.shape == (4, 2)
        if state.iteration == 2:
            raise KeyboardInterrupt

    X, model = on_gpu(B), sh.KMeans(4, init=B[:12:3], checkpoint=tmp_path / "fit", callback=die)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X)
    resumed, whole = model.set_params(callback=None).fit(X), sh.KMeans(4, init=B[:12:3]).fit(X)
    np.testing.assert_array_equal(resumed.history_, whole.history_)
    np.testing.assert_array_equal(resumed.labels_, oracles.nearest(B, whole.cluster_centers_))


def with_value(value):
    return np.where((np.arange(150) == 140)[:, None] & [False, True], value, B)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sh.KMeans(3).fit(on_gpu(with_value(np.nan))), "NaN in row 140, column 1"),
        (lambda: sh.KMeans(3, device="cuda").fit(with_value(np.inf)), "infinity in row 140"),
        (lambda: sh.SphericalKMeans(3).fit(on_gpu(with_value(np.inf))), "infinity in row 140"),
        (lambda: sh.KMeans(3).fit(B).predict(on_gpu(with_value(np.nan))), "NaN in row 140"),
        (lambda: sh.KMeans(3).fit(on_gpu(B * 1e160)), "too large"),
        (lambda: sh.KMeans(3).fit(on_gpu(B[:, 0])), "reshape"),
        (lambda: sh.KMeans(3).fit(on_gpu(B[:0])), "must have rows"),
        (lambda: sh.KMeans(3).fit(on_gpu(B[:2])), "more than the number of rows"),
        (lambda: sh.KMeans(3).fit(on_gpu(B + 1j)), "complex"),
        (lambda: sh.KMeans(3).fit(on_gpu(B), sample_weight=on_gpu(-y)), "not negative"),
        (lambda: sh.KMeans(3).fit(B).predict(on_gpu(WIDE)), "6 features"),
        (lambda: sh.SphericalKMeans(1).fit(on_gpu(B * 0)), "no direction"),
        (lambda: sh.KMeans(3, device="cuda").fit(scipy.sparse.csr_array(B)), "dense rows"),
        (lambda: sh.KMeans(3, device="cuda").fit("rows.npy"), "mmap_mode"),
        (lambda: sh.KMeans(3, device="cuda", algorithm="elkan").fit(B), "'hamerly', or device"),
        (lambda: sh.KMeans(3, device="cuda", init="farthest").fit(B), "cannot run on a GPU"),
        (lambda: sh.KMeans(3, device="cuda", algorithm="macqueen").partial_fit(B), "on a GPU"),
        (lambda: sh.MiniBatchKMeans(3).fit(on_gpu(B)), "Use KMeans or SphericalKMeans"),
        (lambda: sh.KMedoids(3).fit(on_gpu(B)), "KMedoids .* copy X to the host"),
        (lambda: sh.KMedians(3).fit(B).predict(on_gpu(B)), "cannot run on a GPU"),
        (lambda: sh.choose_k(on_gpu(B)), "choose_k .* cannot run on a GPU"),
        (lambda: sh.metrics.silhouette_score(on_gpu(B), y), "cannot run on a GPU"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_predict_before_fit():
    with pytest.raises(NotFittedError):
        sh.KMeans().predict(on_gpu(B))


@pytest.mark.parametrize(("version", "message"), [(None, "its CUDA build"), ("13.0", "nvidia-smi")])
def test_no_gpu_is_an_error(version, message, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", version)
    with pytest.raises(ValueError, match=message):
        sh.KMeans(3, device="cuda").fit(B)


def test_an_old_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: (7, 5))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda gpu: "Tesla T4")
    with pytest.raises(ValueError, match="Tesla T4 is too old"):
        open_gpu()


def test_a_fit_frees_the_gpu_without_a_garbage_collection():
    model = sh.KMeans(3, effort="quick", random_state=0).fit(on_gpu(WIDE[:30]))
    gc.collect()
    gc.disable()
    try:
        model.fit(on_gpu(WIDE[:30]))
        assert not any(type(each) is CudaBlock for each in gc.get_objects())
    finally:
        gc.enable()
