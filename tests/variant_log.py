"""A pytest plugin that keeps `jit/variants.toml` complete.

Every process that the tests start logs the variants of kernels that it uses. The session fails if
one of them is not listed, because a wheel would lack it.
"""

import os
import tempfile
from pathlib import Path

import pytest

from steinhaus.jit import variants
from steinhaus.jit.signatures import parse, spell

_LOG = pytest.StashKey[Path]()


def pytest_addoption(parser):
    text = "add the variants of kernels that the tests use to jit/variants.toml"
    parser.addoption("--add-variants", action="store_true", help=text)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        config.stash[_LOG] = log = Path(folder.name, "variants")
        log.touch()
        os.environ["STEINHAUS_VARIANT_LOG"] = str(log)


def unlisted(lines, listing):
    """Return the variants in the lines of a log that the listing lacks, by kernel."""
    found = {}
    for name, _, text in (line.partition(" ") for line in sorted(set(lines))):
        if name.startswith("steinhaus.") and parse(text) not in listing.get(name, ()):
            found.setdefault(name, []).append(parse(text))
    return found


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if (log := session.config.stash.get(_LOG, None)) is None:
        return
    listing = variants.read()
    new = unlisted(log.read_text(encoding="utf-8").splitlines(), listing)
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    reporter.ensure_newline()
    for name, each in new.items():
        for variant in each:
            reporter.write_line(f"Not listed: {name} {spell(variant)}"[:200])
    if session.config.getoption("add_variants"):
        variants.write(variants.merged(listing, new))
        reporter.write_line(f"Updated {variants.LIST}")
    elif new:
        reporter.write_line("Run these tests again with --add-variants.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
