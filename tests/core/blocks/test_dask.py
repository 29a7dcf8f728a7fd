import gc
import os
import pickle
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steinhaus as sh
from tests.core.blocks.fits import (
    BY_DEFAULT,
    FROM_CENTERS,
    assert_same_fit,
    blobs,
    centers_of,
    many_blobs,
)

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

# One process runs them all, so that the cluster starts once.
pytestmark = pytest.mark.xdist_group("dask")

LOOPBACK = {
    "protocol": "tcp",
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 50,
}
UNEVEN = (0, 1, 900, 0, 1399, 700, 0)


@pytest.fixture(scope="module")
def cluster():
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, env=env, **LOOPBACK
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        yield connected


def uneven(X):
    return da.from_array(X, (UNEVEN, 4))


@pytest.mark.parametrize("method", FROM_CENTERS)
def test_each_method_from_the_same_centers(client, method):
    X, weights = blobs(), np.random.default_rng(0).random(3000) * (np.arange(3000) > 900)
    X[[1000, 1001]] = 0
    model = FROM_CENTERS[method](X[:7]).fit(uneven(X), sample_weight=da.from_array(weights, 500))
    assert isinstance(model.labels_, da.Array)
    assert model.labels_.chunks == (UNEVEN,)
    assert_same_fit(model, FROM_CENTERS[method](X[:7]).fit(X, sample_weight=weights))


@pytest.mark.parametrize("estimator", BY_DEFAULT)
def test_the_workers_give_the_bits_of_one_process(cluster, estimator):
    X = da.from_array(blobs(), (700, -1))  # the blocks that one process makes
    alone = estimator(7, random_state=0).fit(X)
    with distributed.Client(cluster):
        model = estimator(7, random_state=0).fit(X)
    assert_array_equal(centers_of(model), centers_of(alone))
    assert_array_equal(model.history_, alone.history_)
    # The labels outlive the client, and a pickle.
    assert_array_equal(pickle.loads(pickle.dumps(model)).labels_.compute(), model.predict(blobs()))


def test_the_default_comes_within_two_percent(client):
    X = many_blobs()
    model = sh.KMeans(100, random_state=0).fit(da.from_array(X, (20_000, -1)))
    assert model.inertia_ < 1.02 * sh.KMeans(100, random_state=0).fit(X).inertia_


def test_a_data_frame_with_empty_partitions(client):
    frame = pd.DataFrame(blobs()).add_prefix("x").assign(count=np.arange(3000) % 3)
    frame["count"] = frame["count"].astype("Int64")
    spread = dd.from_pandas(frame.assign(row=range(3000)), npartitions=6)
    spread = spread[(spread.row < 300) | (spread.row >= 1700)].drop(columns="row")
    kept = frame.drop(range(300, 1700))
    model = sh.KMeans(7, init=frame[:7]).fit(spread, sample_weight=spread["count"])
    assert_same_fit(model, sh.KMeans(7, init=frame[:7]).fit(kept, sample_weight=kept["count"]))
    assert list(model.feature_names_in_) == list(frame)
    assert_array_equal(model.predict(spread).compute(), model.predict(kept))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(spread[list(frame)[::-1]])
    with pytest.raises(ValueError, match="Column 'city' is of type"):
        sh.KMeans(3).fit(spread.assign(city="Lwów"))


def test_a_fitted_model_is_lazy_on_dask_rows(client):
    X = blobs()
    model, mixture = sh.KMeans(4).fit(X), sh.GaussianMixture(3).fit(X)
    for use in model.predict, model.transform, mixture.predict_proba, mixture.score_samples:
        lazy = use(uneven(X))
        assert (lazy.shape, lazy.dtype) == (use(X).shape, use(X).dtype)
        assert_allclose(lazy.compute(), use(X), rtol=1e-12)
    for use in model.score, mixture.score, mixture.bic:
        assert use(uneven(X)) == pytest.approx(use(X), rel=1e-12)


def test_bad_input_is_named(client):
    X = blobs()
    with pytest.raises(ValueError, match=r"KMedians needs its rows in memory.*\.compute\(\)"):
        sh.KMedians(3).fit(uneven(X))
    with pytest.raises(ValueError, match=r"shape \(0, 6\)"):
        sh.KMeans(3).fit(uneven(X)[uneven(X)[:, 0] > 1e9])
    with pytest.raises(ValueError, match=r"shape \(7,\), but X has 3000"):
        sh.KMeans(3).fit(uneven(X), sample_weight=da.ones(7))
    model, X[2345, 1] = sh.KMeans(3).fit(X), np.inf
    for use in sh.KMeans(3).fit, lambda rows: model.predict(rows).compute():
        with pytest.raises(ValueError, match="infinity in row 2345, column 1"):
            use(uneven(X))


def test_only_summaries_travel_and_nothing_is_left_on_the_workers(client):
    def count_sent(dask_worker):
        return dask_worker.transfer_outgoing_bytes_total

    X = da.random.default_rng(0).normal(size=(400_000, 8), chunks=(50_000, 8)).persist()
    model = sh.KMeans(20, effort="quick", tol=1e-2, random_state=0)
    before = sum(client.run(count_sent).values())
    model.fit(X)
    # Up to half of the blocks move once, if Dask has placed them unevenly. The rest is summaries.
    n_moved, rest = divmod(sum(client.run(count_sent).values()) - before, X.nbytes // 8)
    assert n_moved <= 4 and 0 < rest < X.nbytes / 10
    gc.collect()
    # The scheduler learns of released futures asynchronously, so allow it some round trips.
    assert any(len(client.who_has()) == X.npartitions for _ in range(5000))


def test_blocks_that_all_lie_on_one_worker_are_shared_out(client):
    X, seen = blobs(), []
    lopsided = client.persist(da.from_array(X, (300, -1)) + 0, workers=min(client.nthreads()))

    def count_blocks(_):
        seen.append(sum(str(key).startswith("steinhaus-block") for key in client.who_has()))

    model = sh.KMeans(7, init=X[:7], callback=count_blocks).fit(lopsided)
    assert_same_fit(model, sh.KMeans(7, init=X[:7]).fit(X))
    assert set(seen) == {5}


def test_weights_join_their_rows(client):
    X, (first, second) = blobs(), sorted(client.nthreads())
    rows = client.persist(da.from_array(X, -1) + 0, workers=first)
    weights, seen = client.persist(da.ones(3000, chunks=-1), workers=second), []
    sh.KMeans(3, callback=lambda _: seen.append(client.who_has())).fit(rows, sample_weight=weights)
    homes = [
        workers for key, workers in seen[0].items() if str(key).startswith("steinhaus-weights")
    ]
    assert list(map(list, homes)) == [[first]]


def test_a_worker_that_joins_in_mid_fit_gets_its_share():
    X, seen = blobs(), []

    def grow(state):
        seen.append(sum(str(key).startswith("steinhaus-block") for key in client.who_has()))
        if state.iteration == 2:
            client.cluster.scale(2)
            client.wait_for_workers(2)

    with distributed.Client(
        n_workers=1, threads_per_worker=2, processes=False, **LOOPBACK
    ) as client:
        model = sh.KMeans(15, init=X[:15], callback=grow).fit(da.from_array(X, (300, -1)))
    assert (seen[0], seen[-1]) == (0, 5)
    assert_same_fit(model, sh.KMeans(15, init=X[:15]).fit(X))


def test_blocks_past_a_workers_memory_take_turns(client, monkeypatch):
    from steinhaus.core.blocks import workers as module

    assert module.plan_tasks([10] * 4, 100, 1) == [0] * 4
    assert module.plan_tasks([7] * 6, 100, 1) == [0, 0, 1, 1, 2, 2]
    X = blobs()
    monkeypatch.setattr(module, "plan_tasks", lambda sizes, *_: np.arange(len(sizes)) // 2)
    model = sh.KMeans(7, init=X[:7]).fit(da.from_array(X, (300, -1)))
    assert_same_fit(model, sh.KMeans(7, init=X[:7]).fit(X))


def test_tiny_blocks_are_joined_but_the_labels_keep_their_chunks(client):
    from steinhaus.core.blocks.dask_rows import _runs_of

    assert _runs_of([1, 0, 1, 1, 1, 380, 1], 8) == [[0, 2, 3, 4], [5], [6]]
    X, weights, chunks = blobs(), np.arange(3000.0), (*[2] * 30, 0, 2940)
    model = sh.KMeans(7, init=X[:7]).fit(da.from_array(X, (chunks, -1)), sample_weight=weights)
    assert model.labels_.chunks == (chunks,)
    assert_same_fit(model, sh.KMeans(7, init=X[:7]).fit(X, sample_weight=weights))


@pytest.mark.parametrize("has_client", [True, False])
def test_blocks_that_are_not_what_their_array_declares(request, has_client):
    if has_client:
        request.getfixturevalue("client")
    X = blobs().astype(np.float32).astype(float)

    def with_second(change):
        def block(values, block_id=None):
            return change(values) if block_id[0] == 1 else values

        return da.from_array(X, (1000, -1)).map_blocks(block, meta=X[:0])

    model = sh.KMeans(7, init=X[:7])
    mixed = with_second(lambda values: np.asfortranarray(values, np.float32))
    assert_same_fit(model.fit(mixed, sample_weight=da.ones(())), sh.KMeans(7, init=X[:7]).fit(X))
    with pytest.raises(ValueError, match=r"shape \(1000, 2\), but its Dask array declares 6"):
        model.fit(with_second(lambda values: values[:, :2]))
    with pytest.raises(ValueError, match="NaN in row 1000"):
        model.fit(with_second(lambda values: np.ma.masked_array(values, True)))
    with pytest.raises(ValueError, match="to_frame"):
        model.fit(dd.from_array(X[:, 0]))
    with pytest.raises(FileNotFoundError):
        model.set_params(memory=100).fit(with_second(lambda _: np.load("no such file")))


def test_without_a_client_each_block_is_computed_once():
    X, calls = blobs(), []

    def count(values):
        calls.append(len(values))
        return values

    spread = da.from_array(X, (300, -1)).map_blocks(count, meta=X[:0])
    model = sh.KMeans(1, memory=100).fit(spread - spread.mean(axis=0))
    assert len(calls) == 10
    assert_allclose(model.cluster_centers_, 0, atol=1e-9)


def test_only_moves_that_shorten_a_pass_are_planned():
    from steinhaus.core.blocks.workers import plan_moves

    assert plan_moves("aaab", [5, 5, 5, 5], {"a": 3, "b": 1}) == {}
    assert plan_moves("aab", [5, 5, 5], {"a": 1, "b": 1}) == {}
    assert plan_moves("aaaa", [1, 9, 4, 4], {"a": 1, "b": 1}) == {1: "b"}
    assert plan_moves([None, "a"], [9, 0], {"a": 1, "b": 1}) == {}


def test_summaries_of_many_workers_merge_on_the_cluster(monkeypatch):
    from steinhaus.core.blocks import workers as module

    monkeypatch.setattr(module, "_FAN_IN", 2)
    X = blobs()
    with distributed.Client(n_workers=5, threads_per_worker=2, processes=False, **LOOPBACK):
        model = sh.KMeans(7, init=X[:7]).fit(da.from_array(X, (200, -1)))
    assert_same_fit(model, sh.KMeans(7, init=X[:7]).fit(X))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("estimator", [sh.KMeans, sh.FuzzyCMeans])
def test_a_worker_that_is_killed_in_mid_fit_changes_nothing(client, estimator):
    client.wait_for_workers(2)
    X = da.from_array(blobs(), (300, -1)).persist()
    distributed.wait(X)
    options = {"init": blobs()[:15], "tol": 1e-3}
    expected = estimator(15, **options).fit(X)
    victim = max(held := client.has_what(), key=lambda address: len(held[address]))
    process = client.run(os.getpid, workers=[victim])[victim]

    def kill(state):
        if state.iteration == 3:
            os.kill(process, signal.SIGKILL)

    model = estimator(15, callback=kill, **options).fit(X)
    assert victim not in client.nthreads()
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.history_, expected.history_)
    assert_array_equal(model.labels_.compute(), expected.labels_.compute())


def test_fits_inside_tasks_do_not_wait_for_their_own_thread():
    def fit(X):
        rows = da.from_array(X, (1000, -1))
        model = sh.KMeans(7, init=X[:7]).fit(rows[rows[:, 0] < np.inf])
        return model.fit(rows).cluster_centers_, model.labels_.compute()

    X = blobs()
    expected = sh.KMeans(7, init=X[:7]).fit(X)
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, env=env, **LOOPBACK) as cluster,
        distributed.Client(cluster) as client,
    ):
        for future in client.map(fit, [X] * 3, pure=False):
            centers, labels = future.result(timeout=200)
            assert_array_equal(centers, expected.cluster_centers_)
            assert_array_equal(labels, expected.labels_)
