import subprocess
import sys

import pytest
from threadpoolctl import threadpool_limits

import steinhaus
from steinhaus.base import thread_limit
from steinhaus.base.threads import default_thread_count


@pytest.mark.parametrize(
    ("limit", "api", "expected"), [(1, None, 1), (3, "openmp", 3), (1, "blas", 8), (20, None, 8)]
)
def test_threadpoolctl_lowers_the_default(monkeypatch, limit, api, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(thread_limit, "_usable_cores", lambda: 8)
    with threadpool_limits(limit, api):
        assert default_thread_count() == expected
    assert default_thread_count() == 8


def test_a_limit_holds_for_names_that_are_first_used_under_it():
    code = (
        "import numpy, steinhaus, threadpoolctl; threadpoolctl.threadpool_limits(1);"
        "from steinhaus.base.threads import default_thread_count; print(default_thread_count())"
    )
    folder = steinhaus.__path__[0] + "/.."
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder).strip() == b"1"
