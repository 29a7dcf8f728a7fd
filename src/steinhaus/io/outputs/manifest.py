"""The hidden list of the files that were written into a folder, and of what they held then.

A line has a name, a run's number and a description, with tabs between them. The description is the
other fields of `Entry`, with spaces between them; version 0.2.0 wrote only the first two.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

MANIFEST = ".steinhaus-outputs"


class Entry(NamedTuple):
    run: int  # shared by the files that were written together
    size: str
    stamp: str  # the content's hash, or 0.2.0's time
    job: str = ""
    origin: str = ""  # a hash that tells inputs apart without naming them
    allowed: str = ""  # the widest mode that the inputs allowed, in octal

    def matches(self, path: Path) -> bool:
        """Return whether the file is there, and as it was written."""
        if not os.path.isfile(path) or str(path.stat().st_size) != self.size:  # noqa: PTH113
            return False
        return self.stamp == (content_hash(path) if self.job else str(path.stat().st_mtime_ns))


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_name(name: str) -> bool:
    """Return whether a name stays in its folder. A list of names may come with a download."""
    return Path(name).name == name and name not in ("", "..") and "\0" not in name


def read_manifest(folder: Path) -> dict[str, Entry]:
    path = folder / MANIFEST
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return {}
    entries = {}
    for line in path.read_text("utf-8", "surrogateescape").split("\n"):
        name, run, description, *_ = *line.rsplit("\t", 2), "", ""
        if is_plain_name(name):
            number = int(run[:9]) if run.isdecimal() else 0
            entries[name] = Entry(number, *[*description.split(), "", ""][:5])
    return entries


def is_writable(folder: Path) -> bool:
    """Return False for another user's manifest in a folder that, like /tmp, protects it."""
    if sys.platform == "win32" or not (folder / MANIFEST).exists():
        return True
    owners = 0, folder.stat().st_uid, (folder / MANIFEST).lstat().st_uid
    return not folder.stat().st_mode & stat.S_ISVTX or os.geteuid() in owners


def write_manifest(folder: Path, entries: Mapping[str, Entry]) -> None:
    lines = (f"{name}\t{run}\t{' '.join(rest)}\n" for name, (run, *rest) in sorted(entries.items()))
    (folder / MANIFEST).write_text("".join(lines), "utf-8", "surrogateescape")


def written_files(folder: Path) -> list[str]:
    return list(read_manifest(folder))
