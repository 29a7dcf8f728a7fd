"""Builds a platform wheel if STEINHAUS_PRECOMPILE=1, and otherwise leaves the build alone.

For each processor level, a process of its own runs this file: it compiles the variants in
`jit/variants.toml`, through the kernel cache, and links them into a shared library. That needs a
linker but no C source and no Python headers. The wheel does not depend on Numba.
"""

import os
import runpy
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import chdir
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_IS_WANTED = os.environ.get("STEINHAUS_PRECOMPILE") == "1"
_SOURCES = Path(__file__).parent / "src"


class PrecompileHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        return [*self.metadata.core.dependencies, "setuptools>=75"] if _IS_WANTED else []

    def initialize(self, version: str, build_data: dict) -> None:
        if not _IS_WANTED or version == "editable":
            return
        self._scratch = tempfile.TemporaryDirectory()
        cpu = runpy.run_path(str(_SOURCES / "steinhaus" / "jit" / "cpu.py"))
        for level in cpu["LEVELS"]:
            if level.is_in_wheel:
                library = Path(self._scratch.name, cpu["library_path"](level).name)
                settings = {
                    "STEINHAUS_CPU": level.name,
                    "STEINHAUS_VECTOR_WIDTH": str(level.width),
                    "NUMBA_BOUNDSCHECK": "0",
                }
                command = [sys.executable, __file__, str(library)]
                subprocess.run(command, env=os.environ | settings, check=True)
                build_data["force_include"][str(library)] = f"steinhaus/jit/{library.name}"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{_platform_tag()}"
        needed = self.metadata.core.dependencies
        needed[:] = [each for each in needed if not each.startswith("numba")]


def _platform_tag() -> str:
    """Return the tag of this platform. On Linux, auditwheel turns it into a manylinux tag."""
    if sys.platform == "darwin":
        return f"macosx_11_0_{os.uname().machine}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


def _link(objects: list[str], library: Path) -> None:
    if os.name == "nt":
        from setuptools._distutils.ccompiler import new_compiler

        # setuptools finds Visual Studio. The objects name no C library, so this does.
        runtime = ["msvcrt", "vcruntime", "ucrt", "kernel32"]
        new_compiler().link_shared_object(objects, str(library), libraries=runtime)
    else:
        is_mac = sys.platform == "darwin"
        options = ["-mmacosx-version-min=11.0"] if is_mac else ["-s", "-Wl,-z,defs", "-lm"]
        command = [os.environ.get("CC", "cc"), "-shared", "-o", str(library), *objects, *options]
        subprocess.run(command, check=True)


def build_library(library: Path) -> None:
    from steinhaus.base.threads import default_thread_count
    from steinhaus.jit import ahead

    jobs = ahead.listed()
    print(f"Building {library.name} from {len(jobs)} variants", file=sys.stderr, flush=True)
    codes = list(ahead.compile_all(jobs, True, default_thread_count()))
    # Short names keep the linker's command within Windows' limit.
    objects = [f"{number}.o" for number in range(len(codes))]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, code in zip(objects, codes, strict=True):
            Path(name).write_bytes(code)
        _link(objects, library)


if __name__ == "__main__":
    # Not by PYTHONPATH, from which pip's isolation removes the folder of an editable install.
    sys.path.insert(0, str(_SOURCES))
    build_library(Path(sys.argv[1]).resolve())
