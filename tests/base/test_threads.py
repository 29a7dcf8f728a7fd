import _thread
import signal
import threading
import weakref

import numpy as np
import pytest

from steinhaus.base import threads
from steinhaus.base.threads import run_interruptibly, run_tasks


@pytest.mark.parametrize(("error", "waits"), [(KeyboardInterrupt, False), (ValueError, True)])
def test_only_ctrl_c_does_not_wait_for_another_threads_task(error, waits):
    started, released, ended = (threading.Event() for _ in range(3))

    def task(_, thread):
        if thread == 0:
            started.wait(30)
            raise error
        started.set()
        released.wait(0.1 if waits else 30)
        ended.set()

    with pytest.raises(error):
        run_tasks(task, 2, 2)
    assert ended.is_set() == waits
    released.set()
    assert run_tasks(lambda index, _: index, 5, 2) == [0, 1, 2, 3, 4]


def test_a_worker_that_wakes_late_keeps_no_array_alive(monkeypatch):
    queued = []
    monkeypatch.setattr(threads._POOL, "submit", lambda job, _: queued.append(job))
    rows = np.ones(4)
    results = run_tasks(lambda index, _, rows=rows: rows * index, 2, 2)
    references = [weakref.ref(array) for array in (rows, *results)]
    del rows, results
    assert queued
    assert [reference() for reference in references] == [None] * 3


@pytest.fixture
def ctrl_c_raises():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_ctrl_c_that_does_not_wake_a_lock_is_heard(ctrl_c_raises):
    released, ended = threading.Event(), threading.Event()

    def task():
        released.wait(0.05)
        _thread.interrupt_main()  # as on Windows, this only sets a flag
        released.wait(30)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        run_interruptibly(task, float("inf"))
    assert not ended.is_set()
    released.set()
