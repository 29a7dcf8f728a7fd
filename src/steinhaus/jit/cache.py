"""A disk cache of compiled kernels. A damaged entry is a miss, and an unusable folder a warning.

It holds machine code, so an entry counts only if nobody but this user or root can have written it.
"""

import functools
import hashlib
import os
import tempfile
import warnings
from pathlib import Path

import platformdirs

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    chosen = os.environ.get("STEINHAUS_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("steinhaus", appauthor=False))


def _check_owner(status: os.stat_result) -> None:
    if hasattr(os, "geteuid") and (
        status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022
    ):
        raise PermissionError("other users can write to it")


def prepare() -> Path:
    """Create the folder and return it. Raise OSError unless entries can be stored there."""
    folder().mkdir(mode=0o755, parents=True, exist_ok=True)
    _check_owner(folder().stat())
    tempfile.TemporaryFile(dir=folder()).close()
    return folder()


def explain(error: OSError) -> str:
    return (
        f"The kernel cache {folder()} cannot be used ({error.strerror or error}). "
        "Set STEINHAUS_CACHE_DIR to a folder that only you can write to"
    )


@functools.cache
def _warn_once(problem: str) -> None:
    warnings.warn(f"{problem}, or every run compiles anew.", RuntimeWarning, stacklevel=2)


def read(name: str) -> bytes | None:
    try:
        _check_owner(folder().stat())
        with (folder() / name).open("rb") as file:
            _check_owner(os.fstat(file.fileno()))
            checksum, code = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:  # `write` follows, and replaces the entry or says why it cannot
        return None
    return code if hashlib.sha256(code).digest() == checksum else None


def write(name: str, code: bytes) -> None:
    try:
        with tempfile.TemporaryDirectory(dir=prepare()) as scratch:
            draft = Path(scratch, name)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.chmod(0o644)
            draft.replace(folder() / name)
    except OSError as error:
        _warn_once(explain(error))
