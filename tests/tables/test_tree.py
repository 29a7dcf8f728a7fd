import numpy as np
import pandas as pd
import pytest

import steinhaus as sh


def follows(frame, condition):
    """Apply a condition as a reader would, from its text alone."""
    text = condition.removesuffix(" or empty")
    column, sign, rest = text.split(" ", 2)
    cells = frame[column]
    if sign == "is":
        holds = cells != rest[4:] if rest.startswith("not ") else cells == rest
    else:
        limit = float(rest.replace(",", ""))
        holds = {"≥": cells >= limit, "<": cells < limit, "=": cells == limit}[sign]
    return np.where(cells.isna(), text != condition, holds)


@pytest.mark.parametrize(
    ("seed", "k", "options"),
    [(0, 2, {}), (1, 5, {}), (2, 4, {"method": "trimmed"}), (3, 4, {"memory": 1000})],
)
def test_the_printed_tree_assigns_each_row_once_and_agrees_as_it_claims(seed, k, options, tmp_path):
    rng, n = np.random.default_rng(seed), 4500  # more than the sample that it is grown on
    group = rng.integers(0, 4, n)
    frame = pd.DataFrame(
        {
            "spend": rng.lognormal(3 + group),
            "age": rng.normal(30 + 20 * (group % 2), 6).round(),
            "plan": np.array(["basic", "plus", "max"])[(group + (rng.random(n) < 0.2)) % 3],
            "pet": rng.random(n) < group / 4,
        }
    ).astype({"pet": int})
    frame = frame.mask((rng.random(frame.shape) < 0.04) & (np.arange(4) < 3))
    frame.to_csv(tmp_path / "t.csv", index=False)
    result = sh.cluster_table(tmp_path / "t.csv", k, encode="plan", **options)
    tree = result.explanation.tree
    given, times = np.zeros((2, n), int)
    for path, leaf in tree.leaves:
        inside = np.all([follows(frame, condition) for condition in path], axis=0)
        assert (leaf.rows, leaf.hits) == (
            inside.sum(),
            (result.labels[inside] == leaf.cluster).sum(),
        )
        given[inside] = leaf.cluster
        times += inside
    assert (times == 1).all()
    assert tree.agreement == (given == result.labels).mean() > 0.75
    assert set(range(k)) <= set(given)
    assert len(tree.leaves) <= k + 7


def test_separate_groups_need_one_leaf_each_even_if_one_is_tiny():
    group = np.repeat([0, 1, 2], [3000, 2000, 8])
    noise = np.random.default_rng(0).normal(size=(2, len(group)))
    frame = pd.DataFrame({"a": noise[0] + 100 * (group == 1), "b": noise[1] + 900 * (group == 2)})
    tree = sh.cluster_table(frame, 3, scale="none").explanation.tree
    assert (len(tree.leaves), tree.agreement) == (3, 1)


def test_one_segment_has_no_tree():
    assert sh.cluster_table(pd.DataFrame({"a": [1.5, 2.5, 4.5]}), 1).explanation.tree is None


def test_no_threshold_is_a_number_that_may_be_an_id():
    accounts = np.r_[48_213_301:48_213_331, 91_000_001:91_000_011]
    frame = pd.DataFrame({"account": accounts})
    result = sh.cluster_table(frame, 2, columns="account")
    assert not any(f"{each:,}" in str(result.explanation.tree) for each in accounts.tolist())
