"""What the kernels need to know about the processor that they are compiled for."""

import os
import platform

import numba
from numba.core.codegen import get_host_cpu_features

_FEATURES = numba.config.CPU_FEATURES
FEATURES = frozenset((get_host_cpu_features() if _FEATURES is None else _FEATURES).split(","))


def _natural_width() -> int:
    if "+avx512f" in FEATURES:
        return 16
    # NEON has twice as many registers as AVX2, so pairs of them stand in for one.
    return 8 if FEATURES & {"+avx", "+neon"} else 4


#: float32 values in a register. Any width runs on any processor, which is how tests cover them.
WIDTH = int(os.environ.get("STEINHAUS_VECTOR_WIDTH") or _natural_width())
if WIDTH not in (4, 8, 16):
    raise ValueError(f"STEINHAUS_VECTOR_WIDTH must be 4, 8 or 16, not {WIDTH}.")

#: Rows in a tile. Two registers by six centres fill AVX2's sixteen registers.
LANES = 2 * WIDTH

_HAS_BYTE_PRODUCTS = "+avx512vnni" in FEATURES or ("+avxvnni" in FEATURES and WIDTH < 16)

#: Integers that the screen packs into a 32-bit word and multiplies in one instruction.
INTEGERS_PER_WORD = 4 if _HAS_BYTE_PRODUCTS and _natural_width() >= WIDTH else 2

#: Elsewhere 16-bit products are no faster than float32 ones.
SCREEN_PAYS = platform.machine().lower() in ("x86_64", "amd64")
