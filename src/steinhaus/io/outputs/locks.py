"""Locks that the system releases when their holder dies."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

LOCK = ".steinhaus-lock"


@contextlib.contextmanager
def locked(path: Path, patience: float = 0) -> Iterator[bool]:
    """Yield whether we got the lock of a folder, or of a file that is made for the purpose.

    It waits `patience` seconds for another holder, and not at all where locks do not work.
    """
    deadline = time.monotonic() + patience
    handle = None
    while handle is None:
        try:
            handle = _acquire(path)
        except OSError as error:
            is_held = isinstance(error, BlockingIOError | FileExistsError)
            if not is_held or time.monotonic() >= deadline:
                break
            time.sleep(0.01)
    try:
        yield handle is not None
    finally:
        if handle is not None:
            os.close(handle)


if sys.platform == "win32":

    def _acquire(path: Path) -> int:
        # Windows deletes a temporary file when its last handle closes.
        file = path / LOCK if path.is_dir() else path
        with contextlib.suppress(OSError):  # this opens only what a power failure left behind
            file.open("rb").close()
            file.unlink()
        return os.open(file, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)

else:
    import fcntl

    def _acquire(path: Path) -> int:
        # NFS locks only what is open for writing.
        flags = os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        handle = os.open(path, flags, 0o600)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BaseException:
            os.close(handle)
            raise
        return handle
