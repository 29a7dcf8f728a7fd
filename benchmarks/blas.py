"""The best BLAS kernels that this processor has, for every rival.

The OpenBLAS in faiss's wheel is older than some processors, and falls back to SSE on those.
"""

import os
from pathlib import Path


def choose_kernels() -> None:
    """Call this before any OpenBLAS is loaded."""
    for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(variable, None)
    processor = Path("/proc/cpuinfo")
    flags = set(processor.read_text().split()) if processor.exists() else set()
    if flags & {"avx512vl", "avx2"}:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if "avx512vl" in flags else "Haswell"


def describe_kernels() -> str:
    import threadpoolctl

    loaded = (info for info in threadpoolctl.threadpool_info() if info["user_api"] == "blas")
    return ", ".join(
        f"{Path(info['filepath']).parent.name}: {info.get('architecture')}" for info in loaded
    )
