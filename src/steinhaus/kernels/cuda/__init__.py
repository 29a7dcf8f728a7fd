"""Triton kernels on bare tensors. They need the extra `gpu`; docs/gpu.md has the method."""
