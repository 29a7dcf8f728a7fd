import datetime

import numpy as np
import pandas as pd
import pytest

from steinhaus import InputError
from steinhaus.tables.read.dates import day_text, read_days
from steinhaus.tables.read.reader import read_table


def column_of(cells):
    return read_table(pd.DataFrame({"when": cells}))["when"]


def shown(cells, pattern=""):
    return [day_text(days) for days in read_days(column_of(cells), pattern)[0]]


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("14-Okt-2024", "2024-10-14"),
        ("14. Dez. 24", "2024-12-14"),
        ("14 März 2024", "2024-03-14"),
        ("Oct 14, 2024 9:05 PM", "2024-10-14"),
        ("14-10-24", "2024-10-14"),
        ("2024-10-14T23:30:00-05:00", "2024-10-15"),
        ("2024-10", "2024-10-01"),
        ("October 2024", "2024-10-01"),
        ("Oct-24", "2024-10-01"),
        ("1.1.0001", "0001-01-01"),
        (datetime.date(2024, 10, 14), "2024-10-14"),
        (pd.Timestamp("2024-10-14 01:00", tz="Asia/Tokyo"), "2024-10-13"),
    ],
)
def test_what_is_typed_as_a_date_is_read(cell, day):
    assert column_of([cell, None]).kind == "date"
    assert shown([cell, None]) == [day, ""]


@pytest.mark.parametrize(
    "cell", ["2024-25", "45-67-89", "Junior 2024", "Oct 24", datetime.time(9), pd.Timedelta("1h")]
)
def test_what_cannot_be_read_is_not_typed_as_a_date(cell):
    assert column_of([cell, cell]).kind != "date"


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d %H:%M:%S", "%Y%m%dT%H%M%S", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y %H:%M:%S"]
)
def test_inverts_strftime(pattern):
    seconds = np.random.default_rng(0).integers(-(10**9), 3 * 10**9, 300)
    cells = [*pd.to_datetime(seconds, unit="s").strftime(pattern), "n/a"]
    np.testing.assert_array_equal(read_days(column_of(cells))[0], [*seconds / 86_400, np.nan])


def test_a_stored_pattern_settles_only_dates_of_its_own_spelling():
    assert shown(["01/02/2024"], "%m/%d/%Y %H:%M") == ["2024-01-02"]
    assert shown(["01/02/24"], "%d/%m/%y") == ["2024-02-01"]
    assert shown(["01/02/2024", "13/02/2024"], "%m/%d/%Y")[0] == "2024-02-01"
    assert shown(["01.02.2024"], "%m/%d/%Y") == ["2024-02-01"]
    for cell in "2024-02-13", "13-Feb-2024":
        with pytest.raises(InputError, match="two different dates"):
            shown(["01-02-2024"], read_days(column_of([cell]))[1])


def test_an_invalid_date_is_named():
    with pytest.raises(InputError, match="'2024-02-30' in column 'when'"):
        shown(["2024-02-27", "2024-02-28", "2024-02-30"])
