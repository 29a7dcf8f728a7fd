import numpy as np
import pandas as pd
import pytest

import steinhaus as sh

GROUP = np.repeat([0, 1], [60, 40])
SCALE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


@pytest.mark.parametrize(
    ("column", "cells", "names"),
    [
        ("tenure_months", [3, 40], ["short tenure", "long tenure"]),
        ("Wing Width (cm)", [3.5, 9.5], ["narrow wing", "wide wing"]),
        ("CustomerAge", [25, 60], ["younger", "older"]),
        ("num_support_calls", [0, 6], ["no support calls", "many support calls"]),
        ("visits_per_month", [1.5, 9.5], ["few visits per month", "many visits per month"]),
        ("spend_per_visit", [3.5, 80], ["small spend per visit", "big spend per visit"]),
        ("price_per_unit", [3.5, 80], ["low price per unit", "high price per unit"]),
        ("list_price_eur", [3.5, 80], ["low list price", "high list price"]),
        ("late_fees", [3, 80], ["low late fees", "high late fees"]),
        ("days_since_login", [4, 456], ["4 days since login", "15 months since login"]),
        ("recency_weeks", [1, 30], ["recently active", "lapsed 7 months"]),
        ("Recency", [3, 30], ["recent", "lapsed"]),  # its unit is unknown
        ("Umsatz", [3.5, 90.5], ["low Umsatz", "high Umsatz"]),
        ("female", [0, 1], ["male", "female"]),
        ("has_garden", [0, 1], ["no garden", "with garden"]),
        ("insured", ["No", "Yes"], ["not insured", "insured"]),
        ("is_trial", [False, True], ["not trial", "trial"]),
        ("owns_car", [0, 1], ["does not own car", "owns car"]),
        (
            "customer_plan",
            ["Pay as you go", "Two year"],
            ["pay as you go", "two year customer plan"],
        ),
        ("housing", ["rent", "own"], ["housing: rent", "housing: own"]),
        ("risk", ["low", "high"], ["risk: low", "risk: high"]),
        ("home_city", ["Leeds", "York"], ["in Leeds", "in York"]),
        ("tier", ["A", "B"], ["tier A", "tier B"]),
    ],
)
def test_names_are_worded_by_the_kind_of_column(column, cells, names):
    frame = pd.DataFrame({column: np.array(cells)[GROUP]})
    assert sh.cluster_table(frame, 2, columns=column).names == names


def test_answers_are_named_by_their_words():
    low, high = np.resize([0, 1, 1, 2], 60), np.resize([3, 4, 4], 40)
    frame = pd.DataFrame({"I enjoy large parties": np.array(SCALE)[np.r_[low, high]]})
    names = sh.cluster_table(frame, 2).names
    assert names == [f"{a} on “I enjoy large parties”" for a in ("disagree", "strongly agree")]


def test_an_answer_that_names_its_subject_stands_alone():
    scale = np.array(
        ["Very dissatisfied", "Dissatisfied", "Neutral", "Satisfied", "Very satisfied"]
    )
    answers = scale[np.r_[np.resize([0, 1, 1, 2], 60), np.resize([3, 4, 4], 40)]]
    names = [
        sh.cluster_table(pd.DataFrame({c: answers}), 2).names[1] for c in ("Satisfaction", "food")
    ]
    assert names == ["very satisfied", "food: very satisfied"]


def test_two_bounds_on_one_answer_read_as_that_answer():
    frame = pd.DataFrame({"q": np.repeat(SCALE[1:4], 20)})
    rules = [segment.rule.texts for segment in sh.cluster_table(frame, 3).segments]
    assert sorted(rules) == [[f"q is {answer}"] for answer in sorted(SCALE[1:4])]


def test_a_rollup_is_named_in_spans_of_time():
    frame = pd.DataFrame({"recency": np.array([456, 9])[GROUP], "frequency": 2})
    frame["total"] = np.array([100, 300])[GROUP] + np.resize([-90, 0, 90], 100)
    frame["basket"] = frame["total"] / 2
    names = sh.cluster_table(frame, 2, columns="recency,total").names
    assert names == ["lapsed 15 months, small spend", "recently active, big spend"]


def test_a_share_is_not_overstated():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"income": rng.normal(50 * GROUP), "pet": np.r_[[0] * 76, [1] * 24]})
    names = sh.cluster_table(frame, 2, column_weight="income=20").names
    assert names == ["low income, no pet", "high income, mostly with pet"]


def places(cities):
    rng, spot = np.random.default_rng(0), np.arange(120) % 3
    north, east = rng.normal([np.array([50, 51, 50])[spot], np.array([0, 0, 9])[spot]], 0.01)
    return pd.DataFrame({"lat": north, "lon": east, "City": np.resize(cities, 120)})


@pytest.mark.parametrize(
    ("cities", "names"),
    [
        (["ELK GROVE", "Davis", "Lodi"], {"Elk Grove", "Davis", "Lodi"}),
        (["Davis", "Davis", "Lodi"], {"Davis, north", "Davis, south", "Lodi"}),
        (["Davis", "Galt", "Lodi", "Davis", "Galt", "Ione"], {"Davis", "Galt", "Ione and Lodi"}),
        (["Davis", "Galt", "n/a"], {"Davis", "Galt", "a position"}),
    ],
)
def test_places_are_named_from_their_city(cities, names):
    result = sh.cluster_places(places(cities), "lat,lon", 3)
    assert {"a position" if "°" in name else name for name in result.names} == names


def test_of_two_columns_the_one_that_tells_the_spots_apart_names_them():
    frame = places(["Davis"]).assign(district=np.arange(120) % 3 + 7)
    assert sorted(sh.cluster_places(frame, "lat,lon", 3).names) == [f"district {n}" for n in "789"]


def test_places_take_no_name_from_an_ignored_column_or_from_rare_values():
    common = sh.cluster_places(places(["Davis", "Galt", "Lodi"]), "lat,lon", 3, ignore="City")
    rare = sh.cluster_places(places([f"Farm{'x' * at}" for at in range(120)]), "lat,lon", 3)
    assert all("°" in name for name in common.names + rare.names)
