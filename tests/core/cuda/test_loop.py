"""The loop on the GPU gives the CPU's labels and centres, to the last bit."""

import numpy as np
import pytest
import torch

from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda import labellers
from steinhaus.core.cuda import rows as cuda_rows
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import open_gpu
from steinhaus.core.dataset import Dataset
from steinhaus.core.lloyd import run_lloyd
from steinhaus.core.remote import new_partition
from steinhaus.core.sampling.priority import SampleRequest
from tests import oracles
from tests.core.cuda.rows import dataset, on_gpu, on_host
from tests.problems import KINDS, make_rows


def converge(data, start, max_iter, algorithm="auto"):
    partition = new_partition(CenterSet.at(data, start), algorithm)
    return partition, run_lloyd(partition, max_iter, tol=0)


def assert_as_on_the_cpu(data, X, weights, start, max_iter=4, algorithm="auto"):
    found, run = converge(data, start, max_iter, algorithm)
    expected, expected_run = converge(Dataset(X, weights), start, max_iter, "lloyd")
    np.testing.assert_array_equal(found.centers.values, expected.centers.values)
    np.testing.assert_array_equal(on_host(found.labels), expected.labels)
    np.testing.assert_allclose(run.history, expected_run.history, 1e-9)
    np.testing.assert_allclose(found.count_weights(), expected.count_weights(), 1e-15)
    assert found.measure_cost() == pytest.approx(expected.measure_cost(), rel=1e-13)
    assert run.ending == expected_run.ending
    return found, run


@pytest.mark.usefixtures("many_anchors")
@pytest.mark.parametrize("n_columns", [3, 17])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rows(kind, n_columns):
    rng = np.random.default_rng([KINDS.index(kind), n_columns])
    X = make_rows(rng, kind, 100, n_columns).astype(rng.choice(["f4", "f8"]))
    weights = [None, rng.integers(0, 4, 100).astype(float), rng.lognormal(0, 3, 100)]
    weights = weights[(KINDS.index(kind) + n_columns) % 3]
    assert_as_on_the_cpu(dataset(X, weights), X, weights, X[rng.integers(100, size=8)], 3)


@pytest.mark.parametrize(("algorithm", "skips"), [("hamerly", True), ("lloyd", False)])
@pytest.mark.parametrize("n_columns", [2, 6])
def test_settled_rows_are_skipped_up_to_convergence(n_columns, algorithm, skips, monkeypatch):
    queued, launch = [], labellers.queue_unsettled

    def count_queued(*arguments):
        launch(*arguments)
        queued.append(on_host(arguments[-1]).sum())

    monkeypatch.setattr(labellers, "queue_unsettled", count_queued)
    X = make_rows(np.random.default_rng(1), "blobs", 530, n_columns).astype(np.float32)
    _, run = assert_as_on_the_cpu(dataset(X), X, None, X[:8], 50 if skips else 2, algorithm)
    assert (run.ending == "converged", min(queued) < 200) == (skips, skips)


def test_centers_are_the_correctly_rounded_means():
    rng = np.random.default_rng(0)
    X, weights = make_rows(rng, "uneven columns", 40, 70), rng.lognormal(0, 3, 40)
    partition, _ = converge(dataset(X, weights), X[:1], 1)
    assert partition.centers.values[0].tolist() == oracles.exact_mean(X, weights)


def test_empty_clusters_are_refilled_from_the_same_rows():
    X = np.r_[np.zeros((90, 2)), np.random.default_rng(0).integers(1, 4, (20, 2))]
    partition, _ = assert_as_on_the_cpu(dataset(X), X, None, np.zeros((6, 2)), 20)
    assert partition.count_weights().all()


@pytest.mark.parametrize("is_on_host", [True, False])
@pytest.mark.parametrize(("n_columns", "free"), [(3, 2**17 + 2**15 + 2**13), (8, 2**18)])
def test_rows_that_do_not_fit_give_the_same_bits(n_columns, free, is_on_host, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = make_rows(rng, "blobs", 1100, n_columns).astype("f4"), rng.random(1100)
    _, whole_run = converge(dataset(X, weights), X[:3], 2)
    monkeypatch.setattr(cuda_rows, "free_bytes", lambda gpu: free)
    rows = torch.from_numpy(X) if is_on_host else on_gpu(X)
    data = CudaDataset(rows, open_gpu(), weights)
    assert [block.is_kept for block in data.blocks[::2]] == [True, False]
    assert assert_as_on_the_cpu(data, X, weights, X[:3], 2)[1] == whole_run


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="rows"):
        CudaDataset(torch.zeros((1, 2)).expand(2**31, 2), open_gpu())


def test_too_little_memory_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(cuda_rows, "free_bytes", lambda gpu: 1000)
    with pytest.raises(ValueError, match="GB free"):
        dataset(np.zeros((100, 2)))


@pytest.mark.parametrize("n_columns", [2, 6])
def test_an_iteration_waits_for_the_gpu_once(mock_gpu, n_columns):
    X = make_rows(np.random.default_rng(0), "blobs", 100, n_columns)
    partition = new_partition(CenterSet.at(dataset(X), X[:9]), "auto")
    mock_gpu.waits = 0
    assert len(run_lloyd(partition, 2, tol=0).history) == 2
    assert mock_gpu.waits == 3


def test_a_draw_follows_the_chances():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 2)), np.r_[np.zeros(100), rng.random(100)]
    X[-3:] += 1e4
    data, squares = dataset(X, weights), oracles.squared_distances(X, X[:4])
    drawn = data.draw(SampleRequest(10, 0, X[:4]))
    assert len(drawn.rows) == 10
    assert {197, 198, 199} <= set(drawn.rows) <= set(range(100, 200))
    np.testing.assert_allclose(
        data.true_weights(drawn.sizes), np.bincount(squares.argmin(1), weights)
    )
    assert data.true_cost(drawn.cost) == pytest.approx(weights @ squares.min(1))
    everyone = data.draw(SampleRequest(500, 0))
    np.testing.assert_array_equal(data.true_weights(everyone.weights), weights[100:])


def test_the_checksum_notices_values_order_and_weights():
    X = np.random.default_rng(0).normal(size=(20, 3))
    others = dataset(X[::-1]), dataset(np.nextafter(X, 9)), dataset(X, np.arange(20.0))
    assert dataset(X).checksum() == dataset(X).checksum()
    assert dataset(X).checksum() not in [other.checksum() for other in others]
