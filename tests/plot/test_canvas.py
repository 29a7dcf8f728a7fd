import time
from concurrent.futures import ThreadPoolExecutor

import matplotlib

from steinhaus.plot.canvas import canvas


def test_threads_that_draw_at_once_leave_the_users_style():
    def draw(delay):
        time.sleep(delay)
        with canvas(1, 1):
            time.sleep(0.2)
            return matplotlib.rcParams["font.size"]

    with matplotlib.rc_context({"font.size": 33}), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draw, [0, 0.1])) == [10, 10]
        assert matplotlib.rcParams["font.size"] == 33
