"""LLVM's description of the processor level."""

import sys

from llvmlite import binding

from steinhaus.jit.cpu import IS_X86, LEVEL

#: Whether LLVM loads the same objects that a linker takes. Elsewhere it gets Numba's settings.
LOADS_LINKABLE = sys.platform == "linux"


def target_machine(is_linkable: bool) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple = binding.get_process_triple()
    if is_linkable and sys.platform == "darwin":  # or it would need the release that compiled it
        triple = f"{triple.partition('-')[0]}-apple-macosx11.0"
    return binding.Target.from_triple(triple).create_target_machine(
        cpu=LEVEL.model,
        features=LEVEL.features,
        opt=3,
        reloc="pic" if is_linkable else "static" if IS_X86 else "default",
        codemodel="small" if is_linkable else "jitdefault",
        jit=not is_linkable,
    )
