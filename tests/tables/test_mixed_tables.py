import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.base.errors import InputError
from steinhaus.tables import options

ROWS = 300
GROUPS = np.arange(ROWS) % 3
WORDS = np.array(["red", "green", "blue", "grey", "pink", "teal"])


def prepared(frame, **given):
    return options.prepare(options.read(frame, given), given)


def table(n_numbers, n_categories, agreement=0.85):
    rng = np.random.default_rng(0)
    columns = {f"x{at}": rng.normal((GROUPS + at) % 3 * 4) for at in range(n_numbers)}
    for at in range(n_categories):
        others = rng.integers(2 + at % 5, size=ROWS)
        columns[f"c{at}"] = WORDS[np.where(rng.random(ROWS) < agreement, GROUPS, others)]
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("n_numbers", "n_categories", "take_part"),
    [(0, 1, 1), (1, 1, 0), (2, 2, 1), (4, 2, 0), (9, 3, 1), (10, 3, 0)],
)
def test_categories_take_part_where_they_are_substantial(n_numbers, n_categories, take_part):
    assert len(prepared(table(n_numbers, n_categories)).choice.encoded) == n_categories * take_part


def test_a_table_of_categories_is_clustered():
    assert adjusted_rand_score(GROUPS, sh.cluster_table(table(0, 6), 3).labels) > 0.9


def test_unrelated_categories_do_not_decide():
    result = sh.cluster_table(table(2, 4, agreement=0), 3)
    assert len(result.columns) == 6
    assert adjusted_rand_score(GROUPS, result.labels) > 0.9


def test_no_category_varies_more_than_a_number():
    rows = prepared(table(0, 5, agreement=0).assign(flag=GROUPS // 2)).rows
    ends = np.cumsum([len(feature.names) for feature in rows.preparation.features])
    for block in np.split(rows.matrix, ends[:-1], axis=1):
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(block.T, bias=True)))
        assert max(variances.sum(), 2 * variances[-1]) == pytest.approx(1)


def test_a_question_that_does_not_apply_counts_once():
    frame = table(0, 4, agreement=0)
    frame[GROUPS == 0] = "no service"
    rows = prepared(frame).rows
    is_counted = dict(zip(rows.preparation.names, rows.matrix.any(axis=0), strict=True))
    assert [name for name in is_counted if not is_counted[name]] == [
        f"c{at}=no service" for at in (1, 2, 3)
    ]


def test_spellings_of_a_missing_category_are_empty_cells():
    frame = table(0, 3)
    is_blank = np.random.default_rng(1).random(frame.shape) < 0.1
    assert_array_equal(
        prepared(frame.mask(is_blank, "NA")).rows.matrix, prepared(frame.mask(is_blank)).rows.matrix
    )
    regions = pd.DataFrame({"region": np.array(["NA", "EU", "APAC"])[GROUPS]})
    assert "region=NA" in prepared(regions).rows.preparation.names


def test_codes_count_as_categories():
    frame = table(6, 0).assign(smoker=1 + GROUPS % 2, Gender=GROUPS, children=GROUPS)
    assert prepared(frame).choice.left_out == {"smoker": "code", "Gender": "code"}
    assert prepared(frame.assign(c=WORDS[GROUPS])).choice.encoded == ["smoker", "Gender", "c"]
    assert prepared(frame, columns="x0,smoker").choice.encoded == ["smoker"]


def test_identifiers_and_rare_values_are_no_categories():
    frame = table(1, 3).assign(email=[f"p{row % 10}@example.org" for row in range(ROWS)])
    frame.loc[0, "c0"] = "unique"
    names = prepared(frame).rows.preparation.names
    assert "c0=red" in names
    assert not any("@" in name or "unique" in name for name in names)
    with pytest.raises(InputError, match="encode"):
        prepared(frame, column_weight="email=2", encode=True)


@pytest.mark.parametrize("given", [{"x0": 2, "c0": 2}, "x0,c0=2", ["x0=2", "c0=2.0"]])
def test_a_column_of_weight_two_counts_as_two_copies(given):
    frame = table(2, 3)
    twice = frame.assign(x=frame["x0"], c=frame["c0"])
    found = prepared(frame, column_weight=given).rows.matrix
    assert_allclose(pdist(found), pdist(prepared(twice).rows.matrix), atol=1e-9)


def test_a_weight_brings_a_label_in_and_zero_leaves_a_column_out():
    choice = prepared(table(4, 1), column_weight={"c0": 1, "x0": 0}).choice
    assert (choice.encoded, choice.left_out) == (["c0"], {"x0": "ignored"})


@pytest.mark.parametrize("given", ["x0", "x0=-1", "x0=nan", "x0=much", "=2", {"x0": None}])
def test_a_wrong_column_weight_is_refused(given):
    with pytest.raises(InputError, match="column_weight"):
        prepared(table(2, 0), column_weight=given)


def test_missing_numbers_are_the_regression_on_the_rest_of_the_row():
    frame = table(5, 0)
    preparation = prepared(frame).rows.preparation
    whole = preparation.apply(options.read(frame, {})).matrix
    is_missing = np.random.default_rng(1).random(frame.shape) < 0.3
    is_missing[:, 0] = False
    found = preparation.apply(options.read(frame.mask(is_missing), {})).matrix
    covariance = np.cov(whole.T, bias=True) + 0.2 * np.eye(5)
    for row, filled, lacks in zip(whole, found, is_missing, strict=True):
        slopes = np.linalg.solve(covariance[~lacks][:, ~lacks], covariance[~lacks][:, lacks])
        assert_allclose(filled[lacks], row[~lacks] @ slopes, atol=1e-9)
        assert_array_equal(filled[~lacks], row[~lacks])


def test_missing_cells_do_not_pull_rows_to_the_middle(tmp_path):
    frame = table(9, 0)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.5)
    result = sh.cluster_table(frame, 3)
    filled = sh.cluster_table(frame.fillna(frame.median()), 3)
    scores = [adjusted_rand_score(GROUPS, each.labels) for each in (result, filled)]
    assert scores[0] > max(0.9, scores[1])
    sh.save(result, tmp_path / "model.npz")
    assert_array_equal(sh.load(tmp_path / "model.npz").predict(frame[:50]), result.labels[:50])


def test_a_streamed_table_is_prepared_alike(tmp_path):
    frame = table(3, 3).assign(often=np.array(["never", "sometimes", "always"])[GROUPS])
    frame = pd.concat([frame] * 20, ignore_index=True)
    frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1).to_csv(tmp_path / "t.csv")
    budget = options.memory_budget("1MB", tmp_path)
    streamed = options.prepare(options.read(tmp_path / "t.csv", {}, budget=budget), {}).rows
    held = prepared(tmp_path / "t.csv").rows
    assert streamed.is_stored
    assert streamed.preparation == held.preparation
    assert_array_equal(streamed.matrix[:], held.matrix)


def test_the_report_starts_with_the_columns():
    frame = table(2, 3).assign(CustomerID=np.arange(ROWS) + 1000)
    start = sh.cluster_table(frame, 3, ignore="x1").report().split("The segments")[0]
    assert "Made the segments:</b> x0, c0, c1, c2." in start
    assert "Took no part:</b> x1 (ignored); CustomerID (identifiers)." in start
