"""A disk cache of compiled kernels in which every failure is a mere miss.

Numba's own cache does not notice edits to a callee in another file, raises on a read-only home
or a cut-off file, and shares one index file between racing processes.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize

from steinhaus.kernels.compiler.cpu import FEATURES, WIDTH

_KERNELS = Path(__file__).parents[1]
_KERNEL_IMPORT = re.compile(rb"^from steinhaus\.kernels\.([\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def _source_digest(path: Path) -> bytes:
    """A hash of a kernel module and of all the kernel modules that it builds on."""
    source = path.read_bytes()
    names = (name.decode().replace(".", "/") for name in _KERNEL_IMPORT.findall(source))
    imported = [_KERNELS / f"{name}.py" for name in names]
    return hashlib.sha256(b"".join([source, *map(_source_digest, imported)])).digest()


def _private_folder() -> Path:
    """The cache folder. Its files are machine code, so nobody else may be able to write there."""
    chosen = os.environ.get("STEINHAUS_CACHE_DIR")
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    folder = Path(chosen or Path(home or Path.home() / ".cache") / "steinhaus")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {folder}.")
    return folder


def _entry(name: str, *key: Any) -> Path:
    versions = sys.version, numba.__version__, np.__version__
    whole_key = repr((key, versions, WIDTH, numba.config.BOUNDSCHECK))
    return _private_folder() / f"{name}-{hashlib.sha256(whole_key.encode()).hexdigest()[:32]}"


def marker(name: str) -> Path:
    """A path in the cache that changes whenever a kernel's would."""
    return _entry(name, sorted(FEATURES), [*map(_source_digest, sorted(_KERNELS.rglob("*.py")))])


class KernelCache(caching.NullCache):
    """One file for each kernel, argument types, processor and version of the sources."""

    def __init__(self, function: Any) -> None:
        self._name = function.__qualname__
        # Read on import: by the first call, an upgrade may have replaced the files.
        self._sources: bytes | None = None
        with contextlib.suppress(OSError):
            self._sources = _source_digest(Path(function.__code__.co_filename))

    def _path(self, signature: Any, context: Any) -> Path:
        if self._sources is None:
            raise FileNotFoundError(f"{self._name} has no source file.")
        arguments = [str(argument) for argument in signature]
        return _entry(self._name, arguments, context.codegen().magic_tuple(), self._sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError, RuntimeError):
            content = self._path(signature, context).read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        payload = serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            path = self._path(signature, compiled.target_context)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
