"""What concerns a GPU and needs neither one nor its extra. The rest is in tests/core/cuda."""

import sys

import numpy as np
import pytest

import steinhaus as sh
from steinhaus.core.centers import CenterSet
from steinhaus.core.dataset import Dataset
from steinhaus.kmeans.fit import fit_from_starts
from steinhaus.kmeans.search.breathing import breathe
from steinhaus.kmeans.seeding.starts import Start
from tests import oracles
from tests.commands import refusal


@pytest.mark.parametrize("kind", [sh.KMeans, sh.SphericalKMeans])
def test_a_missing_extra_names_its_install_command(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[gpu\]"'):
        kind(2, device="cuda").fit(np.eye(3))


def test_an_unknown_device():
    with pytest.raises(ValueError, match=r"device.*cuda"):
        sh.KMeans(2, device="gpu").fit(np.eye(3))


@pytest.mark.parametrize("effort", ["normal", "best"])
@pytest.mark.parametrize("seed", range(4))
def test_breathing_finds_every_group_from_a_bad_start(seed, effort):
    rng = np.random.default_rng(seed)
    groups = 10 * np.indices((6, 6)).reshape(2, -1).T
    X = np.repeat(groups, 30, axis=0) + rng.normal(size=(36 * 30, 2))

    def appraise(points):
        squares = oracles.squared_distances(X, points)
        labels, (best, second) = squares.argmin(1), np.sort(squares)[:, :2].T
        return (np.bincount(labels, costs, len(points)) for costs in (best, second - best))

    stuck = fit_from_starts([Start(CenterSet.at(Dataset(X), X[:36]))]).solution
    assert len(set(oracles.nearest(stuck.centers.values, groups))) < 36
    found = breathe(stuck, lambda points: tuple(appraise(points)), effort, rng)
    assert oracles.squared_distances(groups, found).min(axis=1).max() < 1


@pytest.mark.parametrize(
    "command", [["cluster"], ["reduce"], ["codebook", "train"], ["codebook", "encode", "book.npz"]]
)
def test_commands_check_the_device_before_they_read(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ".[gpu]" in refusal(*command, "absent.csv", "--device", "CUDA")
    assert "'auto', 'cpu', 'cuda'" in refusal(*command, "absent.csv", "--device", "gpu")
