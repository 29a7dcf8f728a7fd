"""Stray bytes, and files that exceed the memory."""

import gzip
import io
import subprocess
import sys

import pytest

import steinhaus as sh
from tests.commands import refusal

LOG = b"disk 1 full\nlink 2 down\n" * 3
CAPPED = """
import resource, sys
from steinhaus.cli import main
import steinhaus.tasks.text.api
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29,) * 2)
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    "content",
    [
        LOG.replace(b" ", b"\0", 1),
        b"\0" * 5000 + LOG,
        LOG[:12] + b"\0" * 300 + LOG[12:],
        LOG.replace(b"\n", b"\0\n"),
        LOG.replace(b"\n", b"\n\0"),
    ],
)
def test_nul_bytes_do_not_refuse_a_log(tmp_path, content):
    (tmp_path / "a.log").write_bytes(content)
    result = sh.cluster_texts(tmp_path / "a.log", logs=True, out=tmp_path / "out")
    assert sorted(result.names) == ["disk <*> full", "link <*> down"]
    assert result.sizes == [3, 3]
    assert b"\0" not in (tmp_path / "out" / "clustered.csv").read_bytes()


def test_gzipped_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(LOG))))
    assert sh.cluster_texts("-", logs=True).sizes == [3, 3]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize(("name", "unit"), [("a.log.gz", b"ab"), ("a.csv.gz", b"a\n")])
def test_a_file_that_inflates_to_gigabytes_is_refused(tmp_path, name, unit):
    (tmp_path / name).write_bytes(gzip.compress(unit * 2**21) * 1000)
    command = [sys.executable, "-c", CAPPED, "text", name]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 2 and "inflates far more" in run.stderr, run.stderr


def test_the_memory_budget_holds_for_all_files_together(tmp_path):
    for at in range(8):
        (tmp_path / f"{at}.txt.gz").write_bytes(gzip.compress(LOG * 1000))
    model = sh.cluster_texts(tmp_path / "0.txt.gz", logs=True, memory="50MB")
    assert model.sizes == [3000, 3000]
    out = tmp_path / "out"
    assert "raise --memory" in refusal("text", tmp_path, "--memory", "50MB", "--out", out)
    with pytest.raises(sh.InputError, match="raise memory"):
        sh.predict_texts(model, tmp_path, memory="50MB")
