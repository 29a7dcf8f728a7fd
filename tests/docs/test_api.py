"""The API reference is complete and current, and the examples of public classes run."""

import doctest
import inspect

import pytest
from matplotlib import pyplot

import steinhaus as sh
from tests.docs import api_reference

OBJECTS = api_reference.public_objects()


def test_the_reference_is_current():
    assert api_reference.PAGE.read_text(encoding="utf-8") == api_reference.reference(), "make docs"


def test_the_reference_describes_every_public_name():
    page = api_reference.reference()
    assert [name for name in OBJECTS if f"\n### {name}\n" not in page] == []
    assert {"KMeans", "metrics.silhouette_score", "plot.elbow"} <= OBJECTS.keys()
    assert [name for name, value in OBJECTS.items() if not value.__doc__] == []


def examples_of_classes():
    """`--doctest-modules` skips a class whose `__module__` is not that of its file."""
    docstrings = {}
    for name, value in OBJECTS.items():
        if inspect.isclass(value):
            docstrings[name] = value.__doc__ or ""
            for function, _ in api_reference.public_members(value).values():
                docstrings[getattr(function, "fget", function).__qualname__] = (
                    function.__doc__ or ""
                )
    return {name: text for name, text in docstrings.items() if ">>>" in text}


EXAMPLES = examples_of_classes()


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_of_classes_give_what_they_show(name, in_scratch_folder):
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name], {"sh": sh}, name, None, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    pyplot.close("all")
    assert results.attempted and not results.failed
