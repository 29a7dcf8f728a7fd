"""`steinhaus compile`."""

from steinhaus.base.errors import InputError, counted
from steinhaus.console.output import Printout, working


def compile() -> Printout:
    """Compile all kernels into the cache, so that no later run waits for them.

    A platform wheel holds them already. STEINHAUS_CACHE_DIR chooses the folder, and STEINHAUS_CPU
    another processor than this one.
    """
    with working() as progress:
        from steinhaus.base.threads import default_thread_count
        from steinhaus.jit import ahead, cache, cpu
        from steinhaus.jit.on_demand import require_compiler

        listed = ahead.listed()
        jobs = [job for job in listed if not ahead.is_shipped(job)]
        summary = {"level": cpu.LEVEL.name, "in_wheel": len(listed) - len(jobs), "in_cache": 0}
        if not jobs:
            line = f"The wheel holds all kernels for {cpu.LEVEL.name}; there is nothing to compile."
            return Printout([], summary | {"cache": None}, [line], [])
        try:
            require_compiler(f"The wheel lacks kernels for {cpu.LEVEL.name}")
            folder = cache.prepare()
        except OSError as error:
            raise InputError(f"{cache.explain(error)}.") from None
        except RuntimeError as error:
            raise InputError(str(error)) from None
        from steinhaus.jit.llvm import LOADS_LINKABLE

        for done, _ in enumerate(ahead.compile_all(jobs, LOADS_LINKABLE, default_thread_count())):
            if done % 20 == 0:
                progress(f"Compiling kernel {done + 1} of {len(jobs)}")
    line = f"{folder} holds {counted(len(jobs), 'kernel')} for {cpu.LEVEL.name}."
    return Printout([], summary | {"in_cache": len(jobs), "cache": str(folder)}, [line], [])
