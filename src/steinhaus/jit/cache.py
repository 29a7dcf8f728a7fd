"""A disk cache of compiled kernels in which every failure counts as a miss.

Numba's own cache does not notice edits to a callee in another file, raises on a read-only home
or a truncated file, and shares one index file between racing processes.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType

import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext
from numba.core.types import Type

from steinhaus import __version__
from steinhaus.jit.cpu import FEATURES, WIDTH
from steinhaus.jit.fingerprint import COMPILER, describe_type, fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _private_folder() -> Path:
    """Return the cache folder. It holds machine code, so other users must not write to it."""
    chosen = os.environ.get("STEINHAUS_CACHE_DIR")
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    folder = Path(chosen or Path(home or Path.home() / ".cache") / "steinhaus")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {folder}.")
    return folder


def _entry(name: str, *key: object) -> Path:
    versions = sys.version, numba.__version__, np.__version__
    whole_key = repr((key, versions, WIDTH, numba.config.BOUNDSCHECK))
    return _private_folder() / f"{name}-{hashlib.sha256(whole_key.encode()).hexdigest()[:32]}"


def marker(name: str) -> Path:
    """Return a path in the cache that changes with the release, compiler and processor."""
    return _entry(name, sorted(FEATURES), __version__, COMPILER)


class KernelCache(caching.NullCache):
    """One file for each kernel, argument types, processor and version of the code."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def _path(self, signature: Sequence[Type], context: CPUContext) -> Path:
        key = [*map(describe_type, signature)], context.codegen().magic_tuple()
        return _entry(self._function.__qualname__, key, fingerprint(self._function))

    def load_overload(self, signature: Sequence[Type], context: CPUContext) -> CompileResult | None:
        with contextlib.suppress(OSError, RuntimeError):
            content = self._path(signature, context).read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Sequence[Type], compiled: CompileResult) -> None:
        payload = serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError, RuntimeError):
            path = self._path(signature, compiled.target_context)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
