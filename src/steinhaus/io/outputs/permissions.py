"""The permissions of an output: those of the file that it replaces, limited by the inputs'."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

_ACL = "system.posix_acl_access"


def allowed_by(files: Iterable[os.stat_result], group: int) -> int:
    """Return the widest mode for a file of this group that lets in nobody whom those keep out."""
    mode = 0o777
    for file in files:
        # The members of another group are among that file's "others".
        if not file.st_mode & (stat.S_IRGRP if file.st_gid == group else stat.S_IROTH):
            mode &= ~stat.S_IRWXG
        if not file.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
    return mode


def set_permissions(new: Path, replaced: Path, inputs: Iterable[os.stat_result] = ()) -> None:
    """Give a new file the replaced one's permissions, without readers that an input keeps out."""
    if replaced.is_file():
        _copy_owner_and_acl(replaced, new)
    model, group = (replaced if replaced.is_file() else new).stat(), new.stat().st_gid
    limits = [*inputs] if model.st_gid == group else [*inputs, model]
    with contextlib.suppress(OSError):  # FAT and some network drives have no permissions
        new.chmod(model.st_mode & allowed_by(limits, group))


def _copy_owner_and_acl(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # anybody may choose among their groups
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setxattr(target, _ACL, os.getxattr(source, _ACL))
