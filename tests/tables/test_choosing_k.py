"""The number of clusters that the command takes by itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_blobs

import steinhaus as sh

R = np.random.default_rng


def groups(k, size):
    """Return rows around k points of a grid, far apart."""
    centers = 20 * np.c_[np.divmod(np.arange(k), 4)] + R(0).uniform(-4, 4, (k, 2))
    return make_blobs([size] * k, centers=centers, random_state=0)[0]


@pytest.mark.parametrize("X", [load_wine().data, R(0).normal(size=(300, 4))])
def test_the_command_takes_the_best_split_of_choose_k(X):
    result, choice = sh.cluster_table(X, scale="none"), sh.choose_k(X)
    assert (result.k, result.k_scores.has_clusters) == (choice.best_split, choice.has_clusters)


@pytest.mark.parametrize(("k", "size"), [(2, 3), (4, 3), (8, 4), (14, 30)])
def test_plain_groups_are_found_beyond_the_first_range(k, size):
    assert sh.cluster_table(groups(k, size), scale="none").k == k


@pytest.mark.parametrize("side", [6, 7])
def test_dozens_of_groups_are_found_though_the_silhouette_is_flat_at_first(side):
    centers = 8 * np.c_[np.divmod(np.arange(side**2), side)] + R(0).uniform(-1, 1, (side**2, 2))
    X = make_blobs([60] * side**2, centers=centers, random_state=0)[0]
    assert sh.cluster_table(X, scale="none").k == side**2


@pytest.mark.parametrize("points", [4, 5])
def test_two_scales_are_not_split_into_their_combinations(points):
    assert sh.cluster_table(R(0).integers(1, points + 1, (1000, 2))).k <= 10


@pytest.mark.parametrize("seed", range(4))
def test_few_rows_without_groups_get_few_segments(seed):
    result = sh.cluster_table(R(seed).random((32, 1 + seed)))
    assert 2 <= result.k <= 5
    assert "no natural grouping" in result.reason


def test_two_overlapping_groups_stay_two():
    X = R(0).normal(size=(600, 6)) + np.arange(600)[:, None] % 2
    assert {sh.cluster_table(X, seed=seed).k for seed in range(3)} == {2}


def test_yes_or_no_answers_are_not_split_into_their_combinations():
    answers = (np.arange(600)[:, None] % 2 == 0) ^ (R(0).random((600, 5)) < 0.2)
    assert sh.cluster_table(pd.DataFrame(np.where(answers, "cat", "dog"))).k == 2


def test_focus_gives_few_segments_for_a_smooth_outcome():
    frame = pd.DataFrame(R(0).normal(size=(1000, 4)), columns=[*"abcd"])
    frame["spend"] = np.square(frame).sum(axis=1)
    assert sh.cluster_table(frame, target="spend", focus=True).k <= 8
    assert sh.cluster_table(frame, "2..16", target="spend", focus=True).k > 8


def test_the_seed_does_not_decide_k(data_dir):
    frame = pd.read_csv(data_dir / "surveys" / "telco_churn.csv.gz")
    assert len({sh.cluster_table(frame, seed=seed).k for seed in range(3)}) == 1
