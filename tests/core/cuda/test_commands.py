"""`--device cuda`."""

import json

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh
from steinhaus.core.cuda.dataset import CudaDataset
from tests.commands import refusal, run

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

GROUPS = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 4)) + 20 * np.eye(4)[GROUPS]
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(w=1 + GROUPS)


@pytest.fixture
def run_on_gpu(monkeypatch):
    """Runs a command, and sees to it that all the rows went to the GPU."""
    sizes, build = [], CudaDataset.__init__

    def note_size(self, rows, *arguments, **options):
        sizes.append(len(rows))
        build(self, rows, *arguments, **options)

    def run_and_check(*arguments):
        sizes.clear()
        status, out, err = run(*arguments, "--device", "cuda", "--json")
        assert (status, set(sizes)) == (0, {len(X)}), err
        return json.loads(out)

    monkeypatch.setattr(CudaDataset, "__init__", note_size)
    TABLE.to_csv("table.csv", index=False)
    return run_and_check


@pytest.mark.parametrize("method", ["kmeans", "spherical"])
def test_cluster_and_predict(run_on_gpu, method):
    quick = "--param", "n_init=1", "--param", "effort=quick", "--scale", "none"
    run_on_gpu("cluster", "table.csv", "-k", 3, "--method", method, "--weights", "w", *quick)
    run_on_gpu("predict", "table-clusters", "table.csv", "--out", "gpu.csv")
    assert run("predict", "table-clusters", "table.csv", "--out", "cpu.csv")[0] == 0
    for name in "table-clusters/clustered.csv", "gpu.csv", "cpu.csv":
        np.testing.assert_array_equal(pd.read_csv(name)["cluster"], 2 - GROUPS)
    assert sh.load("table-clusters/model.npz").estimator.device == "auto"


def test_reduce(run_on_gpu):
    run_on_gpu("reduce", "table.csv", "-k", 3, "--ignore", "w", "--scale", "none")
    assert pd.read_csv("table-reduced.csv")["weight"].tolist() == [20, 20, 20]


def test_codebook(run_on_gpu):
    np.save("rows.npy", X.astype(np.float32))
    trained = run_on_gpu("codebook", "train", "rows.npy", "-k", 3, "--subspaces", 2)
    encoded = run_on_gpu("codebook", "encode", "rows-codebook.npz", "rows.npy")
    expected = sh.encode_vectors("rows-codebook.npz", "rows.npy")
    np.testing.assert_array_equal(np.load("rows-codes.npy"), expected.codes, strict=True)
    for summary in trained, encoded:
        assert summary["mean_squared_error"] == pytest.approx(expected.mean_squared_error)
    assert expected.mean_squared_error < 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "gmm"], "use --method kmeans or spherical"),
        (["--param", "algorithm=elkan"], "auto, lloyd or hamerly"),
        (["--geo", "a,b"], "--device"),
        (["--memory", "1GB"], "--memory cannot"),
        (["--scheduler", "unused"], "workers use their CPUs"),
    ],
)
def test_what_has_no_gpu_path_is_refused(options, message):
    assert message in refusal("cluster", "absent.csv", "--device", "cuda", *options)


def test_a_model_with_no_gpu_path_is_refused():
    sh.save(sh.KMedians(3).fit(X), "model.npz")
    assert "leave out --device" in refusal("predict", "model.npz", "absent", "--device", "cuda")


def test_a_table_that_is_too_large_for_memory(run_on_gpu, monkeypatch):
    monkeypatch.setattr("steinhaus.tables.options._AUTO_MEMORY", 2**14)
    quick = "--param", "n_init=1", "--param", "effort=quick", "--scale", "none"
    summary = run_on_gpu("cluster", "table.csv", "-k", 3, "--weights", "w", *quick)
    assert summary["streamed"]
    np.testing.assert_array_equal(
        pd.read_csv("table-clusters/clustered.csv")["cluster"], 2 - GROUPS
    )
