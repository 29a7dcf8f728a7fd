"""A GPU for machines without one, which objects to much that Triton's interpreter lets pass.

- Its tensors cannot be mixed with the host's or read as NumPy arrays, and kernels take no others.
- Every load, store and atomic must fall inside a tensor that the kernel was given.
- New memory is full of rubbish.
- Products of matrices err by as much as the proof in kernels/encode.py allows, up or down.
- It counts how often the host waits for it.
"""

import contextlib
import os
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from triton.runtime import interpreter

GPU = torch.device("cuda", 0)
_UNINITIALISED = {"empty", "empty_like", "new_empty"}
# The same for each step of a long product, so that its errors add up.
_SIGNS = np.random.default_rng(0).choice([-1, 1], (128, 128))
_READS = {"item", "tolist", "nonzero", "__bool__", "__int__", "__float__", "__index__"}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda = GPU, True


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda"))


class MockGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.free_bytes, self.waits, self.bytes_to_host = 2**30, 0, 0
        self._bounds = np.empty((2, 0), np.uint64)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        was_there = any(isinstance(tensor, OnGpu) for tensor in tensors)
        if name == "copy_":
            was_there = isinstance(args[0], OnGpu)
        elif was_there:
            assert all(isinstance(tensor, OnGpu) for tensor in tensors), f"{name} mixes devices"
            assert name not in ("numpy", "__array__", "pin_memory"), f"{name} on the GPU"
        if name == "pin_memory":
            return args[0].clone()
        target = "cpu" if name == "cpu" else kwargs.pop("device", None)
        if name == "to" and len(args) > 1 and _is_device(args[1]):
            target, args = args[1], (args[0], "cpu", *args[2:])
        is_there = was_there if target is None else torch.device(target).type == "cuda"
        is_masked = name == "__getitem__" and tensors[-1].dtype == torch.bool and len(tensors) > 1
        crosses = name in ("to", "cpu") and is_there != was_there
        self.waits += crosses or (was_there and (name in _READS or is_masked))
        result = function(*args, **kwargs)
        if crosses:
            self.bytes_to_host += result.nbytes * was_there
            result = result.clone()
        if name in _UNINITIALISED:
            result.fill_(float("nan") if result.is_floating_point() else 2**30)
        kind = OnGpu if is_there else torch.Tensor
        return tree_map_only(torch.Tensor, lambda tensor: tensor.as_subclass(kind), result)

    def _launcher(self, run):
        def launch(kernel, *arguments, **options):
            tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
            assert all(type(each) in (OnGpu, int, float) for each in arguments)
            assert options["grid"][0] > 0
            with torch._C.DisableTorchFunction(), np.errstate(all="ignore"):
                assert all(each.is_contiguous() for each in tensors)
                spans = [(each.data_ptr(), each.data_ptr() + each.nbytes) for each in tensors]
                self._bounds, self._patched = np.array(spans, np.uint64).T, set()
                run(kernel, *arguments, **options)

        return launch

    def _call_quickly(self, function, *arguments, **options):
        """The interpreter would patch the whole language again on each call."""
        if function.fn.__module__ not in self._patched:
            self._patched.add(function.fn.__module__)
            interpreter._patch_lang(function.fn)
        return function.rewrite()(*arguments, **options)

    def _checked(self, access, pointers_at, mask_at):
        def checked(*arguments):
            addresses = arguments[pointers_at].data[arguments[mask_at].data.astype(bool)]
            starts, ends = self._bounds
            if addresses.size:
                is_inside = (starts <= addresses.min()) & (addresses.max() < ends)
                assert is_inside.any(), "out of bounds"
            return access(*arguments)

        return checked

    def _dot(self, left, right, sums, *_):
        a, b = left.data.astype(np.float64), right.data.astype(np.float64)
        assert len(b) >= 16 and not ((abs(a) < 2**-14) & (a != 0)).any()
        most = (len(b) - 1) * 2.0**-22 * (abs(a) @ abs(b) + abs(sums.data))
        total = a @ b + sums.data + _SIGNS[: len(a), : b.shape[1]] * most
        return interpreter.TensorHandle(total.astype(np.float32), sums.dtype.scalar)

    @contextlib.contextmanager
    def installed(self):
        builder, kernel = interpreter.interpreter_builder, interpreter.InterpretedFunction
        generator = torch.Generator
        cuda = {
            "is_available": lambda: True,
            "current_device": lambda: 0,
            "get_device_capability": lambda gpu: (9, 0),
            "mem_get_info": lambda gpu: (self.free_bytes, self.free_bytes),
            "get_per_process_memory_fraction": lambda gpu: 1.0,
            "memory_reserved": lambda gpu: 0,
            "memory_allocated": lambda gpu: 0,
            "device_of": contextlib.nullcontext,
            "synchronize": lambda: None,
            "get_device_name": lambda: "A mock",
        }
        with (
            mock.patch.dict(os.environ, TRITON_INTERPRET="1"),
            mock.patch.multiple(torch.cuda, **cuda),
            mock.patch.object(torch.version, "cuda", "13.0"),
            mock.patch.object(torch, "Generator", lambda device: generator()),
            mock.patch.object(torch, "autocast", lambda *_, **__: contextlib.nullcontext()),
            mock.patch.object(kernel, "run", self._launcher(kernel.run)),
            mock.patch.object(kernel, "__call__", lambda *a, **k: self._call_quickly(*a, **k)),
            mock.patch.multiple(
                builder,
                create_masked_load=self._checked(builder.create_masked_load, 0, 1),
                create_masked_store=self._checked(builder.create_masked_store, 0, 2),
                create_atomic_rmw=self._checked(builder.create_atomic_rmw, 1, 3),
                create_dot=self._dot,
            ),
            self,
        ):
            yield self
