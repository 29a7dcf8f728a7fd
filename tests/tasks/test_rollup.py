import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from steinhaus import InputError, cluster_table, rollup_events

SALES = """\
Kunde;Beleg;Datum;Menge;Preis
7;A1;01.03.2024 09:00;2;1,10
7;A1;01.03.2024 09:00;1;0,20
007;A2;02.03.2024 23:00;1;5,00
7.0;A3;04.03.2024 13:00;3;2,00
7;C3;06.03.2024 13:00;-3;2,00
;A4;06.03.2024 14:00;1;9,00
12;C9;05.03.2024 13:00;-1;-4,00
"""


def test_orders_returns_and_rows_without_id(tmp_path):
    (tmp_path / "sales.csv").write_text(SALES)
    views = {"time": "Datum", "amount": "Preis", "quantity": "Menge", "order": "Beleg"}
    result = rollup_events(tmp_path / "sales.csv", "kunde", **views, out=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "Kunde;recency;frequency;total;basket",
        "7;2;2;2,4;1,2",
        "12;1;0;-4;",
        "007;3,5833;1;5;5",
    ]
    assert (result.events, result.without_id) == (6, 1)
    assert "Left out 1 row (14%) without Kunde." in result.notes
    earlier = rollup_events(tmp_path / "sales.csv", "Kunde", **views, as_of="2024-03-02").frame
    assert earlier["total"].tolist() == [2.4, 5]
    with pytest.raises(InputError, match="replace the input"):
        rollup_events(tmp_path / "sales.csv", "Kunde", out=tmp_path / "sales.csv")


@pytest.fixture
def calls():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "caller": rng.choice(rng.choice(10**6, 40, replace=False), 2000),
            "at": rng.integers(1.7e9, 1.71e9, 2000),
            "seconds": rng.integers(600, size=2000),
            "site": rng.choice(["phone", "user id", "admin group"], 2000),
        }
    )


def test_views_match_pandas_and_are_ready_to_cluster(calls):
    frame = rollup_events(calls, "caller", time="at", amount="seconds", hours=True, count="site")
    frame, at = frame.frame, pd.to_datetime(calls["at"], unit="s").dt
    groups = calls.assign(evening=at.hour >= 18, sunday=at.day_of_week == 6).groupby("caller")
    assert frame["caller"].tolist() == list(map(str, groups.groups))
    for name, expected in {
        "recency": (calls["at"].max() - groups["at"].max()) / 86400,
        "frequency": groups.size(),
        "total": groups["seconds"].sum(),
        "basket": groups["seconds"].mean(),
        "evening": groups["evening"].mean(),
        "sunday": groups["sunday"].mean(),
        "site=phone": pd.crosstab(calls["caller"], calls["site"])["phone"],
    }.items():
        np.testing.assert_allclose(frame[name], expected, atol=1e-4)
    assert cluster_table(frame, 2).left_out == {"caller": "identifier"}


def test_a_negative_total_does_not_undo_the_logarithm():
    paid = np.r_[np.random.default_rng(0).lognormal(5, 1.5, 200), -30]
    frame = rollup_events(pd.DataFrame({"id": range(201), "paid": paid}), "id", amount="paid").frame
    assert cluster_table(frame, 2).preparation.features[0].log_unit == 1


def test_date_and_time_in_two_columns():
    log = pd.DataFrame({"id": "a", "day": ["2024-03-02", "2024-03-03"], "at": ["7:30", "8:00 PM"]})
    row = rollup_events(log, "id", time="day,at", hours=True).frame.iloc[0]
    assert row[["morning", "evening", "saturday", "night"]].tolist() == [0.5, 0.5, 0.5, 0]
    assert "night" not in rollup_events(log, "id", time="day", hours=True).frame


def test_long_ids_keep_their_digits():
    ids = ["9007199254740992", "9007199254740993"]
    assert rollup_events(pd.DataFrame({"id": ids}), "id").frame["id"].tolist() == ids


def test_very_many_categories_stay_sparse(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": rng.integers(500, size=20_000), "site": rng.zipf(1.2, 20_000)})
    log["site"] = "s" + log["site"].astype(str)
    result = rollup_events(log, "user", count="site", shares=True, out=tmp_path / "web.csv")
    matrix = scipy.sparse.load_npz(tmp_path / "web.site.npz")
    assert matrix.shape == (500, log["site"].nunique())
    with np.load(tmp_path / "web.site.npz") as names:
        ids, sites = (names[key].item().decode().split("\n") for key in ("ids", "categories"))
    assert matrix[3, 1] == ((log["user"] == int(ids[3])) & (log["site"] == sites[1])).sum()
    assert result.frame.shape == (500, 204)
    np.testing.assert_allclose(result.frame.iloc[:, 2:-1].sum(axis=1), 1, atol=1e-3)


def test_join():
    log = pd.DataFrame({"id": ["001", "002", "003"]})
    people = pd.DataFrame({"person": [2, 1, 9, 1], "age": [40, 30, 50, 30]})
    result = rollup_events(log, "id", join=people, join_on="person")
    np.testing.assert_equal(result.frame["age"].to_numpy(), [30, 40, np.nan])
    assert sum("1 ID" in note for note in result.notes) == 2
    with pytest.raises(InputError, match="join_on"):
        rollup_events(log, "id", join=people)
    with pytest.raises(InputError, match=r"rows 2 and 4 .* differ in 'age'"):
        rollup_events(log, "id", join=people.assign(age=range(4)), join_on="person")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hours": True}, "hours needs time"),
        ({"amount": "site"}, "holds text"),
        ({"time": "site"}, "is not a date"),
        ({"time": "at", "timezone": "Mars"}, "timezone"),
        ({"time": "at", "as_of": "2001-01-01"}, "all events are after"),
    ],
)
def test_refusals(calls, options, message):
    with pytest.raises(InputError, match=message):
        rollup_events(calls, "caller", **options)


def test_an_amount_beyond_the_limit_is_refused():
    log = pd.DataFrame({"id": ["a", "b"], "paid": [1.0, 1e100]})
    assert rollup_events(log, "id", amount="paid").frame["total"].max() == 1e100
    with pytest.raises(InputError, match="beyond 1e100"):
        rollup_events(log.assign(paid=[1.0, 2e100]), "id", amount="paid")


def test_too_many_cells_of_counts_are_refused():
    log = pd.DataFrame({"id": range(16_000), "site": [f"s{at}" for at in range(16_000)]})
    with pytest.raises(InputError, match="more than 250,000,000 cells; lower top"):
        rollup_events(log, "id", count="site", top=16_000)


def test_online_retail(data_dir):
    path = data_dir / "tables" / "online_retail_slice.csv.gz"
    views = {"amount": "UnitPrice", "quantity": "Quantity", "order": "InvoiceNo"}
    result, lines = (
        rollup_events(path, "CustomerID", time="InvoiceDate", **views),
        pd.read_csv(path),
    )
    assert (len(result.frame), result.without_id) == (551, 3100)
    totals = (lines["UnitPrice"] * lines["Quantity"]).groupby(lines["CustomerID"]).sum()
    np.testing.assert_allclose(result.frame["total"], totals, atol=1e-6)


@pytest.mark.parametrize(
    "ids",
    [
        ["5,1E+11", "123", "77"],
        ["4.00012e15", "4.1e15"],
        [f"5100123456789{n}0" for n in range(11, 19)],
        np.float64([2**60, 2**61]),
    ],
)
def test_rounded_ids_are_refused(ids):
    with pytest.raises(ValueError, match="rounded IDs"):
        rollup_events(pd.DataFrame({"card": ids}), "card")


def test_codes_are_no_amounts_and_no_ids():
    log = pd.DataFrame({"who": [7.0, -1.0] * 9, "kwh": [-9999, 3, -9999, *range(4, 19)]})
    frame = rollup_events(log, "who", amount="kwh", missing=-1).frame
    assert frame[["who", "total"]].to_numpy().tolist() == [["7", sum(range(5, 19, 2))]]


def test_a_no_break_space_makes_no_other_id():
    log = pd.DataFrame({"who": ["Al Bo", "Al\u00a0Bo", "Al  Bo\0"]})
    assert rollup_events(log, "who").frame.to_numpy().tolist() == [["Al Bo", 3]]
