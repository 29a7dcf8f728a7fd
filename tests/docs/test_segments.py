"""Runs the recipe of docs/segments.md, and checks that it finds what was planted."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

from examples.make_recipe_data import write_all
from tests.commands import run
from tests.docs.pages import BLOCK, text_of


def test_three_months_from_a_database_to_names_movements_and_sql(in_scratch_folder):
    write_all(Path())
    for line in BLOCK.findall(text_of("docs/segments.md"))[0][1].splitlines():
        status, _, messages = run(*shlex.split(line)[1:])
        assert status == 0, messages
    january = pd.read_csv("january/clustered.csv")
    assert january["segment"].tolist() == (["Active"] * 7 + ["Lapsed"] * 2 + ["Top"]) * 100
    for path in "february-movements.csv", "march/movements.csv":
        rows = pd.read_csv(path)
        counts = rows["movement"].value_counts().to_dict()
        assert [counts[kind] for kind in ("moved", "joined", "left")] == [30, 40, 30]
        moved = rows.query("movement == 'moved'")[["previous_segment", "segment"]]
        assert moved.drop_duplicates().to_numpy().tolist() == [["Active", "Lapsed"]]
    with closing(sqlite3.connect("shop.db")) as database:
        scored = pd.read_sql(Path("segments.sql").read_text(), database)
    assert scored.equals(pd.read_csv("march/clustered.csv").drop(columns="distance"))
