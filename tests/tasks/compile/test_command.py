import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus
from steinhaus.jit import ahead
from steinhaus.jit.dispatch import library
from tests.commands import refusal, run

USE = """
import numpy as np
from steinhaus.core.dataset import magnitudes
print(magnitudes(np.arange(5.0), 0, 5), magnitudes(np.arange(5, dtype="f4"), 0, 3))
"""
pytestmark = pytest.mark.skipif(library() is not None, reason="a wheel compiles nothing")


def test_it_fills_a_cache_from_which_later_runs_compile_nothing(tmp_path, monkeypatch):
    jobs = [job for job in ahead.listed() if job[0].endswith("dataset.magnitudes")]
    monkeypatch.setattr(ahead, "listed", lambda: jobs)
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "cache"))
    summary = json.loads(run("compile", "--json")[1])
    assert summary["in_cache"] == len(list((tmp_path / "cache").iterdir())) == len(jobs)
    sources = str(Path(steinhaus.__file__).parents[1])
    settings = os.environ | {"PYTHONPATH": sources, "STEINHAUS_COMPILE": "never"}
    output = subprocess.check_output([sys.executable, "-c", USE], env=settings, text=True)
    assert output.strip() == "(4.0, 1.0) (2.0, 1.0)"


def test_it_refuses_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert "Set STEINHAUS_CACHE_DIR" in refusal("compile")
