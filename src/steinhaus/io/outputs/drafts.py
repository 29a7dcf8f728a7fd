"""Changing several files of a folder together, with a rollback journal as databases keep one.

A draft is a private hidden folder. `new` holds the files to come, `old` keeps those that they
replace, and the journal lists both. While the journal exists the change is unfinished, and whoever
finds it undoes the change: this run after an error or Ctrl-C, or the next one after a kill.
"""

import contextlib
import json
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from steinhaus.base.errors import InputError, option
from steinhaus.io.outputs.locks import LOCK, locked
from steinhaus.io.outputs.manifest import is_plain_name

_PREFIX = ".steinhaus-draft-"
_PATIENCE = 60  # seconds; then the holder is taken to be another program, such as flock(1)
_IS_WINDOWS = sys.platform == "win32"


class Draft:
    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, path.parent
        self.new, self.old, self.journal = path / "new", path / "old", path / "journal"

    def commit(self, names: Sequence[str], stale: Sequence[str] = ()) -> None:
        """Move these files of `new` into the folder and remove the stale ones, or do neither."""
        stamps = {name: _stamp(self.new / name) for name in [*stale, *names]}
        (self.path / "unfinished").write_text(json.dumps(stamps), "ascii")
        try:
            (self.path / "unfinished").replace(self.journal)
            for name in stamps:
                with _naming(self.folder / name):
                    self._keep_old(name, is_stale=name in stale)
            for name in names:
                with _naming(self.folder / name):
                    (self.new / name).replace(self.folder / name)
            self.journal.unlink()
        finally:
            self.roll_back()

    def _keep_old(self, name: str, is_stale: bool) -> None:
        if not os.path.lexists(target := self.folder / name):
            return
        # A second link leaves the name in use throughout. On Windows, moving finds a file that is
        # open elsewhere before anything is replaced.
        if not is_stale and not _IS_WINDOWS:
            with contextlib.suppress(OSError, NotImplementedError):
                return os.link(target, self.old / name, follow_symlinks=False)
        target.replace(self.old / name)

    def roll_back(self) -> None:
        """Undo an unfinished change. This may be interrupted too, and then be repeated."""
        if not self.journal.exists():
            return
        for name, stamp in self._read_journal().items():
            target, new, old = self.folder / name, self.new / name, self.old / name
            with _naming(target):
                # A file that somebody edited after a kill has another stamp, and stays.
                if stamp and stamp == _stamp(target) and not new.exists():
                    target.replace(new)
                if os.path.lexists(old) and not os.path.lexists(target):
                    old.replace(target)
        self.journal.unlink()

    def _read_journal(self) -> dict[str, str]:
        try:
            stamps = dict(json.loads(self.journal.read_bytes()))
            return {name: stamp for name, stamp in stamps.items() if is_plain_name(name)}
        except (ValueError, TypeError):  # cut short by a power failure
            return {}

    def discard(self) -> None:
        if self.journal.exists():
            return  # the next run needs the old files
        if _IS_WINDOWS:  # which deletes no read-only file
            for path in self.path.glob("*/*"):
                with contextlib.suppress(OSError):
                    path.chmod(stat.S_IWRITE)
        shutil.rmtree(self.path, ignore_errors=True)


def _stamp(path: Path) -> str:
    return f"{path.stat().st_size} {path.stat().st_mtime_ns}" if path.is_file() else ""


@contextlib.contextmanager
def _naming(target: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"cannot replace {str(target)!r}, which is open in another program or protected; "
            f"close it, or use another {option('out')}"
        ) from error


def check_not_open(target: Path) -> None:
    """Refuse a file that Windows will not let go, such as one that Excel shows."""
    if _IS_WINDOWS and target.is_file() and os.access(target, os.W_OK):
        with _naming(target):
            target.open("r+b").close()


@contextlib.contextmanager
def settled(folder: Path) -> Iterator[None]:
    """Keep other runs from changing the folder, and undo what killed ones left unfinished."""
    with locked(folder, _PATIENCE):
        for path in folder.glob(f"{_PREFIX}*"):
            if _is_ours(path):
                with locked(path / LOCK) as is_abandoned:
                    if is_abandoned:
                        Draft(path).roll_back()
                if is_abandoned:
                    Draft(path).discard()
        yield


def _is_ours(draft: Path) -> bool:
    """Return whether this user made the draft. A link could lead out of the folder."""
    with contextlib.suppress(OSError):
        is_own = sys.platform == "win32" or draft.stat().st_uid == os.geteuid()
        return is_own and not any(map(Path.is_symlink, (draft, *draft.iterdir())))
    return False


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """Yield a draft in the folder. A failure leaves neither it nor a folder made for it."""
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            with settled(folder):
                draft = Draft(folder / f"{_PREFIX}{secrets.token_hex(4)}")
                # Windows' files keep the access list of the folder in which they were made, so
                # a private draft would close the outputs to all others who share the folder.
                draft.path.mkdir(0o777 if _IS_WINDOWS else 0o700)
                stack.callback(draft.discard)
                stack.enter_context(locked(draft.path / LOCK))
            draft.new.mkdir()
            draft.old.mkdir()
            yield draft
    except OSError as error:
        raise InputError(
            f"cannot write to {str(folder)!r}: {error.strerror}; use another {option('out')}"
        ) from error
    finally:
        for path in created:  # only succeeds where a failure left them empty
            with contextlib.suppress(OSError):
                path.rmdir()
