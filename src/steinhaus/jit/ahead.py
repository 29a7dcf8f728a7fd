"""Compiling all listed variants ahead of time, into the cache or for a wheel."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

from steinhaus.jit import variants
from steinhaus.jit.dispatch import shipped_address
from steinhaus.jit.on_demand import object_code
from steinhaus.jit.signatures import Variant, spell

Job = tuple[str, Variant]  # with the kernel's full name


def listed() -> list[Job]:
    return [(name, variant) for name, each in variants.read().items() for variant in each]


def is_shipped(job: Job) -> bool:
    return shipped_address(variants.find_kernel(job[0]).function, job[1]) is not None


def compile_one(job: Job, is_linkable: bool) -> bytes:
    """Return a job's object file. It is meant for a process that does nothing else."""
    name, variant = job
    os.environ["STEINHAUS_COMPILE"] = "quietly"
    try:
        return object_code(variants.find_kernel(name).function, variant, is_linkable)
    except Exception as error:  # Numba's own cannot always be passed between processes
        raise RuntimeError(f"{name} does not compile for {spell(variant)}: {error}") from None


def compile_all(jobs: Sequence[Job], is_linkable: bool, n_processes: int) -> Iterator[bytes]:
    """Yield the object file of each job. Only those that the cache lacks are compiled."""
    pool = ProcessPoolExecutor(n_processes, multiprocessing.get_context("spawn"))
    try:
        # Neighbours share helpers, which a process compiles only once.
        yield from pool.map(compile_one, jobs, [is_linkable] * len(jobs), chunksize=4)
    finally:
        pool.shutdown(cancel_futures=True)
