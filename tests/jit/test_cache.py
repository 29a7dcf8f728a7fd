import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus
from steinhaus.jit import cache

pytest.importorskip("numba")
posix = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")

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


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "cache"))
    cache.write("entry", b"code")
    return tmp_path / "cache"


def test_a_damaged_entry_is_a_miss(folder):
    assert cache.read("entry") == b"code"
    (folder / "entry").write_bytes((folder / "entry").read_bytes()[:-1])
    assert cache.read("entry") is None


def test_a_folder_that_cannot_be_made_gets_one_warning(folder, monkeypatch):
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(folder / "entry" / "below"))
    with pytest.warns(RuntimeWarning, match="below cannot be used.*STEINHAUS_CACHE_DIR") as caught:
        cache.write("first", b"code")
        cache.write("second", b"code")
    assert len(caught) == 1 and cache.read("first") is None


@posix
def test_what_others_can_write_is_passed_over(folder):
    (folder / "entry").chmod(0o664)
    assert cache.read("entry") is None
    cache.write("entry", b"code")
    assert cache.read("entry") == b"code"
    folder.chmod(0o777)
    assert cache.read("entry") is None
    with pytest.warns(RuntimeWarning, match="other users can write to it"):
        cache.write("entry", b"code")


@posix
def test_a_cache_serves_other_users_only_if_root_owns_it(folder, monkeypatch):
    is_roots = os.geteuid() == 0
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert cache.read("entry") == (b"code" if is_roots else None)
    assert (folder / "entry").stat().st_mode & 0o004
    if is_roots:
        os.chown(folder, 12345, -1)
        assert cache.read("entry") is None


def test_a_cached_kernel_runs_without_importing_numba(answer):
    assert answer() == answer("import sys; sys.modules['numba.core'] = None") == 21


def test_a_kernel_that_cannot_be_compiled_says_why(answer, capfd):
    for before, reason in [
        ("import sys; sys.modules['numba'] = None", "Compiling needs Numba"),
        ("import numba; numba.__version__ = '0.60.0'", "Numba 0.60.0 cannot compile it"),
        ("import os; os.environ['STEINHAUS_COMPILE'] = 'never'", "forbidden by STEINHAUS_COMPILE"),
    ]:
        with pytest.raises(subprocess.CalledProcessError):
            answer(before)
        assert reason in capfd.readouterr().err


def test_a_long_wait_is_explained_once_and_only_while_compiling(answer, capfd):
    before = (
        "import os, numpy; from steinhaus.jit import on_demand; on_demand._PATIENCE_SECONDS = 0\n"
        "os.environ.pop('STEINHAUS_COMPILE', None); kernel(lambda values: 0)(numpy.ones(1))"
    )
    for count in 1, 0:
        assert answer(before) == 21
        assert capfd.readouterr().err.count("is compiling its kernels") == count
