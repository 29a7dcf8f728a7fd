import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import steinhaus as sh
from steinhaus.base import tuning
from steinhaus.kmeans import checkpoint as checkpoints
from tests.core.blocks.fits import blobs


@pytest.fixture
def no_fit_sweeps(monkeypatch):
    monkeypatch.setattr(tuning, "SWEEP_MAX_WORK", 0)


def assert_identical(model, expected):
    for name in "cluster_centers_", "labels_", "inertia_", "history_":
        assert_array_equal(getattr(model, name), getattr(expected, name))


def fit_until(model, rows, n_writes, monkeypatch):
    """Interrupt the fit after so many writes of its checkpoint; return whether it ended first."""
    write, count = checkpoints.write_checkpoint, itertools.count(1)

    def write_and_stop(*arguments):
        write(*arguments)
        if next(count) == n_writes:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "write_checkpoint", write_and_stop)
        try:
            return bool(model.fit(rows))
        except KeyboardInterrupt:
            return False


@pytest.mark.parametrize(
    ("estimator", "options", "form"),
    [
        (sh.KMeans, {}, "array"),
        (sh.KMeans, {}, "file"),
        (sh.KMeans, {"init": "random", "n_init": 3}, "file"),
        (sh.KMeans, {"init": lambda X, k, random_state: X[:k] * 1e6, "n_init": 2}, "array"),
        (sh.KMeans, {"init": "random-partition", "n_init": 2}, "sparse"),
        (sh.SphericalKMeans, {}, "file"),
    ],
)
def test_a_fit_that_is_stopped_again_and_again_gives_the_same_bits(
    saved, tmp_path, monkeypatch, no_fit_sweeps, estimator, options, form
):
    X, path = blobs(1500, 3), tmp_path / "fit.checkpoint"
    rows = {"array": np.asarray, "file": saved, "sparse": scipy.sparse.csr_array}[form](X)
    model = estimator(12, random_state=3, checkpoint=path, **options)
    n_stops = next(n for n in range(300) if fit_until(model, rows, 3, monkeypatch))
    assert n_stops > 2
    assert_identical(model, estimator(12, random_state=3, **options).fit(rows))
    assert [file.name for file in tmp_path.iterdir() if file.suffix != ".npy"] == []


def test_a_fit_without_a_seed_resumes_with_the_saved_random_state(
    tmp_path, monkeypatch, no_fit_sweeps
):
    X, model = blobs(), sh.KMeans(12, n_init=3, checkpoint=tmp_path / "fit")
    model.random_state = np.random.default_rng(5)
    assert not fit_until(model, X, 4, monkeypatch)
    model.random_state = None
    assert_identical(model.fit(X), sh.KMeans(12, n_init=3, random_state=5).fit(X))


def test_an_interrupted_fit_by_sweeps_starts_again_to_the_same_result(tmp_path):
    def interrupt(state):
        raise KeyboardInterrupt

    X, model = blobs(), sh.KMeans(12, random_state=3, checkpoint=tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callback=interrupt).fit(X)
    assert_identical(model.set_params(callback=None).fit(X), sh.KMeans(12, random_state=3).fit(X))
    assert model.algorithm_ == "hartigan"
    assert not list(tmp_path.iterdir())


KILLED = """
import os, signal, sys, steinhaus as sh
def kill(state):
    if state.iteration == 5:
        os.kill(os.getpid(), signal.SIGKILL)
sh.KMeans(30, random_state=0, checkpoint=sys.argv[2], callback=kill).fit(sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_process_is_continued_where_it_was(saved, tmp_path):
    rows, path, seen = saved(blobs(700)), tmp_path / "fit", []
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", KILLED, rows, path], env=env).returncode == -9
    model = sh.KMeans(30, random_state=0, checkpoint=path, callback=seen.append).fit(rows)
    assert seen[0].iteration == 5
    assert_identical(model, sh.KMeans(30, random_state=0).fit(rows))


def test_the_file_of_another_fit_is_refused_and_kept(tmp_path, monkeypatch, no_fit_sweeps):
    X, path = blobs(), tmp_path / "fit"
    assert not fit_until(sh.KMeans(9, random_state=0, checkpoint=path), X, 3, monkeypatch)
    content, changed = path.read_bytes(), X.copy()
    changed[1234, 2] += 1e-9
    for k, seed, rows, weights in (8, 0, X, 1), (9, 1, X, 1), (9, 0, changed, 1), (9, 0, X, 3):
        with pytest.raises(sh.InputError, match="different data or parameters"):
            sh.KMeans(k, random_state=seed, checkpoint=path).fit(rows, sample_weight=weights)
    assert path.read_bytes() == content
    for invalid in b"my notes", content[:-40]:
        path.write_bytes(invalid)
        with pytest.raises(sh.InputError, match="not a valid checkpoint"):
            sh.KMeans(9, random_state=0, checkpoint=path).fit(X)
        assert path.read_bytes() == invalid


def test_what_cannot_be_kept_is_refused_before_the_work(tmp_path):
    seen = []
    with pytest.raises(sh.InputError, match="cannot write the checkpoint"):
        sh.KMeans(3, checkpoint=tmp_path / "no" / "fit", callback=seen.append).fit(blobs())
    assert not seen
    with pytest.raises(ValueError, match="keeps no checkpoint"):
        sh.KMeans(3, checkpoint=tmp_path / "fit", algorithm="macqueen").fit(blobs())


def test_a_model_file_does_not_hold_the_path(tmp_path):
    sh.save(sh.KMeans(3, checkpoint=tmp_path / "fit").fit(blobs()), tmp_path / "model.npz")
    assert sh.load(tmp_path / "model.npz").checkpoint is None


def test_an_empty_file_as_mktemp_makes_it_is_a_fresh_checkpoint(tmp_path):
    (path := tmp_path / "state").touch()
    model = sh.KMeans(3, random_state=0, checkpoint=path).fit(blobs())
    assert_identical(model, sh.KMeans(3, random_state=0).fit(blobs()))
