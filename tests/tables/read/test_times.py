import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steinhaus import InputError
from steinhaus.tables.read.reader import read_table
from steinhaus.tables.read.times import TimeOptions, read_times


def read(cells, **options):
    table = read_table(pd.DataFrame({"when": cells}))
    return read_times(table["when"], table.row_numbers, TimeOptions(**options))


def shown(cells, **options):
    return [str(moment) for moment in pd.to_datetime(read(cells, **options).clock // 1, unit="s")]


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14 21:05:00",
        "2024-03-14T21:05:00.250Z",
        "2024-03-14T21:05:00+05:30",
        "2024-03-14 21:05:00,123",
        "2024/3/14 21:05",
        "14.03.2024, 21:05 Uhr",
        "14/03/24 21:05",
        "3/14/2024 9:05\u202fPM",
        "14-Mar-24 21:05",
        "14. März 2024 21:05",
        "March 14th, 2024 at 9:05 p.m.",
        "Thursday, March 14, 2024 9:05:00 PM",
        "Thu, 14 Mar 2024 21:05:00 GMT",
        "Thu Mar 14 21:05:00 2024",
        "[14/Mar/2024:21:05:00 -0700]",
        "20240314T210500",
        "20240314210500",
        202403142105,
        "1710450300",
        1710450300_000,
        1710450300_500_000_000,
        45365.878472222,
        pd.Timestamp("2024-03-14 21:05"),
        pd.Timestamp("2024-03-14 21:05", tz="Asia/Tokyo"),
    ],
)
def test_spellings(cell):
    assert shown([cell, cell, None]) == ["2024-03-14 21:05:00"] * 2 + ["NaT"]


@given(
    st.lists(st.integers(0, 3 * 10**9), min_size=1, max_size=5),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m-%d-%y %I:%M:%S %p", "%y.%m.%d %H:%M:%S"]),
)
def test_inverts_strftime(seconds, pattern):
    order = pattern[1:8:3].lower()
    cells = pd.to_datetime(seconds, unit="s").strftime(pattern)
    assert read(list(cells), order=order).clock.tolist() == seconds


def test_one_telling_date_settles_the_order():
    assert shown(["01/02/2024", "13/02/2024"])[0] == "2024-02-01 00:00:00"
    assert shown(["01/02/2024", "02/13/2024"])[0] == "2024-01-02 00:00:00"
    assert shown(["01.02.2024", "2024-02-03"])[0] == "2024-02-01 00:00:00"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "'01/02/2024' in row 2.*date_order='dmy' or .*'mdy'"),
        (["24-01-15", "24-01-16"], "date_order='dmy' or date_order='ymd'"),
        (["13/02/2024", "02/13/2024"], "row 2 .* order dmy"),
        (["2024-02-28", "2024-02-30"], "'2024-02-30' in row 2"),
        (["2024-02-28", "soon"], "'soon' in row 2"),
        (["2024-02-28 25:00"], "is not a date or time"),
        (["2024-02-28", "9999-12-31"], "not a plausible time"),
        ([3, 40, 711], "time_unit"),
    ],
)
def test_refusals(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_zones_and_origins():
    summer_and_winter = [1719835200, 1704110400]  # noon in UTC
    hours = [text[11:13] for text in shown(summer_and_winter, timezone="Europe/Berlin")]
    assert hours == ["14", "13"]
    times = read(["2024-01-01T12:00+01:00", "2024-01-01T12:00-05:00"])
    assert (np.diff(times.clock), np.diff(times.instants)) == (0, 6 * 3600)
    assert shown([36], unit="hours", origin="2024-01-01") == ["2024-01-02 12:00:00"]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "PT"])
def test_the_offset_of_a_region_follows_the_date(zone):
    cells = [f"2024-{day} 12:00 {zone}" for day in ("01-15", "07-15")]
    assert shown(cells) == ["2024-01-15 12:00:00", "2024-07-15 12:00:00"]
    assert shown(cells, timezone="UTC") == ["2024-01-15 20:00:00", "2024-07-15 19:00:00"]
    with pytest.raises(InputError, match="known format"):
        read([*cells, "2024-01-15 12:00 America/Nowhere"])
