import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from steinhaus.core.sampling.priority import (
    PrioritySample,
    draw_by_priority,
    prioritize,
    weighted_order,
)
from steinhaus.core.sampling.rare_groups import draw_by_cluster, importance

R = np.random.default_rng


def test_each_row_keeps_its_weight_on_average():
    chances, weights = R(0).uniform(0.2, 3, (2, 12))
    totals, rng = np.zeros(12), R(1)
    for _ in range(5000):
        rows, sampled = draw_by_priority(chances, weights, 6, rng)
        assert len(set(rows)) == 6
        totals[rows] += sampled / 5000
    assert_allclose(totals, weights, rtol=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_blocks_merge_in_any_order_to_the_highest_priorities(seed):
    chances, weights, uniforms = R(seed).random((3, 500))
    blocks = [
        prioritize(chances[rows], weights[rows], uniforms[rows], 40, first=rows[0])
        for rows in np.array_split(np.arange(500), 7 + 3 * seed)
    ]
    R(seed).shuffle(blocks)
    rows, sampled = functools.reduce(lambda a, b: a.merged(b, 40), blocks).weighted_rows(40)
    priorities = chances / (1 - uniforms)
    assert_array_equal(rows, np.sort(priorities.argsort()[-40:]))
    included = np.minimum(chances[rows] / np.sort(priorities)[-41], 1)
    assert_allclose(sampled, weights[rows] / included)


@pytest.mark.parametrize("size", [10, 1000])
def test_rows_without_weight_are_never_drawn_and_change_no_draw(size):
    weights = R(0).random(300) * (np.arange(300) % 3 > 0)
    labels, kept = np.arange(300) % 6, np.flatnonzero(weights)
    chances = importance(weights, labels, np.where(weights, R(1).random(300), 1e300))
    rows, sampled = draw_by_priority(chances, weights, size, R(2))
    expected = draw_by_priority(chances[kept], weights[kept], size, R(2))
    assert len(rows) == min(size, 200)
    assert_array_equal(rows, kept[expected[0]])
    assert_array_equal(sampled, expected[1])
    assert weights[weighted_order(weights, R(3))[:200]].all()


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_a_rare_cluster_is_kept_at_its_weight(scale):
    labels, weights = np.repeat([0, 1, 3], [90000, 9990, 10]), R(0).random(100000) * scale
    rows, sampled = draw_by_cluster(labels, weights, 4000, R(1))
    assert len(rows) == 4000
    assert_allclose(np.bincount(labels[rows], sampled), np.bincount(labels, weights), rtol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_far_group_without_a_cluster_is_kept(seed):
    costs, weights = np.r_[R(seed).random(50_000), np.full(5, 1e4)], np.ones(50_005)
    rows, sampled = draw_by_priority(importance(weights, costs=costs), weights, 100, R(seed))
    assert rows[-5:].tolist() == list(range(50_000, 50_005))
    assert sampled[-5:].tolist() == [1] * 5


def test_rows_that_cost_nothing_are_drawn_by_weight():
    assert_allclose(importance(np.array([1.0, 3]), costs=np.zeros(2)), [0.25, 0.75])


@pytest.mark.parametrize("size", [0, 1, 20, 48, 49, 60])
def test_the_best_of_a_priority_sample_break_ties_by_row(size):
    rng = np.random.default_rng(size)
    rows, priorities = rng.permutation(50), rng.integers(1, 6, 50).astype(float)
    best = PrioritySample(rows, priorities, priorities, priorities).best(size)
    assert best.rows.tolist() == sorted(rows[np.lexsort((rows, -priorities))[: size + 1]])
