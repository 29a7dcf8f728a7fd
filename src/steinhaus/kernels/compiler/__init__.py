"""How kernels are declared, vectorised, compiled and cached."""
