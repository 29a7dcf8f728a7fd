"""The kernels that each kind of command needs late, which `console.precompile` compiles ahead."""

import sys

from steinhaus.console.precompile import marker
from steinhaus.jit import ahead
from steinhaus.jit.signatures import Variant, parse

_FLOAT_WORDS = "centers.words=float32[2] codes.words=float32[2]"
_FLOAT64 = "rows=float64[2] matrix=float64[2] centers.values=float64[2] model.factors=float64[4] "
_FLOAT64 += _FLOAT_WORDS
_FLOAT32 = f"rows=float32[2] centers.values=float32[2] {_FLOAT_WORDS}"
_SPARSE = "rows=steinhaus.core.layouts.Csr rows.data=float32[1]"
_SCREENED = "rows=float32[2] centers.values=float32[2] centers.words=int32[2] work.words=int32[2]"
_MEANS = "assign_all tally_moves move_centers distances_to_own"

#: The types by which the variants are chosen, and the kernels in the order of compiling.
WARM_UPS = {
    "table": (_FLOAT64, f"{_MEANS} run_sweeps label_directly try_swaps"),
    "pixels": (_FLOAT32, f"{_MEANS} assign_by_margins"),
    "texts": (_SPARSE, "try_swaps sweep_sparse_rows find_runners_up move_sparse_centers"),
    "means": (_FLOAT64, f"assign_by_margins {_MEANS}"),
    "vectors": (_SCREENED, "find_landmarks assign_near_landmarks bound_distances distances_to_own"),
    "mixture": (_FLOAT64, "sum_responsibilities describe_rows"),
}


def _agree(variant: Variant, wanted: Variant) -> bool:
    shared = variant.keys() & wanted.keys()
    return bool(shared) and all(variant[path] == wanted[path] for path in shared)


def jobs_of(warm_up: str) -> list[ahead.Job]:
    types, kernels = WARM_UPS[warm_up]
    listed, wanted = ahead.listed(), parse(types)
    return [
        (name, variant)
        for kernel in kernels.split()
        for name, variant in listed
        if name.endswith(f".{kernel}") and _agree(variant, wanted)
    ]


if __name__ == "__main__":
    from steinhaus.jit.llvm import LOADS_LINKABLE

    for warm_up in sys.argv[1:]:
        for job in jobs_of(warm_up):
            ahead.compile_one(job, LOADS_LINKABLE)
        marker(warm_up).touch()
