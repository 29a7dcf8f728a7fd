"""The processor level that kernels are compiled for, and what they need to know about it."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__

# `platform.machine` names the hardware, also for an x86-64 Python that Windows emulates on Arm.
IS_X86: bool = __cpu_features__["SSE2"]
IS_ARM: bool = __cpu_features__["ASIMD"]
_WINDOWS_DOT_PRODUCTS = 43  # PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE


class Level(NamedTuple):
    """A family of processors that run the same machine code."""

    name: str
    model: str  # LLVM's name of the least such processor
    features: str  # LLVM's names of further instructions, and of those that `jit.codegen` asks for
    needs: str  # NumPy's names of the instructions
    width: int
    is_in_wheel: bool


_V3, _V4 = "AVX2 FMA3 X86_V3", "AVX2 FMA3 X86_V3 AVX512_SKX"
_X86 = (
    Level("avx512vnni", "x86-64-v4", "+avx2,+avx512f,+avx512vnni", f"{_V4} AVX512VNNI", 16, True),
    Level("avx512", "x86-64-v4", "+avx2,+avx512f", _V4, 16, False),
    Level("avxvnni", "x86-64-v3", "+avx2,+avxvnni", _V3, 8, False),
    Level("avx2", "x86-64-v3", "+avx2", _V3, 8, True),
    Level("baseline", "x86-64", "", "", 4, True),
)
# NEON has twice as many registers as AVX2, so pairs of them stand in for one.
_ARM = (
    Level("dotprod", "generic", "+neon,+dotprod", "ASIMDDP", 8, True),
    Level("neon", "generic", "+neon", "", 8, True),
)
_OTHER = (Level("baseline", "generic", "", "", 4, True),)

#: The levels of this architecture, best first.
LEVELS = _X86 if IS_X86 else _ARM if IS_ARM else _OTHER


def library_path(level: Level) -> Path:
    """Return where a wheel keeps the kernels of a level."""
    return Path(__file__).with_name(f"kernels-{level.name}.{'dll' if os.name == 'nt' else 'so'}")


def runs_here(level: Level) -> bool:
    # NumPy asks the system about Arm's dot products only on Linux and BSD.
    if level.name == "dotprod" and sys.platform == "darwin":
        return True
    if level.name == "dotprod" and sys.platform == "win32":
        return bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(_WINDOWS_DOT_PRODUCTS))
    # Older releases of NumPy do not know the name X86_V3.
    if not all(__cpu_features__.get(name, True) for name in level.needs.split()):
        return False
    if level.name == "avxvnni":  # which NumPy does not report
        if not importlib.util.find_spec("llvmlite"):
            return False
        from llvmlite.binding import get_host_cpu_features

        return bool(get_host_cpu_features().get("avxvnni"))
    return True


def _choose_level() -> Level:
    if name := os.environ.get("STEINHAUS_CPU"):
        by_name = {level.name: level for level in LEVELS}
        if name not in by_name:
            raise ValueError(f"STEINHAUS_CPU must be one of {', '.join(by_name)}, not {name!r}.")
        return by_name[name]
    shipped = [level for level in LEVELS if library_path(level).exists()]
    return next(filter(runs_here, [*shipped, *LEVELS]))


LEVEL = _choose_level()
FEATURES = frozenset(LEVEL.features.split(","))

#: float32 values in a register. Any width runs on any processor, which is how tests cover them.
WIDTH = int(os.environ.get("STEINHAUS_VECTOR_WIDTH") or LEVEL.width)
if WIDTH not in (4, 8, 16):
    raise ValueError(f"STEINHAUS_VECTOR_WIDTH must be 4, 8 or 16, not {WIDTH}.")

#: Whether kernels check every index.
CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")

#: Rows in a tile. Two registers by six centres fill AVX2's sixteen registers.
LANES = 2 * WIDTH

_USES_VNNI = bool(FEATURES & {"+avx512vnni", "+avxvnni"}) and LEVEL.width >= WIDTH
USES_SDOT = "+dotprod" in FEATURES

#: Integers that the screen packs into a 32-bit word and multiplies in one instruction.
INTEGERS_PER_WORD = 4 if _USES_VNNI or USES_SDOT else 2

#: What is added to each integer of a tile. VNNI wants that side unsigned; SDOT wants both signed.
TILE_OFFSET = 128 if _USES_VNNI else 0

#: Only x86 has 16-bit products that are faster than float32 ones.
SCREEN_PAYS = IS_X86 or USES_SDOT
