"""How kernels are declared, compiled and loaded. Only `jit.codegen` uses Numba."""
