"""What the manual says of links, options, limits and figures is so."""

import re

import typer
from PIL import Image

import steinhaus as sh
from benchmarks.suites import chart
from steinhaus.cli import app
from steinhaus.kmeans.seeding import starts
from tests.docs.pages import BLOCK, PAGES, ROOT, each_of, text_of

#: These have the options of other programs, or none.
NOT_ON_COMMANDS = "api.md", "benchmarks.md", "performance.md"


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
    own.update(*(parameter.secondary_opts for parameter in command.params))
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_the_manual_names_every_option_and_no_other():
    pages = [page for page in ROOT.glob("docs/*.md") if page.name not in NOT_ON_COMMANDS]
    manual = re.sub(r"(?s)```text.*?```", "", "\n".join(map(text_of, pages)))
    named = set(re.findall(r"(?<=[` ])--[a-z][\w-]*", manual))
    options = {name for name in options_of(typer.main.get_command(app)) if name.startswith("--")}
    assert named - {"--help", "--workload"} == options  # the second is the benchmarks'


def test_the_readmes_chart_shows_the_published_figures():
    with Image.open(chart.PICTURE) as picture:
        assert picture.info["Description"] == repr(chart.headlines()), "make bench ARGS=chart"
