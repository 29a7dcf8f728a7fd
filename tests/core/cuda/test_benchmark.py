import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks import gpu_races, gpu_rivals, gpu_workloads
from benchmarks.harness import Options
from tests.core.cuda.rows import on_gpu, on_host


def test_the_suite_runs_at_a_tiny_size(monkeypatch):
    monkeypatch.setattr("benchmarks.harness._PAUSE", 0)
    monkeypatch.setattr("benchmarks.harness.gc.collect", lambda: None)
    options = Options(["clustered-3-2"], ["PyTorch"], repeats=1)
    gpu, speeds, wrong, passes, fits = gpu_races.tables(options, [(40, 3, 2)], 5, side=16, calls=1)
    assert speeds.rows[0][-1].endswith("x")
    assert speeds.rows[0][3] == "not run"
    assert wrong.rows[0][1] == "0.0000%"
    assert (len(gpu.rows), passes.rows[0][2]) in [(1, "bandwidth"), (1, "matrix rate")]
    assert list(fits.rows[0][2:]) == ["not run"] * 3


@pytest.mark.parametrize("n_columns", [3, 32, 40, 400])
def test_fastkmeans_gets_all_rows_in_a_width_that_it_reads_whole(n_columns, monkeypatch):
    class FastKMeans:
        """Reads past the end of a row, as the kernel of version 0.5.0 does."""

        def __init__(self, d, k, max_points_per_centroid=256, **_):
            assert max_points_per_centroid is None
            self.d, self.step = d, 32 if 32 < d <= 384 else 16

        def read(self, rows):
            places = np.arange(len(rows))[:, None] * self.d + np.arange(
                self.d + -self.d % self.step
            )
            return rows.take(places, mode="wrap")

        def predict(self, X):
            products = self.read(X) @ self.read(self.centroids).T
            return ((self.centroids**2).sum(axis=1) - 2 * products).argmin(axis=1)

    monkeypatch.setitem(sys.modules, "fastkmeans", SimpleNamespace(FastKMeans=FastKMeans))
    X = on_gpu(np.random.default_rng(0).integers(0, 9, (200, n_columns)).astype(np.float32))
    rival = gpu_rivals.RIVALS["fastkmeans"]
    assert gpu_rivals.share_wrong(X, X[:20], rival.label(rival.takes(X), X[:20])) == 0


def test_each_class_of_e_means_is_timed_and_judged_in_float64(mock_gpu, monkeypatch):
    """On the host, where e-means runs through PyTorch alone."""
    pytest.importorskip("faiss.contrib.e_means")
    monkeypatch.setattr("benchmarks.harness._PAUSE", 0)
    monkeypatch.setattr("benchmarks.harness.gc.collect", lambda: None)
    X = torch.tensor([[0.0, 1], [0, -1], [64, 1], [64, -1]]).repeat(50, 1)
    assert gpu_rivals.inertia_of(X, torch.tensor([[0.0, 0], [64, 0]])) == 200
    cells = list(gpu_races.race_trainers(X, 1, 1, 200 * (32**2 + 1), Options(repeats=1)))
    assert [abs(float(cell.split()[1].rstrip("%"))) < 1 for cell in cells] == [True] * 3


@pytest.mark.parametrize("n_columns", [3, 32, 128, 768])
def test_patches_are_smooth_pieces_of_the_photos(n_columns):
    X = on_host(gpu_workloads.patches(50, n_columns, 2))
    assert (X.shape, X.dtype) == ((50, n_columns), np.float32)
    assert 0 <= X.min() < X.max() <= 1
    assert np.median(X.std(axis=1)) < X.std()


def test_wrong_labels_are_counted_and_ties_are_not():
    X, centers = on_gpu(np.float32([[0], [1], [2], [2]])), on_gpu(np.float32([[0], [2]]))
    assert gpu_rivals.share_wrong(X, centers, on_gpu([0, 1, 1, 0])) == 0.25
