"""Runs the commands of docs/recipes.md, and checks that they find what was planted."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from examples.make_recipe_data import write_all
from steinhaus.cli import main

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"(?ms)^## (.*?)\n.*?```sh\n(.*?)```", PAGE))


def takes_turns(folder, k):
    labels = pd.read_csv(f"{folder}/clustered.csv")["cluster"]
    return adjusted_rand_score(np.arange(len(labels)) % k, labels) > 0.9


def worst(folder, count):
    return pd.read_csv(f"{folder}/scored.csv").query("outlier == 1").nlargest(count, "score")


def fraud_is_expected_where_it_was_planted():
    claims = pd.read_csv("to-check.csv")
    is_prone = (claims["fault"] == "holder") & (claims["cover"] == "all perils")
    return (is_prone == (claims["expected_fraud"] > 0.15)).all()


CHECKS = {
    "Customer segments": lambda: takes_turns("segments", 3),
    "Call records": lambda: takes_turns("habits", 2),
    "Document topics": lambda: takes_turns("topics", 3),
    "Alert triage with repair times": lambda: (
        pd.read_csv("triage.csv")["expected_minutes"].rank().tolist() == [2, 3, 4, 1]
    ),
    "Crime hot spots": lambda: takes_turns("hot-spots", 3),
    "Web-use profiles": lambda: takes_turns("interests", 3),
    "Access rights against peers": lambda: (
        worst("review", 1)[["user", "reason"]].to_numpy().tolist()
        == [["u042", "holds payroll-admin; none of its peers do"]]
    ),
    "Claim fraud": fraud_is_expected_where_it_was_planted,
    "Network intrusion": lambda: set(worst("intrusions", 2).index) == {498, 499},
    "Unusual host or process activity": lambda: set(worst("suspects", 4).index) == {0, 1, 2, 3},
    "Data reduction": lambda: (
        adjusted_rand_score(*pd.read_csv("all.csv")[["state", "cluster"]].T.to_numpy(str)) > 0.99
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_all(folder := tmp_path_factory.mktemp("recipes"))
    return folder


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(title, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for line in RECIPES[title].splitlines():
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line)[1:])
        assert stop.value.code == 0
    assert CHECKS[title]()
