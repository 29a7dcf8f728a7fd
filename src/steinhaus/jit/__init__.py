"""How kernels are declared, compiled and cached. Only this package uses Numba and LLVM."""
