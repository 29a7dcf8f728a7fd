"""The pages of the manual, and their fenced blocks."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))
