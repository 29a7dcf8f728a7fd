"""A command's first run, shortened by compiling on a second core too.

Numba compiles one kernel at a time in a process, and each only when it is called. So another
process compiles those that come last, and the command finds them in the cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


def _is_due(rehearsal: str) -> bool:
    from steinhaus.base.threads import default_thread_count
    from steinhaus.jit.cache import marker

    return not marker(rehearsal).exists() and default_thread_count() > 1


@contextmanager
def compiling_ahead(*rehearsals: str) -> Iterator[None]:
    """Run those of these `console.warm_up` that have not yet run, in another process."""
    with ExitStack() as stack:
        # With no usable cache, or no helper, the command compiles all that it needs.
        with suppress(OSError, RuntimeError):
            if due := list(filter(_is_due, rehearsals)):
                # -P keeps the user's folder off the path.
                command = [sys.executable, "-P", "-m", "steinhaus.console.warm_up", *due]
                quiet = subprocess.DEVNULL
                helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
                stack.callback(stack.enter_context(helper).kill)
        yield
