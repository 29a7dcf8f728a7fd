from concurrent.futures import ThreadPoolExecutor

import matplotlib

from steinhaus.plot.canvas import canvas


def test_threads_that_draw_at_once_leave_the_users_style():
    def draw(_):
        with canvas(1, 1) as (figure, _):
            figure.draw_without_rendering()
            return matplotlib.rcParams["font.size"]

    with matplotlib.rc_context({"font.size": 33}), ThreadPoolExecutor(4) as pool:
        assert set(pool.map(draw, range(12))) == {10}
        assert matplotlib.rcParams["font.size"] == 33
