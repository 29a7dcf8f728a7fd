import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing

from steinhaus.base.errors import InputError
from steinhaus.tables.prepare.column_choice import choose_columns
from steinhaus.tables.prepare.filling import fit_factors
from steinhaus.tables.prepare.scaling import SCALES, fit_preparation
from steinhaus.tables.read.reader import read_table

ROWS = 200


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "CustomerID": rng.integers(1, 10**6, ROWS),
            "n": np.arange(ROWS) % 70,
            "shuffled": rng.permutation(ROWS),
            "account": [f"{number:05}" for number in rng.integers(0, 9999, ROWS)],
            "when": 20240100 + rng.integers(1, 29, ROWS),
            "same": 4,
            "Region": rng.integers(1, 4, ROWS),
            "plan": rng.choice(["Gold", "gold ", "Basic"], ROWS),
            "remark": [f"remark {row}" for row in range(ROWS)],
            "paid": rng.integers(0, 500, ROWS),
            "Number of visits": rng.integers(0, 9, ROWS),
            "spend": rng.lognormal(6, 1.5, ROWS),
        }
    )


def prepare(frame, scale="auto", row_weights=None, **choice):
    table = read_table(frame)
    return fit_preparation(table, choose_columns(table, **choice), scale, row_weights)


def test_only_measurements_are_chosen(frame):
    choice = choose_columns(read_table(frame))
    assert choice.used == ["paid", "Number of visits", "spend"]
    assert list(choice.left_out.values()) == [
        *("identifier", "running number", "running number", "identifier", "date", "constant"),
        *("code", "text", "text"),
    ]


@pytest.mark.parametrize(
    ("options", "used", "encoded"),
    [
        ({"columns": "SPEND, region"}, ["Region", "spend"], []),
        ({"ignore": ["paid"], "weights": "Number of visits"}, ["spend"], []),
        ({"columns": "spend", "encode": "plan"}, ["plan", "spend"], ["plan"]),
        ({"columns": "spend,plan", "encode": True}, ["plan", "spend"], ["plan"]),
        (
            {"ignore": "paid,Number of visits", "encode": True},
            ["Region", "plan", "spend"],
            ["Region", "plan"],
        ),
    ],
)
def test_options_overrule_the_choice(frame, options, used, encoded):
    choice = choose_columns(read_table(frame), **options)
    assert (choice.used, choice.encoded) == (used, encoded)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "spent"}, "did you mean 'spend'"),
        ({"columns": "plan"}, "encode=.plan."),
        ({"columns": "paid", "weights": "paid"}, "name it once"),
        ({"ignore": "paid,spend,Number of visits"}, "no column of measurements"),
        ({"scale": "log"}, "scale must be one of"),
    ],
)
def test_bad_options(frame, options, message):
    with pytest.raises(InputError, match=message):
        prepare(frame, **options)


@pytest.mark.parametrize(
    ("scale", "oracle"),
    [
        ("standard", preprocessing.scale),
        ("minmax", preprocessing.minmax_scale),
        ("none", np.asarray),
        ("auto", lambda x: preprocessing.scale(np.c_[x[:, 0], np.log1p(x[:, 1])])),
        (
            "robust",
            lambda x: (
                (x - np.median(x, 0))
                / np.ptp(np.quantile(x, [0.25, 0.75], 0, method="averaged_inverted_cdf"), 0)
            ),
        ),
    ],
)
def test_scales(frame, scale, oracle):
    matrix = prepare(frame, scale, columns="paid,spend").apply(read_table(frame)).matrix
    np.testing.assert_allclose(matrix, oracle(frame[["paid", "spend"]].to_numpy()), atol=1e-12)


def test_the_logarithm_also_tames_small_fractions(frame):
    frame["spend"] /= 1e9
    matrix = prepare(frame, columns="spend").apply(read_table(frame)).matrix
    assert abs(np.mean(matrix**3)) < 1


@pytest.mark.parametrize("scale", SCALES)
def test_a_weight_counts_as_repeated_rows(frame, scale):
    weights = np.random.default_rng(1).integers(0, 4, ROWS)
    repeated = frame.loc[frame.index.repeat(weights)]
    matrices = [
        preparation.apply(read_table(frame)).matrix
        for preparation in (
            prepare(frame, scale, weights),
            prepare(repeated, scale, ignore="n,shuffled"),
        )
    ]
    np.testing.assert_allclose(*matrices, atol=1e-12)


def test_missing_cells():
    frame = pd.DataFrame({"a": [1, None, 2, 9, None], "b": [5, 6, 8, 1, None]})
    prepared = prepare(frame, "none").apply(read_table(frame))
    assert prepared.matrix[:, 0].tolist() == [1, 2, 2, 9]
    assert prepared.usable.tolist() == [True] * 4 + [False]
    assert prepared.missing == {"a": 1}


def test_a_preparation_applies_to_another_table_by_name(frame):
    preparation = prepare(frame, columns="spend", encode="plan,Region")
    assert len(preparation.names) == 3 + 2 + 1

    later = frame.iloc[:3, ::-1].rename(columns=str.upper).astype({"REGION": float})
    later.loc[0, "PLAN"] = "Platinum"
    expected = preparation.apply(read_table(frame)).matrix[:3]
    expected[0, 3:5] = 0
    np.testing.assert_array_equal(preparation.apply(read_table(later)).matrix, expected)
    with pytest.raises(InputError, match="no column 'spend'"):
        preparation.apply(read_table(frame.drop(columns="spend")))


@pytest.mark.parametrize("cell", ["007", "000", " 0123 ", "0" + "9" * 15, "+4930123456", "0" * 30])
def test_one_padded_number_makes_a_column_an_identifier(cell):
    others = ["0", "07", "-120", "4711", "100", "1" + "0" * 15, "+15", " 88", None]
    frame = pd.DataFrame({"plain": [*others, "5"], "padded": [*others, cell]})
    assert choose_columns(read_table(frame)).left_out == {"padded": "identifier"}


@pytest.mark.parametrize("missing_share", [0, 0.2])
@pytest.mark.parametrize("width", [3, 20])
def test_factors_are_the_largest_of_the_pairwise_correlations(width, missing_share):
    rng = np.random.default_rng(width)
    rows, copies = rng.normal(5, 1, (300, 2)) @ rng.normal(size=(2, width)), rng.integers(1, 4, 300)
    rows += rng.normal(size=rows.shape)
    rows[rng.random(rows.shape) < missing_share] = np.nan
    found = np.array(fit_factors(rows, copies.astype(float)))

    repeated = rows.repeat(copies, axis=0)
    means, deviations = np.nanmean(repeated, axis=0), np.nanstd(repeated, axis=0)
    scores = (repeated - means) / deviations
    variances, axes = np.linalg.eigh(np.nanmean(scores[:, None] * scores[..., None], axis=0))
    expected = (axes * variances.clip(0) ** 0.5)[:, -8:]
    np.testing.assert_allclose(found[:, :2], np.c_[means, deviations])
    np.testing.assert_allclose(found[:, 2:] @ found[:, 2:].T, expected @ expected.T, atol=1e-9)
