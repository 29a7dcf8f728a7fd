import numpy as np
import pytest

from benchmarks import gpu_races, gpu_rivals, gpu_workloads
from benchmarks.harness import Options
from tests.core.cuda.rows import on_gpu, on_host


def test_the_suite_runs_at_a_tiny_size(monkeypatch):
    monkeypatch.setattr("benchmarks.harness._PAUSE", 0)
    monkeypatch.setattr("benchmarks.harness.gc.collect", lambda: None)
    options = Options(["clustered-3-2"], ["PyTorch"], repeats=1)
    gpu, speeds, wrong, passes = gpu_races.tables(options, [(40, 3, 2)], 5, side=16, calls=1)
    assert speeds.rows[0][-1].endswith("x")
    assert speeds.rows[0][3] == "not run"
    assert wrong.rows[0][1] == "0.0000%"
    assert (len(gpu.rows), passes.rows[0][2]) in [(1, "bandwidth"), (1, "matrix rate")]


@pytest.mark.parametrize("n_columns", [3, 32, 128, 768])
def test_patches_are_smooth_pieces_of_the_photos(n_columns):
    X = on_host(gpu_workloads.patches(50, n_columns, 2))
    assert (X.shape, X.dtype) == ((50, n_columns), np.float32)
    assert 0 <= X.min() < X.max() <= 1
    assert np.median(X.std(axis=1)) < X.std()


def test_wrong_labels_are_counted_and_ties_are_not():
    X, centers = on_gpu(np.float32([[0], [1], [2], [2]])), on_gpu(np.float32([[0], [2]]))
    assert gpu_rivals.share_wrong(X, centers, on_gpu([0, 1, 1, 0])) == 0.25
