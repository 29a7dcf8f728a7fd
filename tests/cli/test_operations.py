"""The manners of rollup, outliers and reduce."""

import json
from pathlib import Path

import pytest

from steinhaus.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = (f"c{at % 30},0{1 + at % 9}/02/2024,{at % 7}.5,\n" for at in range(90))
    Path("log.csv").write_text("who,day,paid,tip\n" + "".join(rows) + "c30,01/02/2024,-900,\n")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_json_stands_alone(run):
    def summary(line):
        return json.loads(run(f"{line} --json")[1])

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
        ("outliers log.csv --rate often", "--rate takes"),
        ("outliers log.csv -k 2..5", "-k takes"),
        ("outliers log.csv --train absent.csv", "cannot read 'absent.csv'"),
        ("reduce log.csv -k 0", "-k takes"),
        ("reduce log.csv --out log.csv", "replace the input"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(run, line, cause):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
