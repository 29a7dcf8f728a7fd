import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import steinhaus as sh
from steinhaus.tables.fit.methods import Method
from steinhaus.tables.report.flows import Block, lay_out
from steinhaus.tasks.cluster import neighbors

MARKUP = '"><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def frame():
    """Groups on a line, whose gaps say which pair parts next."""
    group = np.repeat(range(6), [70, 60, 50, 40, 30, 20])
    x = np.random.default_rng(0).normal(np.array([0, 30, 100, 300, 900, 2700])[group], 1)
    return pd.DataFrame({MARKUP: x, "revenue": 10 + 20 * group, "left": group == 1})


def clustered(frame, k=4, **options):
    return sh.cluster_table(frame, k, columns=MARKUP, scale="none", value="revenue", **options)


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
def test_each_neighbour_is_what_that_k_gives(frame, method):
    splits = clustered(frame, method=method, target="left").explanation.neighbors.splits
    assert [split.k for split in splits] == [2, 3, 4, 5, 6]
    for split in splits:
        direct = clustered(frame, split.k, method=method, target="left")
        assert adjusted_rand_score(split.labels, direct.labels) == 1
        assert (split.sizes[:-1], split.names) == (direct.sizes, direct.names)
        assert split.value.totals.tolist() == direct.value.totals.tolist()
        assert split.outcomes[0].means[:-1].tolist() == direct.outcomes[0].means[:-1].tolist()
        assert len(set(split.colors)) == split.k


def test_the_fits_that_chose_k_are_used_again(frame, monkeypatch):
    result = clustered(frame, range(2, 10))
    monkeypatch.setattr(Method, "fit", None)
    assert len(neighbors.find_neighbors(result, result.k_scores).splits) >= 4


def test_a_large_table_is_compared_on_a_sample_and_says_so(frame, monkeypatch):
    monkeypatch.setattr(neighbors, "_MAX_ROWS", 100)
    result = clustered(frame)
    assert result.explanation.neighbors.splits[0].sizes is None
    assert "fewer or more segments: 100 rows" in result.report()


def test_bands_do_not_cross_where_segments_only_split():
    levels = [[Block(mark, "", "", 1 / len(marks)) for mark in marks] for marks in ("ab", "wxyz")]
    bars = lay_out(["", ""], levels, [np.array([[1, 0, 1, 0], [0, 1, 0, 1]])])
    assert [block.mark for block in bars[1].blocks] == [*"wyxz"]
    assert bars[1].blocks[-1].left + bars[1].blocks[-1].width == pytest.approx(1)
    assert len(bars[0].bands) == 4


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_reader_clicks_through_the_neighbouring_k(frame, tmp_path):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    result = clustered(frame, title=MARKUP, out=tmp_path)
    with api.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (tmp_path / "report.html").as_uri())
        shown = page.locator(".pane:visible")
        assert page.inner_text("h1") == page.title() == MARKUP
        assert shown.locator("h3").all_inner_texts() == ["With 4 segments"]
        for width in 1200, 360:
            page.set_viewport_size({"width": width, "height": 700})
            for at, split in enumerate(result.explanation.neighbors.splits):
                page.locator(".switch .blocks").nth(at).click()
                assert shown.locator("h3").all_inner_texts() == [f"With {split.k} segments"]
                assert all(name in shown.inner_text() for name in split.names)
                assert page.evaluate("document.documentElement.scrollWidth") == width
        page.keyboard.press("ArrowUp")
        assert shown.locator("h3").all_inner_texts() == ["With 5 segments"]
        page.emulate_media(media="print")
        assert shown.locator("h3").all_inner_texts() == [f"With {k} segments" for k in (2, 3, 5, 6)]
        assert [url for url in requests if not url.startswith("data:")] == [address]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_names_keep_room_at_every_width_of_the_window(frame, tmp_path):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    clustered(frame.assign(weight=2.0), target="left", weights="weight", out=tmp_path)
    with api.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "report.html").as_uri())
        name = page.locator(".overview tbody th").first
        for width in range(361, 1200, 20):
            page.set_viewport_size({"width": width, "height": 700})
            assert name.bounding_box()["width"] >= 100, width
            assert page.evaluate("document.documentElement.scrollWidth") == width
