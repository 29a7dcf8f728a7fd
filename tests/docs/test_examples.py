"""Runs each page's examples in order, in a folder of made-up files."""

import doctest
import importlib.util
import io
import json
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import pytest
from matplotlib import pyplot

from tests.commands import run
from tests.docs import inputs
from tests.docs.pages import BLOCK, PAGES, each_of, text_of

# test_recipes.py and test_api.py run the examples of these.
TESTED_ELSEWHERE = "recipes.md", "api.md"
WITH_EXAMPLES = [
    page for page in PAGES if "```" in text_of(page) and page.name not in TESTED_ELSEWHERE
]
REMOTE_ADDRESS = re.compile(r"tcp://[\w.-]+:\d+")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    inputs.write_all(folder := tmp_path_factory.mktemp("examples"))
    return folder


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address


class Reader:
    """Types a page's blocks into one shell and one Python session."""

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.names = {}
        self.new_names = {}  # of the last file that the page adds to the package

    def pycon(self, block):
        test = doctest.DocTestParser().get_doctest(block, self.names, "example", None, 0)
        runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
        assert runner.run(test, clear_globs=False).failed == 0
        self.names = test.globs

    def python(self, block):
        code, names = compile(block, "example", "exec"), self.names
        if path := re.match(r"# src/(\S+)\.py", block):  # a new file of the package
            module = ModuleType(path[1].replace("/", "."))
            self.monkeypatch.setitem(sys.modules, module.__name__, module)
            names = self.new_names = vars(module)
        is_missing = "faiss" in block and not importlib.util.find_spec("faiss")
        if not is_missing and "cuda" not in block:  # else it is only compiled
            exec(code, names)

    def console(self, block):
        self.sh("\n".join(line[2:] for line in block.splitlines() if line.startswith("$ ")))

    def sh(self, block):
        for line in block.splitlines():
            producer, _, command = line.rpartition(" | ")
            if producer:
                piped = io.BytesIO(Path(inputs.PIPED[producer]).read_bytes())
                self.monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
            program, *words = shlex.split(command, comments=True)
            getattr(self, f"_{program}")(words)

    def _steinhaus(self, words):
        status, _, messages = run(*words)
        assert status == 0, f"{words}: {messages}"

    def _make(self, words):
        for target in (word for word in words if "=" not in word):
            assert f"\n{target}:" in text_of("Makefile")

    def _pip(self, words):
        extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
        for named in re.findall(r"\[(.*?)\]", words[-1]):
            assert set(named.split(",")) <= extras.keys()


@each_of(WITH_EXAMPLES)
def test_the_examples_run_and_give_what_the_page_shows(page, files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    reader = Reader(monkeypatch)
    for language, block in BLOCK.findall(text_of(page)):
        if REMOTE_ADDRESS.search(block):
            block = REMOTE_ADDRESS.sub(request.getfixturevalue("scheduler"), block)
        if language not in ("", "text", "mermaid"):
            getattr(reader, language)(block)
    if mine := reader.new_names.get("MyKMeans"):
        assert mine(2, random_state=0).fit([[0], [1], [9]]).inertia_ == 0.5
    pyplot.close("all")


ONE_OF_EACH = """
    cluster examples/wine.csv -k 3
    predict wine-clusters examples/wine.csv
    edit wine-clusters --rename 0=First
    export wine-clusters --sql sqlite --table wine
    text articles -k 3
    rollup visits.csv --by user
    outliers traffic.csv
    reduce readings.csv -k 9
    compare examples/wine.csv --methods kmeans
    animate examples/wine.csv
    palettize model.safetensors
    quantize photo.jpg
    segment photo.jpg
    anchors labels
    codebook train vectors.npy
    codebook encode vectors-codebook.npz vectors.npy
    codebook decode vectors-codebook.npz vectors-codes.npy
    codebook words photos --query crop.jpg
"""


def test_the_reference_has_every_key_of_json(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    sections = dict(
        re.findall(r"(?s)## `steinhaus (\w+)`(.*?)(?=\n## |$)", text_of("docs/commands.md"))
    )
    commands = [line.split() for line in ONE_OF_EACH.strip().splitlines()]
    assert {words[0] for words in commands} == sections.keys() - {"compile"}  # it takes minutes
    for words in commands:
        keys = json.loads(run(*words, "--json")[1]).keys() - {"notes"}
        assert [key for key in keys if f"`{key}`" not in sections[words[0]]] == [], words
