import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs

from steinhaus import InputError, cluster_table, reduce_table


@pytest.fixture(scope="module")
def blobs():
    X, y = make_blobs(20_000, 5, centers=6, cluster_std=2.5, random_state=0)
    return pd.DataFrame(X * [1, 10, 100, 1, 1], columns=list("abcde")).assign(
        kind=[f"k{c}" for c in y]
    )


def test_means_and_error_match_pandas(blobs):
    result = reduce_table(blobs, 50, scale="none")
    groups = blobs[list("abcde")].groupby(result.labels)
    np.testing.assert_allclose(result.frame, groups.mean().assign(weight=groups.size()))
    errors = np.square(blobs[list("abcde")] - groups.transform("mean")).to_numpy().sum()
    assert result.inertia == pytest.approx(errors)
    assert result.lost == pytest.approx(
        errors / len(blobs) / blobs[list("abcde")].var(ddof=0).sum()
    )
    again = reduce_table(result.frame, 5, weights="weight").frame
    assert again["weight"].sum() == len(blobs)
    assert again["a"] @ again["weight"] == pytest.approx(blobs["a"].sum())


@pytest.mark.parametrize("real", [False, True])
def test_clustering_the_result_is_as_good(blobs, tmp_path, real):
    reduce_table(blobs, 1000, real=real, out=tmp_path / "few.csv")
    whole = cluster_table(blobs, 6)
    labels = cluster_table(tmp_path / "few.csv", 6, weights="weight").predict(blobs)
    prepared = pd.DataFrame(whole.prepared.rows.matrix)
    inertia = np.square(prepared - prepared.groupby(labels).transform("mean")).to_numpy().sum()
    assert inertia < 1.02 * whole.inertia


def test_real_rows_keep_their_cells(tmp_path):
    rows = [
        "zip;weight;kind",
        "01067;1,50;a",
        "04109;1,60;b",
        "10115;1,70;b",
        "20095;;",
        "80331;9,00;a",
    ]
    (tmp_path / "in.csv").write_text("\n".join(rows))
    result = reduce_table(tmp_path / "in.csv", 2, real=True, out=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == [
        "zip;weight;kind;weight_2",
        "04109;1,60;b;3",
        "80331;9,00;a;1",
    ]
    assert result.labels.tolist() == [0, 0, 0, -1, 1]
    mixed = pd.DataFrame({"kind": list("abb"), "n": [3, 1, 1]})
    assert reduce_table(mixed, 1, encode="kind", weights="n").frame.to_dict("records") == [
        {"kind": "a", "weight": 5}
    ]


def test_few_distinct_rows_are_all_kept():
    result = reduce_table(pd.DataFrame({"x": [0.1, 0.7] * 30 + [0.1]}))
    assert result.frame.to_dict("list") == {"x": [0.1, 0.7], "weight": [31, 30]}
    assert result.lost == 0


def test_prototypes_classify_unseen_digits():
    frame = load_digits(as_frame=True).frame
    train, test = frame[::2], frame[1::2]
    result = reduce_table(train, 200, per_class="target", scale="none")
    assert result.k == 200
    assert result.frame.groupby("target")["weight"].sum().tolist() == [
        *np.bincount(train["target"])
    ]
    assert np.mean(result.classify(test).astype(int) == test["target"]) > 0.96
    assert result.accuracy == np.mean(result.classify(train).astype(int) == train["target"])
    with pytest.raises(InputError, match="too few for 10 classes"):
        reduce_table(train, 9, per_class="target")


def test_many_classes_are_reduced_together():
    rng = np.random.default_rng(0)
    kinds, sides = rng.permutation(np.repeat(np.arange(30), 20)), rng.integers(2, size=600)
    frame = pd.DataFrame(
        {"x": 100 * sides + rng.normal(size=600), "kind": [f"c{k}" for k in kinds]}
    )
    result = reduce_table(frame, k=60, per_class="kind")
    assert len(set(zip(result.labels, kinds, sides, strict=True))) == result.k == 60
