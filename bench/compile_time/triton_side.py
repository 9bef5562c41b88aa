"""Compiles the Triton likes of examples/gemm.mlir and examples/attention.mlir to PTX, and prints the times.

Usage: triton_side.py KERNEL COUNT. The import is not timed, ptxas is not run, and no GPU is needed.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource


@triton.jit
def gemm(a: tl.tensor_descriptor, b: tl.tensor_descriptor, c: tl.tensor_descriptor) -> None:
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 256
    total = tl.zeros((128, 256), tl.float32)
    for k in range(0, a.shape[1], 64):
        total = tl.dot(a.load([row, k]), b.load([column, k]).T, total)
    c.store([row, column], total.to(tl.bfloat16))


@triton.jit
def attention(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    o: tl.tensor_descriptor,
    length: tl.tensor,
    scale: tl.tensor,
) -> None:
    first, base = tl.program_id(0) * 128, tl.program_id(1) * length
    query, rows = q.load([base + first, 0]), first + tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    peak, norm = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), tl.float32)
    for start in range(0, first + 128, 128):
        scores = tl.dot(query, k.load([base + start, 0]).T) * (scale * 1.44269504)
        scores = tl.where(start + tl.arange(0, 128)[None, :] <= rows[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        norm, peak = norm * decay + tl.sum(weights, 1), new_peak
        total = tl.dot(weights.to(tl.bfloat16), v.load([base + start, 0]), total * decay[:, None])
    o.store([base + first, 0], (total / norm[:, None]).to(tl.bfloat16))


def tiles(rows: int, columns: int) -> str:
    return f"tensordesc<bf16[{rows},{columns}]>"


KERNELS = {
    "gemm": (gemm, {"a": tiles(128, 64), "b": tiles(256, 64), "c": tiles(128, 256)}),
    "attention": (attention, {**dict.fromkeys("qkvo", tiles(128, 128)), "length": "i32", "scale": "fp32"}),
}


def compile_once(name: str) -> dict[str, float]:
    kernel, signature = KERNELS[name]
    wall, cpu = time.perf_counter(), time.process_time()
    options = {"num_warps": 8, "num_stages": 3}
    compiled = triton.compile(ASTSource(kernel, signature), GPUTarget("cuda", 90, 32), options)
    times = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    if "wgmma" not in compiled.asm["ptx"]:
        sys.exit("Triton's PTX does not use the tensor cores, so it is not a like kernel")
    return times


def main() -> None:
    CUDABackend.make_cubin = lambda *_: b""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1")
        runs = [compile_once(sys.argv[1]) for _ in range(int(sys.argv[2]))]
    print(json.dumps({"runs": runs}))


if __name__ == "__main__":
    main()
