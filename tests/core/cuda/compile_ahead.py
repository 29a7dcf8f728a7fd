"""Compile, with no GPU, what the host code launches, and print each kernel's needs as JSON.

    python -m tests.core.cuda.compile_ahead 90 float32:3:weighted float16:768

The real host code runs on tensors in host memory. Its launches are compiled and not run, so the
types, constants and alignments are those that Triton would see on that GPU.
"""

import json
import re
import subprocess
import sys
import tempfile
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from steinhaus.core.centers import CenterSet
from steinhaus.core.cuda import labellers, passes
from steinhaus.core.cuda.dataset import CudaDataset
from steinhaus.core.cuda.device import upload

HOST = torch.device("cpu")


class AbsentGpu:
    def __init__(self, capability):
        self.target = GPUTarget("cuda", capability, 32)

    def get_current_target(self):
        return self.target

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def launch_everything(dtype, n_columns, is_weighted, n_rows, n_centers, first_row):
    rows = torch.rand((first_row + n_rows, n_columns)).to(dtype)[first_row:]
    with mock.patch.object(CudaDataset, "_measure_magnitudes", return_value=(1.0, 0.1)):
        data = CudaDataset(rows, HOST, np.full(n_rows, 0.3) if is_weighted else None)
    with mock.patch("steinhaus.core.cuda.rows.measure_magnitudes", return_value=(1, 1)):
        data._measure_magnitudes()
    points = data.points(np.arange(n_centers))
    partition = data.partition(CenterSet.at(data, points), "auto")
    partition.assign()
    partition._note_shifts(slice(None), np.ones(1))
    partition.assign()
    partition.measure_cost()
    passes.nearest_centers(data, upload(points, HOST))
    list(passes.distance_tables(data, upload(points, HOST)))


def describe(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ptx = kernel.asm["ptx"]
    return {
        "name": kernel.name,
        "rows": kernel.src.signature.get("rows"),
        "constants": list(kernel.src.constants.values()),
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled": int(re.search(r"STACK:(\d+)", usage)[1]),
        "shared": kernel.metadata.shared,
        "instructions": sorted(set(re.findall(r"^\s*(?:@\S+\s+)?([a-z][\w.:]+)\s", ptx, re.M))),
    }


def compile_all(capability, cases):
    triton.runtime.driver.set_active(AbsentGpu(capability))
    compiled, run = {}, triton.JITFunction.run

    def compile_only(self, *arguments, warmup, **options):
        kernel = run(self, *arguments, warmup=True, **options)
        compiled[kernel.hash] = kernel

    with (
        mock.patch.object(triton.JITFunction, "run", compile_only),
        mock.patch.object(labellers, "_ROWS_PER_ANCHOR", 100),
        mock.patch("steinhaus.core.cuda.partition.download", lambda found: np.zeros(len(found))),
    ):
        for case in cases:
            dtype, n_columns, *options = case.split(":")
            kind = getattr(torch, dtype), int(n_columns), "weighted" in options
            launch_everything(*kind, n_rows=1024, n_centers=256, first_row=0)
            # Other sizes and addresses must find the same kernels.
            count = len(compiled)
            launch_everything(*kind, n_rows=1, n_centers=1, first_row=1)
            launch_everything(*kind, n_rows=777, n_centers=33, first_row=3)
            assert len(compiled) == count, [kernel.name for kernel in compiled.values()][count:]
    return list(compiled.values())


if __name__ == "__main__":
    print(json.dumps([describe(kernel) for kernel in compile_all(int(sys.argv[1]), sys.argv[2:])]))
