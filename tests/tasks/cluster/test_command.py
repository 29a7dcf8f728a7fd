import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import steinhaus
from steinhaus.console import options
from steinhaus.tables.fit.methods import METHODS
from tests.commands import refusal, run

ROOT = Path(__file__).parents[3]
SHOPS = (
    "Läden 2024\r\n"
    "PLZ;Name;Umsatz;Art\r\n"
    "01067;=1+1;1.000,50;a\r\n"
    '04109;"[b]Süd; Ost";1.002,50;a\r\n'
    "10115;Leer;;\r\n"
    "20095;Nord;1.001,50;b\r\n"
    "80331;West;-9,25;b\r\n"
)


@pytest.fixture(autouse=True)
def shops(in_scratch_folder):
    Path("shops.csv").write_bytes(SHOPS.encode("cp1252"))


def test_outputs_keep_the_cells_and_the_dialect():
    status, out, err = run("cluster", "shops.csv", "-k", 2, "--scale", "none")
    assert status == 0
    assert "high Umsatz" in out
    assert "Left out as identifiers (--columns): PLZ" in err
    assert Path("shops-clusters/clustered.csv").read_bytes().decode("cp1252") == (
        "PLZ;Name;Umsatz;Art;cluster;distance;segment\r\n"
        "01067;'=1+1;1.000,50;a;0;1;high Umsatz\r\n"
        '04109;"[b]Süd; Ost";1.002,50;a;0;1;high Umsatz\r\n'
        "10115;Leer;;;;;\r\n"
        "20095;Nord;1.001,50;b;0;0;high Umsatz\r\n"
        "80331;West;-9,25;b;1;0;low Umsatz\r\n"
    )
    centers = Path("shops-clusters/centers.csv").read_bytes()
    assert centers == b"cluster;Umsatz\r\n0;1001,5\r\n1;-9,25\r\n"


@pytest.mark.parametrize("encode", [["--encode"], ["--encode", "art"]])
def test_json_stands_alone(encode):
    _, out, _ = run("cluster", "shops.csv", "-k", 2, *encode, "--json")
    summary = json.loads(out)
    assert (summary["k"], summary["rows"], summary["columns"]) == (2, 5, ["Umsatz", "Art"])
    assert sum(summary["sizes"]) == 4
    assert summary["inertia"] > 0
    assert -1 <= summary["silhouette"] <= 1


def test_a_rerun_gives_the_same_and_never_replaces_its_input():
    command = ("cluster", ROOT / "examples" / "wine.csv", "-k", 7)
    result = Path("wine-clusters/clustered.csv")
    run(*command)
    first = result.read_bytes()
    assert run(*command)[0] == 0
    assert run("cluster", result, "-k", 2, "--out", result.parent)[0] == 2
    assert result.read_bytes() == first

    _, out, _ = run("cluster", result, "-k", 2, "--json")
    assert not {"cluster", "distance", "segment"} & {*json.loads(out)["columns"]}
    header = Path("clustered-clusters/clustered.csv").read_text().splitlines()[0]
    assert header.endswith("cluster,distance,segment,cluster_2,distance_2,segment_2")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv -k 2", "absent.csv"),
        (". -k 2", "cannot read"),
        ("shops.csv -k many", "-k"),
        ("shops.csv -k 0", "-k"),
        ("shops.csv -k 4..2", "2..12"),
        ("shops.csv -k 2..99999999999", "at most 100"),
        ("shops.csv --method kmodes", "kmedoids"),
        ("shops.csv --metric gower", "--method kmedoids"),
        ("shops.csv -k 2 --method kmedoids --metric near", "'near'"),
        ("shops.csv --param tol", "NAME=VALUE"),
        ("shops.csv --param trim=0.1", "max_iter"),
        ("shops.csv -k 2 --param tol=low", "tol"),
        ("shops.csv -k 5", "4 distinct usable rows"),
        ("shops.csv -k 2 --colums x", "--colums"),
        ("shops.csv -k 2 --columns Umsaz", "'Umsatz'"),
        ("shops.csv -k 2 --decimal x", "--decimal"),
        ("shops.csv -k 2 --seed -1", "--seed"),
        ("shops.csv -k 2 --out shops.csv", "--out"),
        ("shops.csv -k 2 --out shops.csv/below", "--out"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(arguments, cause):
    assert cause in refusal("cluster", *arguments.split())
    assert [path.name for path in Path().iterdir()] == ["shops.csv"]


def test_predict_gives_the_training_table_its_own_output():
    run("cluster", "shops.csv", "-k", 2, "--encode")
    status, out, _ = run("predict", "shops-clusters/model.npz", "shops.csv", "--json")
    assert (status, json.loads(out)["rows"]) == (0, 5)
    labelled = Path("shops-clusters/clustered.csv").read_bytes()
    assert Path("shops-predicted.csv").read_bytes() == labelled
    for victim in "shops.csv", "shops-clusters/model.npz":
        before = Path(victim).read_bytes()
        assert run("predict", "shops-clusters", "shops.csv", "--out", victim)[0] == 2
        assert Path(victim).read_bytes() == before
    assert "steinhaus model" in run("predict", "shops.csv", "shops-clusters/model.npz")[2]


def test_compare_and_animate():
    wine = ROOT / "examples" / "wine.csv"
    status, out, _ = run("compare", wine, "--methods", "kmeans,dbscan", "--truth", "cultivar")
    assert (status, out.split()[0]) == (0, "method")
    header = Path("wine-comparison/compared.csv").read_text().splitlines()[0]
    assert header.endswith("proline,kmeans,dbscan")
    assert "<b>kmeans</b>" in Path("wine-comparison/report.html").read_text("utf-8")

    _, out, _ = run("animate", "shops.csv", "-k", 2, "--out", "new/steps.gif", "--json")
    with Image.open("new/steps.gif") as gif:
        assert gif.n_frames == json.loads(out)["frames"] >= 4
    assert run("animate", "shops.csv", "--out", "shops.csv")[0] == 2


def test_the_help_names_every_method():
    assert options.METHOD_NAMES.split(", ") == list(METHODS)


def test_help_imports_nothing_heavy():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "steinhaus", "cluster", "--help"],
        env=os.environ | {"PYTHONPATH": str(Path(steinhaus.__file__).parents[1])},
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--header-row" in process.stdout
    assert not any(name in process.stderr for name in ("numpy", "pandas", "pyarrow", "numba"))
