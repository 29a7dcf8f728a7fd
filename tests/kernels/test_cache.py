import ast
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from steinhaus import kernels
from steinhaus.kernels.compiler.cache import _source_digest

ROOT = Path(kernels.__file__).parent
SOURCES = [
    path for path in sorted(ROOT.rglob("*.py")) if "cuda" not in path.relative_to(ROOT).parts
]


def imported_files(path):
    """The files of our own modules that this one imports, however it spells that."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0
            names = [node.module]
        else:
            continue
        for name in names:
            if name.startswith("steinhaus"):
                yield Path(importlib.util.find_spec(name).origin)


def test_the_key_covers_every_module_that_a_kernel_imports(monkeypatch):
    """Else an edit to a callee would leave stale machine code in use."""
    read_bytes = Path.read_bytes
    for path in SOURCES:
        expected, read = {path, *imported_files(path)}, set()
        with monkeypatch.context() as patch:
            patch.setattr(
                Path, "read_bytes", lambda own, read=read: read.add(own) or read_bytes(own)
            )
            _source_digest.cache_clear()
            _source_digest(path)
        assert expected <= read, path


def test_code_that_was_imported_before_an_upgrade_is_not_cached_as_the_new_code(tmp_path):
    source = tmp_path / "upgraded.py"
    source.write_text(
        "from steinhaus.kernels.compiler.jit import kernel\n@kernel\ndef answer():\n    return 1\n"
    )
    code = """if True:
        import pathlib, upgraded
        path = pathlib.Path(upgraded.__file__)
        path.write_text(path.read_text().replace("return 1", "return 22"))
        print(upgraded.answer())
    """
    paths = os.pathsep.join([str(tmp_path), str(ROOT.parents[1])])
    settings = os.environ | {"PYTHONPATH": paths, "STEINHAUS_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-B", "-c", code]
    assert [int(subprocess.check_output(command, env=settings)) for _ in range(2)] == [1, 22]
    assert len(list((tmp_path / "cache").iterdir())) == 2
