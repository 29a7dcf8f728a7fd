import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus

HELPERS = """
from typing import NamedTuple
from steinhaus.jit.compiler import inline
import settings

class Pair(NamedTuple):
    first: int
    second: int

@inline
def scaled(pair):
    return pair.first * settings.FACTOR + 1
"""
MAIN = """
from steinhaus.jit.compiler import kernel
import helpers

@kernel
def answer(pair):
    return helpers.scaled(pair)

{before}
print(answer(helpers.Pair(2, 3)))
"""


@pytest.fixture
def answer(tmp_path):
    """Run a kernel in a new process, whose modules lie in `tmp_path`."""
    (tmp_path / "settings.py").write_text("FACTOR = 10")
    (tmp_path / "helpers.py").write_text(HELPERS)
    paths = os.pathsep.join([str(tmp_path), str(Path(steinhaus.__file__).parents[1])])
    settings = os.environ | {"PYTHONPATH": paths, "STEINHAUS_CACHE_DIR": str(tmp_path / "cache")}

    def run(before=""):
        (tmp_path / "main.py").write_text(MAIN.format(before=before))
        command = [sys.executable, "-B", "main.py"]
        return int(subprocess.check_output(command, env=settings, cwd=tmp_path))

    return run


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_to_anything_that_a_kernel_uses_is_compiled_anew(answer, tmp_path):
    assert answer() == 21
    edit(tmp_path / "helpers.py", "+ 1", "+ 2")
    assert answer() == 22
    edit(tmp_path / "settings.py", "10", "100")
    assert answer() == 202
    edit(tmp_path / "helpers.py", "first: int\n    second: int", "second: int\n    first: int")
    assert answer() == 302


def test_an_edit_that_changes_no_code_keeps_the_cached_kernel(answer, tmp_path):
    assert answer() == 21
    edit(tmp_path / "helpers.py", "@inline", "# A remark.\n\n@inline")
    assert answer() == 21
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_code_that_was_imported_before_an_upgrade_is_not_cached_as_the_new_code(answer):
    assert answer("open('settings.py', 'w').write('FACTOR = 100')") == 21
    assert answer() == 201
