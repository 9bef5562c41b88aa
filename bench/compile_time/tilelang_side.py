"""Times the TileLang likes of examples/gemm.mlir and examples/attention.mlir from source to cubin.

Usage: tilelang_side.py KERNEL. The import is not timed. It needs nvcc, but no GPU.
"""

import json
import os
import sys
import time

import tilelang
import tilelang.language as T
from tvm.target import Target

SIZE = 4096
HEADS = (4, 16, SIZE, 128)


def gemm() -> object:
    matrix = (SIZE, SIZE)

    @T.prim_func
    def kernel(
        a: T.Tensor(matrix, "bfloat16"), b: T.Tensor(matrix, "bfloat16"), c: T.Tensor(matrix, "bfloat16")
    ) -> None:
        with T.Kernel(SIZE // 128, SIZE // 256, threads=256) as (m, n):
            left, right = T.alloc_shared((128, 64), "bfloat16"), T.alloc_shared((256, 64), "bfloat16")
            total = T.alloc_fragment((128, 256), "float32")
            T.clear(total)
            for k in T.Pipelined(SIZE // 64, num_stages=3):
                T.copy(a[m * 128, k * 64], left)
                T.copy(b[n * 256, k * 64], right)
                T.gemm(left, right, total, transpose_B=True)
            T.copy(total, c[m * 128, n * 256])

    return kernel


def attention() -> object:
    tile, by_rows = (128, 128), T.GemmWarpPolicy.FullRow

    @T.prim_func
    def kernel(
        q: T.Tensor(HEADS, "bfloat16"),
        k: T.Tensor(HEADS, "bfloat16"),
        v: T.Tensor(HEADS, "bfloat16"),
        o: T.Tensor(HEADS, "bfloat16"),
        scale: T.float32,
    ) -> None:
        with T.Kernel(SIZE // 128, HEADS[1], HEADS[0], threads=256) as (m, h, b):
            query = T.alloc_shared(tile, "bfloat16")
            keys = T.alloc_shared(tile, "bfloat16")
            values = T.alloc_shared(tile, "bfloat16")
            scores = T.alloc_fragment(tile, "float32")
            weights = T.alloc_fragment(tile, "bfloat16")
            total = T.alloc_fragment(tile, "float32")
            peak = T.alloc_fragment((128,), "float32")
            decay = T.alloc_fragment((128,), "float32")
            norm = T.alloc_fragment((128,), "float32")
            sums = T.alloc_fragment((128,), "float32")
            T.copy(q[b, h, m * 128 : m * 128 + 128, :], query)
            T.clear(total)
            T.clear(norm)
            T.fill(peak, -T.infinity("float32"))
            for n in T.Pipelined(m + 1, num_stages=2):
                T.copy(k[b, h, n * 128 : n * 128 + 128, :], keys)
                T.gemm(query, keys, scores, transpose_B=True, clear_accum=True, policy=by_rows)
                for i, j in T.Parallel(*tile):
                    visible = n * 128 + j <= m * 128 + i
                    scores[i, j] = T.if_then_else(visible, scores[i, j] * scale, -T.infinity("float32"))
                T.copy(peak, decay)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i, j in T.Parallel(*tile):
                    scores[i, j] = T.exp2(scores[i, j] - peak[i])
                T.reduce_sum(scores, sums, dim=1)
                for i in T.Parallel(128):
                    decay[i] = T.exp2(decay[i] - peak[i])
                    norm[i] = norm[i] * decay[i] + sums[i]
                for i, j in T.Parallel(*tile):
                    total[i, j] *= decay[i]
                T.copy(scores, weights)
                T.copy(v[b, h, n * 128 : n * 128 + 128, :], values)
                T.gemm(weights, values, total, policy=by_rows)
            for i, j in T.Parallel(*tile):
                total[i, j] /= norm[i]
            T.copy(total, o[b, h, m * 128 : m * 128 + 128, :])

    return kernel


def cpu_time() -> float:
    """Of this process and of nvcc."""
    return sum(os.times()[:4])


def main() -> None:
    tilelang.disable_cache()
    wall, cpu = time.perf_counter(), cpu_time()
    program = {"gemm": gemm, "attention": attention}[sys.argv[1]]()
    with Target({"kind": "cuda", "arch": "sm_90a"}) as target:
        compiled = tilelang.lower(program, target=target, enable_device_compile=True)
    times = {"wall": time.perf_counter() - wall, "cpu": cpu_time() - cpu}
    if "wgmma" not in compiled.kernel_source:
        sys.exit("TileLang's code does not use the tensor cores, so it is not a like kernel")
    print(json.dumps({"runs": [times]}))


if __name__ == "__main__":
    main()
