"""KPrototypes against plain pandas, and on tables as users have them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh


def mixed(n_rows, n_numbers, n_categories, seed, missing=0.1):
    rng = np.random.default_rng(seed)
    columns = {f"n{at}": rng.normal(size=n_rows) for at in range(n_numbers)}
    columns |= {f"c{at}": rng.choice([*"abcd"], n_rows) for at in range(n_categories)}
    frame = pd.DataFrame(columns)[rng.permutation(list(columns))]
    return frame.mask(rng.random(frame.shape) < missing)


def costs(frame, centers, gamma):
    total = np.zeros((len(frame), len(centers)))
    for (name, column), values in zip(frame.items(), centers.T, strict=True):
        cells = column.to_numpy(object)[:, None]
        part = (cells - values) ** 2 if name[0] == "n" else gamma * (cells != values)
        total += np.where(column.isna().to_numpy()[:, None], 0, part).astype(float)
    return total


@pytest.mark.parametrize(
    ("n_rows", "n_numbers", "n_categories", "k"),
    [(200, 3, 4, 5), (150, 0, 9, 7), (100, 9, 0, 3), (11_000, 1, 2, 2)],
)
def test_a_fit_ends_at_means_modes_and_cheapest_labels(n_rows, n_numbers, n_categories, k):
    frame = mixed(n_rows, n_numbers, n_categories, seed=k)
    weights = np.random.default_rng(0).integers(0, 4, n_rows)
    model = sh.KPrototypes(k, gamma=0.75, random_state=0).fit(frame, sample_weight=weights)
    expected = costs(frame, model.cluster_centers_, 0.75)
    assert (model.labels_ == expected.argmin(axis=1)).all()
    assert (model.predict(frame) == model.labels_).all()
    assert model.inertia_ == pytest.approx(expected.min(axis=1) @ weights)
    np.testing.assert_allclose(model.transform(frame) ** 2, expected)
    repeated = frame.loc[frame.index.repeat(weights)]
    for label, members in repeated.groupby(model.labels_.repeat(weights)):
        for (name, column), value in zip(
            members.items(), model.cluster_centers_[label], strict=True
        ):
            assert value in ([pytest.approx(column.mean())] if name[0] == "n" else [*column.mode()])


@pytest.mark.parametrize("seed", range(4))
def test_k_modes_finds_the_optimum_of_a_small_table(seed):
    frame = mixed(14, 0, 3, seed, missing=0)
    each = costs(frame, np.array([*itertools.product("abcd", repeat=3)], object), 1)
    best = np.minimum(each[:, :, None], each[:, None]).sum(axis=0).min()
    assert sh.KPrototypes(2, random_state=0).fit(frame).inertia_ == best


PEOPLE = pd.DataFrame(
    {
        "age": pd.array([20, 22, None, 60, 62], "Int64"),
        "plan": pd.array(["a", "a", "a", "b", None], "string"),
        "size": pd.Categorical(["s", "s", None, "l", "l"], ["s", "m", "l"], ordered=True),
        "paid": pd.array([True, None, True, False, False], "boolean"),
        "zip": [10, 10, 10, 20, 20],
        "empty": None,
    }
)


def test_every_type_of_column_and_new_categories(tmp_path):
    sh.save(sh.KPrototypes(2, categorical="zip", random_state=0).fit(PEOPLE), tmp_path / "m.npz")
    model = sh.load(tmp_path / "m.npz")
    expected = [[21, "a", "s", True, 10, None], [61, "b", "l", False, 20, None]]
    assert model.cluster_centers_.tolist() == expected
    assert model.gamma_ == pytest.approx(np.var([20, 22, 60, 62]) / 2)
    new = pd.DataFrame([[None, "new", "l", None, 20.0, None]], columns=PEOPLE.columns)
    np.testing.assert_allclose(model.transform(new) ** 2 / model.gamma_, [[3, 1]])


@pytest.mark.parametrize("dtype", [object, str, float])
def test_an_array_with_positions_of_categories(dtype):
    X = np.array([[1, 7], [2, 7], [3, 9], [20, 8], [22, 8]]).astype(dtype)
    model = sh.KPrototypes(2, gamma=10, random_state=0)
    assert model.fit_predict(X, categorical=[1]).tolist() == [0, 0, 0, 1, 1]
    assert model.inertia_ == 14
    assert model.predict(X, categorical=[1]).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("options", "frame", "message"),
    [
        ({"categorical": [6]}, PEOPLE, "positions from 0 to 5"),
        ({"categorical": ["town"]}, PEOPLE, "'town', which is no column"),
        ({"gamma": -1}, PEOPLE, "gamma must be"),
        ({}, PEOPLE.assign(plan=[[1]] * 5), "'plan' holds neither numbers nor categories"),
    ],
)
def test_refusals(options, frame, message):
    with pytest.raises(sh.InputError, match=message):
        sh.KPrototypes(2, **options).fit(frame)


@pytest.mark.parametrize("k", [3, "auto"])
def test_a_table_is_clustered_by_its_categories_and_keeps_no_identifier(k, tmp_path):
    group = np.arange(90) % 3
    frame = pd.DataFrame(
        {
            "email": [f"person{at % 30}@example.com" for at in range(90)],
            "spend": np.random.default_rng(0).normal(size=90),
            **{name: np.char.add(name, np.array([*"xyz"]))[group] for name in "pqrst"},
        }
    )
    result = sh.cluster_table(frame, k, method="kprototypes")
    assert adjusted_rand_score(group, result.labels) == 1
    sh.save(result, tmp_path / "model.npz")
    model = sh.load(tmp_path / "model.npz")
    assert (model.predict(frame) == result.labels).all()
    assert "email" not in model.columns


@pytest.mark.parametrize("seed", range(3))
def test_moving_one_row_lowers_no_cost_of_numbers(seed):
    frame = mixed(60, 5, 0, seed)
    model = sh.KPrototypes(4, random_state=0).fit(frame)
    X = frame.to_numpy()
    for row, cluster in itertools.product(range(60), range(4)):
        labels = np.where(np.arange(60) == row, cluster, model.labels_)
        cost = sum(
            np.nansum((X[labels == c] - np.nanmean(X[labels == c], 0)) ** 2) for c in range(4)
        )
        assert cost >= model.inertia_ * (1 - 1e-9)
