"""What only a real GPU can show: its arithmetic, races, streams and sizes."""

import numpy as np
import pytest
import torch

import steinhaus as sh
from steinhaus.core.cuda import rows as cuda_rows
from tests.core.cuda.rows import on_gpu, on_host
from tests.problems import KINDS, make_rows

pytestmark = [
    pytest.mark.usefixtures("real_gpu"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def assert_same(found, expected):
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_array_equal(found.cluster_centers_, expected.cluster_centers_)
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"),
    [(300_000, 3, 64), (200_000, 12, 300), (100_000, 128, 1000), (40_000, 300, 500)],
)
def test_large_fits_have_the_bits_of_the_cpu(kind, n_rows, n_columns, k):
    rng = np.random.default_rng(0)
    X = make_rows(rng, kind, n_rows, n_columns).astype(np.float32)
    weights = rng.random(n_rows) if KINDS.index(kind) % 2 else None
    fits = [
        sh.KMeans(k, init=X[:k], max_iter=10, tol=0, device=device).fit(X, sample_weight=weights)
        for device in ("cuda", "cpu")
    ]
    assert_same(*fits)


@pytest.mark.parametrize("n_columns", [16, 128, 4096])
def test_tensor_cores_add_within_the_assumed_bound(n_columns):
    # Small products after one of size 1 are what a sum that truncates loses most of.
    sizes = np.float16(2.0 ** np.linspace(-14, 0, 512))[:, None]
    a = np.c_[np.ones(512), sizes * np.random.default_rng(0).uniform(1, 2, (512, n_columns - 1))]
    a = on_gpu(a, torch.float16)
    exact = a.double() @ a.double().T
    found = torch.mm(a, a.T, out_dtype=torch.float32)
    assert ((found - exact).abs() <= n_columns * 2.0**-22 * exact).all()


@pytest.mark.parametrize("kind", [sh.KMeans, sh.SphericalKMeans])
@pytest.mark.parametrize("n_columns", [2, 40])
def test_default_fits_repeat_and_match_the_quality_of_the_cpu(kind, n_columns):
    rng = np.random.default_rng(0)
    groups = 100 * rng.normal(size=(100, n_columns))
    X = (groups[rng.integers(100, size=200_000)] + rng.normal(size=(200_000, n_columns))).astype(
        "f4"
    )
    first, second = (kind(100, random_state=0).fit(on_gpu(X)) for _ in range(2))
    assert_same(first, second)
    assert (first.inertia_, first.history_.tolist()) == (second.inertia_, second.history_.tolist())
    assert first.inertia_ < 1.05 * kind(100, random_state=0).fit(X).inertia_


def test_sums_of_many_float32_rows_are_exact():
    values = np.float32([[0.1], [200.7]])
    model = sh.KMeans(2, random_state=0).fit(on_gpu(np.tile(values, (10**6, 1))))
    assert (model.cluster_centers_.tolist(), model.inertia_) == (values.tolist(), 0)


def test_a_rare_group_gets_a_cluster():
    X = np.random.default_rng(0).normal(size=(50_020, 8))
    X[:20] += 1000
    assert np.bincount(sh.KMeans(2, random_state=0).fit(on_gpu(X)).labels_).tolist() == [
        50_000,
        20,
    ]


@pytest.mark.parametrize("n_columns", [4, 64])
def test_more_than_two_to_the_31_values(n_columns):
    n_copies = 2**31 // (n_columns * 1000) + 1000
    if torch.cuda.mem_get_info()[0] < 2**34 + 80 * 1000 * n_copies:
        pytest.skip("the GPU is too small")
    X = make_rows(np.random.default_rng(0), "blobs", 1000, n_columns).astype(np.float16)
    model = sh.KMeans(7, init=X[:7], max_iter=3, tol=0)
    labels, centers = model.fit(X).labels_, model.cluster_centers_
    model.fit(on_gpu(X).repeat(n_copies, 1))
    torch.cuda.empty_cache()
    np.testing.assert_array_equal(model.cluster_centers_, centers)
    assert (model.labels_.reshape(-1, 1000) == labels).all()


def test_rows_are_streamed_from_the_host(monkeypatch):
    X = make_rows(np.random.default_rng(0), "blobs", 500_000, 64).astype(np.float32)
    whole, streamed = (sh.KMeans(50, init=X[:50], max_iter=5, device="cuda") for _ in range(2))
    whole.fit(X)
    monkeypatch.setattr(cuda_rows, "free_bytes", lambda gpu: X.nbytes)
    assert_same(streamed.fit(X), whole)
    np.testing.assert_array_equal(streamed.predict(X), whole.labels_)


@pytest.mark.parametrize("index", range(torch.cuda.device_count()))
def test_any_gpu_and_the_stream_of_the_caller(index):
    X = make_rows(np.random.default_rng(0), "blobs", 200_000, 20).astype(np.float32)
    model, stream = sh.KMeans(7, init=X[:7]).fit(X), torch.cuda.Stream(index)
    with torch.cuda.stream(stream), torch.cuda.device(0), torch.inference_mode():
        labels = model.predict(torch.from_numpy(X).to(index))
        assert labels.device.index == index
        np.testing.assert_array_equal(on_host(labels), model.labels_)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    X = make_rows(np.random.default_rng(0), "blobs", 50_000, 20).astype(np.float32)
    model = sh.KMeans(7, init=cupy.asarray(X[:7])).fit(cupy.asarray(X))
    assert_same(model, sh.KMeans(7, init=X[:7]).fit(X))
    labels = model.predict(cupy.asarray(X)[::-1])
    assert isinstance(labels, cupy.ndarray)
    np.testing.assert_array_equal(labels.get(), model.labels_[::-1])
