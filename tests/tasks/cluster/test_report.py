import base64
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import steinhaus as sh

MARKUP = "<b id=own>$\\frac{a}$ & {{ 1 }}</b>"
SCRIPT = '"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def result():
    group, rng = np.arange(90) % 3, np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "name": [f"<i>{row}</i>\x07" for row in range(90)],
            "secret": [f"private-{row}" for row in range(90)],
            MARKUP: rng.normal(10 * group),
            "売上\x01" + "very_long_" * 20: rng.normal(1e9 * (group == 1), 1e8),
            "kind": np.array([SCRIPT, "$5 or $6", "x" * 300])[group],
        }
    )
    return sh.cluster_table(frame, 3, show="name")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(result):
    page = Page(result.report())
    assert all(text in page.text for text in (MARKUP, SCRIPT, "$5 or $6", "<i>"))
    assert "script" not in page.tags
    assert ("id", "own") not in page.attributes
    assert "private-" not in page.text

    sources = [value for name, value in page.attributes if name in ("src", "href")]
    assert len(sources) == 4
    assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
    figures = [ElementTree.fromstring(base64.b64decode(source[26:])) for source in sources]
    assert MARKUP in "".join(figures[0].itertext())


def test_the_same_result_gives_the_same_page(result):
    assert result.report() == result.report()


def test_a_notebook_gets_a_fragment_that_styles_only_itself(result):
    html = result._repr_html_()
    assert not Page(html).tags & {"html", "body", "meta"}
    styles = re.sub(
        r"/\*.*?\*/|@(media|container)[^{]*{", "", html.split("</style>")[0].split("<style>")[1]
    )
    selectors = ",".join(re.findall(r"([^{}]+){", styles)).split(",")
    assert all(selector.strip().startswith(".steinhaus") for selector in selectors)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_every_figure_loads_and_nothing_is_wider_than_a_phone(result, tmp_path):
    # Headless windows have a least width, so a frame stands in for the phone.
    probe = """<iframe style="width: 360px; height: 99999px; border: 0" srcdoc="{}" onload="
        const page = this.contentDocument;
        const images = [...page.images].filter(image => image.naturalWidth).length;
        const facts = [images, page.documentElement.scrollWidth, page.title];
        document.body.textContent = facts.join('|');
    "></iframe>"""
    content = result.report().replace("&", "&amp;").replace('"', "&quot;")
    (path := tmp_path / "probe.html").write_text(probe.format(content), encoding="utf-8-sig")
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", path.as_uri()]
    output = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert "<body>4|360|Segments of the table" in output


def test_options_are_named_only_in_the_appendix(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    frame = frame.assign(d=2 * frame["a"], sales=frame["b"] ** 2, left=frame.index % 2)
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ["--target", "left", "--value", "sales", "--title", "Findings", "--out", "out"]
    command = [sys.executable, "-X", "importtime", "-m", "steinhaus", "cluster", "t.csv", *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    html = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    client, appendix = Page(html.partition("</style>\n<div")[2]).text.split("Appendix")
    assert "Columns count twice" in client and "--" not in client and "--ignore" in appendix
    assert "<h1>Findings</h1>" in html
    assert run.stdout.splitlines()[0] in client and "sales" in run.stdout.splitlines()[0]
    assert "matplotlib" not in run.stderr  # it would take longer than the fit
