"""A command's first run from source, shortened by compiling on a second core too.

Numba compiles one kernel at a time in a process, and each only when it is called. So another
process compiles those that come last, and the command finds them in the cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def marker(warm_up: str) -> Path:
    """Return the file which says that the cache holds a list, for this release and level."""
    from steinhaus import __version__
    from steinhaus.jit import cache, fingerprint

    return cache.prepare() / f"{warm_up}-{fingerprint.fingerprint(__version__)}"


def _is_due(warm_up: str) -> bool:
    from steinhaus.base.threads import default_thread_count
    from steinhaus.jit.dispatch import library

    return library() is None and not marker(warm_up).exists() and default_thread_count() > 1


@contextmanager
def compiling_ahead(*warm_ups: str) -> Iterator[None]:
    """Compile these lists of `console.warm_up` in another process, unless that is done."""
    with ExitStack() as stack:
        # With no usable cache, or no second process, the command compiles all that it needs.
        with suppress(OSError, ImportError):
            if due := list(filter(_is_due, warm_ups)):
                # -P keeps the user's folder off the path.
                command = [sys.executable, "-P", "-m", "steinhaus.console.warm_up", *due]
                quiet = subprocess.DEVNULL
                process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                stack.callback(stack.enter_context(process).kill)
        yield
