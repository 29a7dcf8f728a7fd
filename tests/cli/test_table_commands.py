"""The output and the errors of rollup, outliers and reduce."""

import json
from pathlib import Path

import pytest

from tests.commands import refusal, run


@pytest.fixture(autouse=True)
def log(in_scratch_folder):
    rows = (f"c{at % 30},0{1 + at % 9}/02/2024,{at % 7}.5,\n" for at in range(90))
    Path("log.csv").write_text("who,day,paid,tip\n" + "".join(rows) + "c30,01/02/2024,-900,\n")


def test_json_stands_alone():
    def summary(line):
        return json.loads(run(*line.split(), "--json")[1])

    assert (
        summary("rollup log.csv --by who --time day --amount paid --date-order dmy")["rows"] == 31
    )
    top = summary("outliers log-profiles.csv --rate 2%")["top"][0]
    assert top["reason"].startswith("total is -900;")
    assert summary("predict log-profiles-outliers log-profiles.csv")["top"][0]["row"] == top["row"]
    assert summary("reduce log-profiles.csv -k 4")["k"] == 4


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rollup log.csv --by who --time day", "--date-order dmy or --date-order mdy"),
        ("rollup log.csv --by who --amount tip", "no event has an amount"),
        ("outliers log.csv --rate often", "--rate must be"),
        ("outliers log.csv -k 2..5", "-k must be"),
        ("outliers log.csv --train absent.csv", "cannot read 'absent.csv'"),
        ("reduce log.csv -k 0", "-k must be"),
        ("reduce log.csv --out log.csv", "replace the input"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(line, cause):
    assert cause in refusal(*line.split())
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
