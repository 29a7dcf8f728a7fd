"""What the manual says of links, options, limits and figures is so."""

import importlib
import re

import pytest
import typer
from PIL import Image

import steinhaus as sh
from benchmarks.suites import chart
from steinhaus.algorithms.seeding import starts
from steinhaus.cli import app
from tests.docs.pages import BLOCK, PAGES, ROOT, each_of, text_of


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_of(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_lists_every_page():
    table = text_of("README.md").split("## Docs")[1]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in table] == []


def test_the_changelog_has_this_version():
    assert f"\n## {sh.__version__}\n" in text_of("CHANGELOG.md")


def test_the_page_on_kmeans_has_every_start_and_algorithm():
    page = text_of("docs/kmeans.md").replace(r"\|", "|")
    assert [n for n in (*starts.METHODS, *sh.KMeans._ALGORITHMS) if f'| `"{n}"`' not in page] == []


def options_of(command):
    own = {name for parameter in command.params for name in parameter.opts}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_the_reference_has_no_option_that_a_command_lacks():
    program = typer.main.get_command(app)
    shared, *sections = text_of("docs/commands.md").split("\n## `steinhaus ")
    for section in shared, *sections:
        command = program if section is shared else program.commands[section.split("`")[0]]
        cells = " ".join(re.findall(r"(?m)^\| (`-.*?) \|", section))
        assert set(re.findall(r"`(--?[\w-]+)", cells)) <= options_of(command)


@pytest.mark.parametrize(
    ("constant", "value", "words"),
    [
        ("engine.dataset.MAX_ROWS", 2**31 - 2**16, "A little under 2^31"),
        ("kernels.scoring.scores.MAX_PRODUCTS", 2**20, "2^20 stored values"),
        ("engine.dataset.MAX_MAGNITUDE", 1e153, "1e153"),
        ("algorithms.medoids.kmedoids._ALL_PAIRS", 20_000, "above 20,000 rows"),
        ("estimators.balanced._MOST_CLUSTERS", 5000, "5,000 clusters"),
        ("estimators.balanced._MOST_PAIRS", 2**31, "2^31 for rows times"),
        ("estimators.fuzzy._LARGEST_M", 30, "at most 30"),
        ("estimators.mixture_inputs._MOST_COVARIANCES", 2**27, "2^27"),
        ("io.delimited._LONGEST_ROW", 2**24, "2^24 characters"),
        ("apps.tables.preparation._LARGEST", 1e150, "1e150"),
        ("apps.tables.categories.MOST_SPELLINGS", 100_000, "100,000 different"),
        ("apps.tables.counts._MOST_COUNTS", 100, "100 numbers"),
        ("apps.tables.comparison._MOST_CLASSES", 100, "100 classes"),
        ("apps.events.tallies._MOST_CELLS", 250_000_000, "250,000,000"),
        ("apps.text.clustering._MOST_CENTER_CELLS", 200_000_000, "200,000,000"),
        ("io.images.MOST_PIXELS", 120_000_000, "120,000,000 pixels"),
        ("io.images.LONGEST_SIDE", 65_535, "65,535 a side"),
        ("io.boxes._MOST_BYTES", {"coco": 2**31, "yolo": 2**24, "voc": 2**24}, "2 GiB for COCO"),
        ("apps.codebooks.codebook.MOST_CENTERS", 2**20, "2^20 centres"),
        ("api.codebook_file._MOST_BYTES", 2**34, "16 GiB"),
        ("api.visual_words.MOST_WORDS", 16_383, "16,383"),
        ("io.tensors.base.MOST_VALUES", 2**31, "2^31 values"),
    ],
)
def test_the_stated_limits_are_those_of_the_code(constant, value, words):
    module, name = constant.rsplit(".", 1)
    assert getattr(importlib.import_module(f"steinhaus.{module}"), name) == value
    assert words in text_of("docs/limits.md")


def test_the_readmes_chart_shows_the_published_figures():
    with Image.open(chart.PICTURE) as picture:
        assert picture.info["Description"] == repr(chart.headlines()), "make bench ARGS=chart"
