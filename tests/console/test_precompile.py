import os
import subprocess
import sys
from pathlib import Path

import pytest

import steinhaus
from steinhaus.base import threads
from steinhaus.console import precompile
from steinhaus.console.precompile import marker
from steinhaus.console.warm_up import WARM_UPS, jobs_of
from steinhaus.jit.dispatch import library
from tests.variant_log import unlisted

pytestmark = pytest.mark.skipif(library() is not None, reason="a wheel compiles nothing")


def test_each_kernel_of_a_warm_up_is_compiled_in_one_variant():
    for warm_up, (_, kernels) in WARM_UPS.items():
        assert [name.rpartition(".")[2] for name, _ in jobs_of(warm_up)] == kernels.split()


def test_a_small_table_uses_what_its_warm_up_compiles_first(tmp_path):
    sources, log = Path(steinhaus.__file__).parents[1], tmp_path / "log"
    settings = os.environ | {"PYTHONPATH": str(sources), "STEINHAUS_VARIANT_LOG": str(log)}
    wine = Path(__file__).parents[2] / "examples" / "wine.csv"
    command = [sys.executable, "-m", "steinhaus", "cluster", wine]
    subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, check=True)
    used = unlisted(log.read_text().splitlines(), {})
    # The last one is for larger tables.
    assert all(variant in used.get(name, ()) for name, variant in jobs_of("table")[:-1])


@pytest.fixture
def processes(tmp_path, monkeypatch):
    """The processes that are started, given an empty cache and two cores."""
    started, start = [], subprocess.Popen
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(threads, "default_thread_count", lambda: 2)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kw: started.append(start(*args, **kw)) or started[-1]
    )
    return started


def test_the_second_process_fills_the_cache_once_and_imports_nothing_of_the_users(
    processes, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "numpy.py").write_text("raise SystemExit(1)")
    for _ in range(2):
        with precompile.compiling_ahead("mixture"):
            assert processes[0].wait() == 0
    assert len(processes) == 1
    assert list((tmp_path / "cache").glob("sum_responsibilities-*"))


def test_the_second_process_ends_with_a_command_that_fails_and_is_then_still_due(processes):
    with pytest.raises(KeyError), precompile.compiling_ahead("table"):
        raise KeyError
    assert processes[0].returncode not in (None, 0)
    assert not marker("table").exists()


def test_no_process_starts_on_one_core_or_without_a_cache(processes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(threads, "default_thread_count", lambda: 1)
        with precompile.compiling_ahead("table"):
            assert not processes
    (tmp_path / "file").touch()
    monkeypatch.setenv("STEINHAUS_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with precompile.compiling_ahead("table"):
        assert not processes
