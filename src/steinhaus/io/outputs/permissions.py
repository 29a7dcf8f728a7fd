"""The permissions of an output: those of the file that it replaces, limited by the inputs'."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

_ACL = "system.posix_acl_access"


def set_permissions(new: Path, replaced: Path, inputs: Iterable[os.stat_result]) -> None:
    """Give a new file the replaced one's permissions, without readers that an input keeps out."""
    if replaced.is_file():
        _copy_owner_and_acl(replaced, new)
    model = (replaced if replaced.is_file() else new).stat()
    mode, group = stat.S_IMODE(model.st_mode) & 0o777, new.stat().st_gid
    for each in (model, *inputs):
        # The members of another group are among that file's "others".
        if not each.st_mode & (stat.S_IRGRP if each.st_gid == group else stat.S_IROTH):
            mode &= ~stat.S_IRWXG
        if not each.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
    with contextlib.suppress(OSError):  # FAT and some network drives have no permissions
        new.chmod(mode)


def _copy_owner_and_acl(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # anybody may choose among their groups
            os.chown(target, -1, source.stat().st_gid)
            os.chown(target, source.stat().st_uid, -1)
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.setxattr(target, _ACL, os.getxattr(source, _ACL))
