"""What a short program or command does not import."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus

WINE = Path(__file__).parents[2] / "examples" / "wine.csv"
REPORT = "import atexit, sys; atexit.register(lambda: print('\\n', *sys.modules))\n"


def modules_after(code, *arguments):
    settings = os.environ | {"PYTHONPATH": str(Path(steinhaus.__file__).parents[1])}
    command = [sys.executable, "-c", REPORT + code, *map(str, arguments)]
    subprocess.check_output(command, env=settings)  # which may have to compile
    return set(subprocess.check_output(command, env=settings, text=True).splitlines()[-1].split())


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("sh.CenterIndex([[0], [2]]).predict([[0], [3]])", {"joblib", "scipy", "sklearn"}),
        ("sh.KMeans(2).fit([[0], [1], [9]]).predict([[2]])", {"sklearn.metrics"}),
    ],
)
def test_a_first_prediction_imports_only_what_it_needs(code, unwanted):
    assert not modules_after(f"import steinhaus as sh; {code}") & {"numba", *unwanted}


def test_a_command_runs_without_scipys_statistics(tmp_path):
    code = "from steinhaus.cli import main; main()"
    found = modules_after(code, "cluster", WINE, "--out", tmp_path, "--force")
    assert "sklearn.base" in found
    assert not [name for name in found if name.startswith(("scipy.stats.", "numba"))]


@pytest.mark.parametrize(
    "use",
    ["import scipy.stats; rank = scipy.stats.rankdata", "from scipy.stats import rankdata as rank"],
)
def test_the_statistics_are_there_for_whoever_asks(use):
    code = f"from steinhaus.console import start_up; start_up.shorten(); {use}"
    assert "scipy.stats" in modules_after(f"{code}; assert list(rank([5, 2])) == [2, 1]")
