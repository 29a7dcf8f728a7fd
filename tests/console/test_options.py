"""An option's name means the same in every command, and the reference has them all."""

from collections import defaultdict
from pathlib import Path

import pytest
import typer

from steinhaus.cli import app
from tests.commands import refusal

REFERENCE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")


def commands(group):
    for name, command in group.commands.items():
        yield from commands(command) if hasattr(command, "commands") else [(name, command)]


OPTIONS = {
    name: {each.opts[0]: each for each in command.params if each.opts[0].startswith("-")}
    for name, command in commands(typer.main.get_command(app))
}


def test_a_name_takes_the_same_kind_of_value_everywhere():
    forms = defaultdict(set)
    for options in OPTIONS.values():
        for name, option in options.items():
            forms[name].add((option.metavar, option.is_flag, option.multiple))
    assert {metavar for metavar, *_ in forms.pop("--out")} == {"DIR", "FILE"}
    # A column of order numbers for `rollup`, and an order of answers elsewhere.
    assert len(forms.pop("--order")) == 2
    # An image for `codebook words`, and SQL elsewhere. A renaming for `export`, else the texts.
    assert len(forms.pop("--query")) == len(forms.pop("--column")) == 2
    assert {name: found for name, found in forms.items() if len(found) > 1} == {}


@pytest.mark.parametrize("command", OPTIONS)
def test_each_command_has_the_shared_options_and_explains_its_own(command):
    options = OPTIONS[command]
    assert {"--seed", "--json"} <= options.keys()
    assert {"--out", "--force"} <= options.keys() or command == "compile"  # which fills the cache
    reading = {"--sep", "--decimal", "--header-row", "--encoding", "--sheet", "--missing"}
    assert reading <= options.keys() or reading & options.keys() <= {"--decimal"}  # of `export`
    assert [name for name, option in options.items() if not (option.help or option.hidden)] == []


def test_each_command_has_a_section_in_the_reference():
    names = typer.main.get_command(app).commands
    assert [name for name in names if f"## `steinhaus {name}`" not in REFERENCE] == []


@pytest.mark.parametrize(
    "command", ["cluster", "text", "outliers", "reduce", "quantize", "segment"]
)
def test_seeds_have_one_range(command):
    assert "from 0 to 4,294,967,295" in refusal(command, "absent", "--seed", 2**32)


@pytest.mark.parametrize("command", ["quantize", "anchors", "palettize", "text", "outliers"])
def test_a_path_that_the_system_refuses_gets_one_line(command):
    assert "too long" in refusal(command, "x" * 300)


@pytest.mark.parametrize("command", [["reduce"], ["rollup", "--by", "id"]])
def test_csv_is_not_written_under_the_name_of_another_format(command):
    assert "--out must end in .csv" in refusal(*command, "table.csv", "--out", "result.PARQUET")
