import doctest
from pathlib import Path

import pytest
from matplotlib import pyplot

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["tutorial.md", "choosing-k.md", "kmeans.md", "methods.md"])
def test_the_examples_give_what_the_page_shows(page):
    result = doctest.testfile(
        str(DOCS / page), module_relative=False, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    pyplot.close("all")
    assert result.attempted > 0
    assert result.failed == 0
