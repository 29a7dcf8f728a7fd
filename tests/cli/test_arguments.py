"""What a user types reaches the command as it is, in every system's shell."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus as sh
from steinhaus.base.errors import command_line, option
from tests.commands import refusal

PROGRAM = [sys.executable, "-m", "steinhaus"]


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("name", ["sales[1].csv", "%REGION%.csv"])
def test_no_wildcard_or_variable_is_expanded(name):
    for other in "sales1.csv", "north.csv":
        Path(other).touch()
    settings = {"REGION": "north", "PYTHONPATH": str(Path(sh.__file__).parents[1])}
    done = subprocess.run(
        [*PROGRAM, "cluster", name], env=os.environ | settings, capture_output=True, text=True
    )
    assert f"cannot read {name!r}" in done.stderr


@pytest.mark.parametrize("value", [";", "|", "two words", "it's", 'a "b" c', r"C:\data\a b.csv"])
def test_a_suggested_option_can_be_pasted_into_the_shell(value):
    with command_line():
        suggestion = option("sep", value)
    line = f'"{sys.executable}" -S -c "import sys; print(sys.argv[2])" {suggestion}'
    assert subprocess.check_output(line, shell=True, text=True) == f"{value}\n"


@pytest.mark.skipif(sys.platform != "win32", reason="needs drive letters")
def test_a_drive_that_does_not_exist_is_named():
    letter = next(each for each in "QRSTUVW" if not Path(f"{each}:/").exists())
    wine = Path(__file__).parents[2] / "examples" / "wine.csv"
    assert f"cannot write to '{letter}:" in refusal("cluster", wine, "--out", f"{letter}:/a/b")
