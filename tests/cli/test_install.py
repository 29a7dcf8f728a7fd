"""Installs that lack an extra or a home."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus as sh
from steinhaus.jit import cache
from tests.commands import refusal

WINE = Path(__file__).parents[2] / "examples" / "wine.csv"


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize(
    ("module", "extra", "command"),
    [
        ("skimage.feature", "images", ["codebook", "words", Path(__file__).parents[2] / "docs"]),
        ("distributed", "dask", ["cluster", WINE, "--scheduler", ""]),
    ],
)
def test_a_missing_extra_names_its_install_command(module, extra, command, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert f'in a clone of steinhaus, run pip install ".[{extra}]"' in refusal(*command)


def test_a_report_needs_no_writable_home(tmp_path):
    """Not even root can write below a file. Kernels without a cache have a test of their own."""
    (tmp_path / "file").touch()
    environment = {
        "HOME": str(tmp_path / "file" / "home"),
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(Path(sh.__file__).parents[1]),
        "STEINHAUS_CACHE_DIR": str(cache.folder()),
    }
    command = [sys.executable, "-m", "steinhaus", "cluster", WINE, "-k", "3"]
    subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert "<img" in (tmp_path / "wine-clusters" / "report.html").read_text(encoding="utf-8")


def test_the_package_says_that_it_is_typed():
    assert Path(sh.__file__).with_name("py.typed").exists()
