"""TileLang programs of our own, through tile_opt.tilelang, on the simulator."""

import importlib
import os
import re
import subprocess
import sys

import pytest

import tile_opt as t

_load = importlib.import_module if os.environ.get("TILE_REQUIRE_ORACLES") else pytest.importorskip
T, torch = _load("tilelang.language"), _load("torch")
compile = importlib.import_module("tile_opt.tilelang").compile
close = torch.testing.assert_close


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def test_gemm_with_dynamic_shapes_gets_tma_and_wgmma():
    M, N, K = T.dynamic("M"), T.dynamic("N"), T.dynamic("K")

    @T.prim_func
    def gemm(A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(M, 64), T.ceildiv(N, 64), threads=128) as (m, n):
            a, b = T.alloc_shared((64, 32), "float16"), T.alloc_shared((64, 32), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.clear(acc)
            for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
                T.copy(A[m * 64, k * 32], a)
                T.copy(B[n * 64 : (n + 1) * 64, k * 32 : (k + 1) * 32], b)
                T.gemm(a, b, acc, transpose_B=True)
            T.copy(acc, C[m * 64, n * 64])

    kernel = compile(gemm, out_idx=-1, target="sm_90a")
    a, b = randn(70, 72, dtype=torch.half), randn(24, 72, dtype=torch.half)
    close(kernel(a, b).float(), a.float() @ b.float().T, atol=0.02, rtol=0.01)
    report = kernel.explain()
    assert "TMA loads" in report and "TMA stores" in report and "wgmma 64x64x32" in report
    with pytest.raises(t.LaunchError, match=r"'B' must have the shape \[24, 72\], but has \[24, 64\]"):
        kernel(a, b[:, :64].contiguous())


def test_causal_attention_is_overlapped_and_its_mask_split():
    shape = (2, 192, 64)

    @T.prim_func
    def attention(
        Q: T.Tensor(shape, "float16"),
        K: T.Tensor(shape, "float16"),
        V: T.Tensor(shape, "float16"),
        Out: T.Tensor(shape, "float16"),
    ):
        with T.Kernel(3, 2, threads=128) as (row, head):
            q, k, v = (T.alloc_shared((64, 64), "float16") for _ in range(3))
            s, o = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
            p = T.alloc_fragment((64, 64), "float16")
            peak, old, total, part = (T.alloc_fragment((64,), "float32") for _ in range(4))
            T.copy(Q[head, row * 64, 0], q)
            T.clear(o)
            T.clear(total)
            T.fill(peak, -T.infinity("float32"))
            for n in T.Pipelined(row + 1):
                T.copy(K[head, n * 64, 0], k)
                T.copy(V[head, n * 64, 0], v)
                for i, j in T.Parallel(64, 64):
                    s[i, j] = T.if_then_else(n * 64 + j <= row * 64 + i, 0, -T.infinity("float32"))
                T.gemm(q, k, s, transpose_B=True)
                T.copy(peak, old)
                T.reduce_max(s, peak, clear=False)
                for i, j in T.Parallel(64, 64):
                    s[i, j] = T.exp((s[i, j] - peak[i]) / 8)
                for i in T.Parallel(64):
                    old[i] = T.exp((old[i] - peak[i]) / 8)
                T.reduce_sum(s, part)
                for i in T.Parallel(64):
                    total[i] = total[i] * old[i] + part[i]
                for i, j in T.Parallel(64, 64):
                    o[i, j] *= old[i]
                T.copy(s, p)
                T.gemm(p, v, o)
            for i, j in T.Parallel(64, 64):
                Out[head, row * 64 + i, j] = o[i, j] / total[i]

    kernel = compile(attention, out_idx=[3], target="sm_90a", pass_configs={"tl.enable_fast_math": True})
    q, k, v = randn(3, *shape, dtype=torch.half)
    wanted = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    close(kernel(q, k, v).float(), wanted, atol=0.005, rtol=0.01)
    ptx = kernel.get_kernel_source()
    assert "ex2.approx" in ptx and re.search(r"wgmma.wait_group.sync.aligned 1", ptx)


def test_integers_keep_tilelangs_meaning():
    @T.prim_func
    def integers(X: T.Tensor((40,), "int32"), Y: T.Tensor((8, 40), "int32"), d: T.int32):
        with T.Kernel(2, threads=32) as block:
            for i in T.Parallel(32):
                at = block * 32 + i
                x = X[at]
                Y[0, at] = x // 7
                Y[1, at] = x % 8
                Y[2, at] = x // d
                Y[3, at] = x % d
                Y[4, at] = T.truncdiv(x, 4)
                Y[5, at] = T.cast(T.cast(x, "uint32") >> 28, "int32")
                Y[6, at] = T.cast(T.cast(x, "uint8") + T.uint8(200), "int32")
                Y[7, at] = X[at - 3] + X[-1]

    x = torch.arange(-300, 300, 15, dtype=torch.int32)
    shifted = torch.cat([torch.zeros(3, dtype=torch.int32), x[:-3]])
    wanted = [
        x // 7,
        x % 8,
        x // -5,
        x % -5,
        x.div(4, rounding_mode="trunc"),
        (x >> 28) & 15,
        (x + 200) & 255,
    ]
    assert compile(integers, out_idx=1)(x, -5).tolist() == torch.stack([*wanted, shifted + x[-1]]).tolist()


def test_fragments_with_any_indices():
    @T.prim_func
    def shuffled(
        X: T.Tensor((16, 32), "float32"),
        Packed: T.Tensor((16, 16), "uint8"),
        Order: T.Tensor((16,), "int32"),
        Y: T.Tensor((5, 16, 32), "float32"),
    ):
        with T.Kernel(1, threads=64):
            x, y = T.alloc_fragment((16, 32), "float32"), T.alloc_fragment((16, 32), "float32")
            packed, column = T.alloc_fragment((16, 16), "uint8"), T.alloc_fragment((16,), "float32")
            turned = T.alloc_shared((32, 16), "float32")
            T.copy(X, x)
            T.copy(Packed, packed)
            for i, j in T.Parallel(16, 32):
                Y[0, i, j] = (packed[i, j // 2] >> (j % 2 * 4)) & 15
                Y[1, i, j] = x[Order[i], 31 - j]
            T.copy(x, y)
            for i, j in T.Parallel(16, 8):
                if i > j:
                    y[i, 8 + j] = -x[i, j]
            T.reduce_absmax(T.reshape(x, (16, 32)), column, dim=1)
            for i in T.Parallel(16):
                y[i, Order[0]] = column[i]
            T.copy(y, Y[2, :, :])
            T.transpose(X, turned)
            T.cumsum(turned, dim=0, reverse=True)
            for i, j in T.Parallel(16, 32):
                Y[3, i, j] = turned[j, i]
                Y[4, i, j] = T.view(turned, (32, 32), "int16")[j, 2 * i + 1]

    x, packed = randn(16, 32), torch.arange(256, dtype=torch.uint8).view(16, 16)
    order = (torch.arange(16, dtype=torch.int32) * 5 + 3) % 16
    y = compile(shuffled, out_idx=-1)(x, packed, order)
    edited = x.clone()
    edited[:, 8:16] = torch.where(torch.arange(16)[:, None] > torch.arange(8), -x[:, :8], x[:, 8:16])
    edited[:, 3] = x.abs().amax(1)
    nibbles = torch.stack([packed & 15, packed >> 4], -1).view(16, 32).float()
    close(y[:4], torch.stack([nibbles, x[order.long()].flip(1), edited, x.flip(1).cumsum(1).flip(1)]))
    close(y[4], y[3].view(torch.int16)[:, 1::2].float())


def test_thread_code_with_divergent_loops_shuffles_and_atomics():
    @T.prim_func
    def threads(
        X: T.Tensor((64, 4), "int32"), Steps: T.Tensor((3, 64), "int32"), Counts: T.Tensor((5,), "int32")
    ):
        with T.Kernel(1, threads=64):
            thread = T.get_thread_binding()
            row, n, steps = T.alloc_local((4,), "int32"), T.alloc_var("int32"), T.alloc_var("int32", 0)
            for k in T.vectorized(4):
                row[k] = X[thread, k]
            n = row[thread % 4]
            while n != 1:
                if steps == 20:
                    break
                steps += 1
                if n % 2 == 0:
                    n = n // 2
                    continue
                n = 3 * n + 1
            Steps[0, thread] = steps
            Steps[1, thread] = T.shfl_down(steps, 3, width=16)
            Steps[2, thread] = T.warp_reduce_sum(steps)
            T.atomic_add(Counts[4], 1)
            if thread < 10:
                for k in T.serial(thread):
                    T.atomic_add(Counts[k % 4], 1)

    def collatz(n):
        steps = 0
        while n != 1 and steps < 20:
            n, steps = (3 * n + 1 if n % 2 else n // 2), steps + 1
        return steps

    x, counts = torch.arange(1, 257, dtype=torch.int32).view(64, 4), torch.zeros(5, dtype=torch.int32)
    steps = [collatz(4 * i + i % 4 + 1) for i in range(64)]
    moved = [steps[i + 3 if i % 16 < 13 else i] for i in range(64)]
    sums = [sum(steps[i // 32 * 32 :][:32]) for i in range(64)]
    assert compile(threads, out_idx=1)(x, counts).tolist() == [steps, moved, sums]
    assert counts.tolist() == [sum(k % 4 == r for i in range(10) for k in range(i)) for r in range(4)] + [64]


def ahead(copies_out):
    @T.prim_func
    def program(X: T.Tensor((3, 64), "int32"), Y: T.Tensor((64,), "int32"), Z: T.Tensor((3,), "int32")):
        with T.Kernel(1, threads=64):
            thread, kept = T.get_thread_binding(), T.alloc_fragment((3,), "int32")
            T.fill(kept, 7)
            for k in T.serial(2):
                kept[k] = X[k, thread]
            if thread % 3 == 0:
                kept[2] = X[2, thread]
            Y[thread] = kept[0] - 2 * kept[1] + kept[2]
            if copies_out:
                T.copy(kept, Z)

    return compile(program, out_idx=[1, 2])


def test_each_thread_has_its_own_copy_of_a_fragment_that_all_index_alike():
    x = torch.arange(192, dtype=torch.int32).view(3, 64) ** 2
    last = torch.where(torch.arange(64) % 3 == 0, x[2], 7)
    assert ahead(copies_out=False)(x)[0].tolist() == (x[0] - 2 * x[1] + last).tolist()
    with pytest.raises(t.CompileError, match="each thread writes its own value to this element of 'kept'"):
        ahead(copies_out=True)


def test_two_kernels_a_workspace_a_reducer_and_strides():
    rows, stride = T.dynamic("rows"), T.dynamic("stride")

    @T.prim_func
    def centre(X: T.StridedTensor((rows, 24), (stride, 1), "float32"), Y: T.Tensor((rows, 24), "float32")):
        Means = T.alloc_global((rows,), "float32")
        with T.Kernel(T.ceildiv(rows, 4), threads=32) as block:
            sums, total = T.alloc_reducer((4,), "float32"), T.alloc_fragment((4,), "float32")
            T.reducer_init(sums)
            for i, j in T.Parallel(4, 24):
                T.reducer_update(sums[i], X[block * 4 + i, j] / 24)
            T.finalize_reducer(sums, total)
            T.copy(total, Means[block * 4])
        with T.Kernel(2, threads=32) as block:
            for half, column in T.Persistent([2, 3], 2, block):
                for i, j in T.Parallel(rows, 4):
                    Y[i, column * 8 + half * 4 + j] = X[i, column * 8 + half * 4 + j] - Means[i]

    x = randn(75, 30)[:, 1:25]
    close(compile(centre, out_idx=1)(x), x - x.mean(1, keepdim=True))


def test_warp_specialization_with_tma_and_wgmma():
    @T.prim_func
    def gemm(
        A: T.Tensor((64, 160), "float16"), B: T.Tensor((160, 64), "float16"), C: T.Tensor((64, 64), "float32")
    ):
        with T.Kernel(1, threads=256):
            a, b = T.alloc_shared((2, 64, 32), "float16"), T.alloc_shared((2, 32, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            barriers = T.alloc_barrier([1, 1, 128, 128])
            for k in T.serial(5):
                with T.ws(1):
                    if T.get_thread_binding() == 128:
                        T.mbarrier_wait_parity(barriers[2 + k % 2], (k // 2 + 1) % 2)
                        T.tma_copy(A[:, k * 32 : k * 32 + 32], a[k % 2, :, :], barrier=barriers[k % 2])
                        T.tma_copy(B[k * 32 : k * 32 + 32, :], b[k % 2, :, :], barrier=barriers[k % 2])
                        T.mbarrier_arrive(barriers[k % 2])
                with T.ws(0):
                    T.mbarrier_wait_parity(barriers[k % 2], k // 2 % 2)
                    T.wgmma_gemm(a[k % 2, :, :], b[k % 2, :, :], acc, clear_accum=k == 0)
                    T.wait_wgmma(0)
                    T.mbarrier_arrive(barriers[2 + k % 2])
            T.copy(acc, C)

    a, b = randn(64, 160, dtype=torch.half), randn(160, 64, dtype=torch.half)
    close(compile(gemm, out_idx=-1, target="sm_90a")(a, b), a.float() @ b.float(), atol=1e-3, rtol=1e-3)


def test_named_barriers_hand_data_between_branches():
    @T.prim_func
    def handoff(X: T.Tensor((32,), "int32"), Y: T.Tensor((32,), "int32")):
        with T.Kernel(1, threads=64):
            box, thread = T.alloc_shared((32,), "int32"), T.get_thread_binding()
            if thread < 32:
                T.sync_threads(4, 64)
                Y[thread] = box[31 - thread]
            else:
                box[thread - 32] = X[thread - 32] * 2
                T.named_barrier_arrive(4, 64)

    x = torch.arange(32, dtype=torch.int32)
    assert compile(handoff, out_idx=1)(x).tolist() == (2 * x.flip(0)).tolist()


def test_chained_tcgen05_gemms_free_their_tensor_memory():
    @T.prim_func
    def chain(
        A: T.Tensor((128, 32), "float16"), B: T.Tensor((32, 32), "float16"), C: T.Tensor((128, 32), "float32")
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((128, 32), "float16"), T.alloc_shared((32, 32), "float16")
            first, second = T.alloc_tmem((128, 32), "float32"), T.alloc_tmem((128, 32), "float32")
            narrow, part = T.alloc_tmem((128, 32), "float16"), T.alloc_fragment((128, 32), "float32")
            done = T.alloc_barrier(1)
            T.copy(A, a)
            T.copy(B, b)
            T.tcgen05_gemm(a, b, first, mbar=done, clear_accum=True)
            T.mbarrier_wait_parity(done, 0)
            T.copy(first, part)
            T.deallocate_tmem(first)
            T.copy(part, narrow)
            T.gemm(narrow, b, second, transpose_B=True, clear_accum=True)
            T.copy(second, part)
            T.copy(part, C)

    a, b = randn(128, 32, dtype=torch.half), randn(32, 32, dtype=torch.half)
    wanted = (a.float() @ b.float()).half().float() @ b.float().T
    close(compile(chain, out_idx=-1, target="sm_100a")(a, b), wanted, atol=0.05, rtol=0.01)


def pair_gemm(waits):
    @T.prim_func
    def gemm(
        A: T.Tensor((256, 64), "float16"), B: T.Tensor((64, 64), "float16"), C: T.Tensor((256, 64), "float32")
    ):
        with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
            a, b = T.alloc_shared((128, 64), "float16"), T.alloc_shared((32, 64), "float16")
            acc, out = T.alloc_tmem((128, 64), "float32"), T.alloc_fragment((128, 64), "float32")
            loaded, done = T.alloc_cluster_barrier(64), T.alloc_cluster_barrier(1)
            thread, rank = T.get_thread_binding(), T.block_rank_in_cluster()
            if thread < 32:
                T.tma_copy(A[block * 128, 0], a, barrier=loaded)
                T.tma_copy(B[rank * 32, 0], b, barrier=loaded)
                T.mbarrier_arrive(loaded, 0)
            elif thread < 64:
                if waits and rank == 0:
                    T.mbarrier_wait_parity(loaded, 0)
                T.tcgen05_gemm(a, b, acc, transpose_B=True, mbar=done, clear_accum=True, use_2cta=True)
            T.mbarrier_wait_parity(done, 0)
            T.copy(acc, out)
            T.copy(out, C[block * 128, 0])

    return compile(gemm, out_idx=-1, target="sm_100a")


def test_two_cta_gemm_and_the_report_of_its_race():
    a, b = randn(256, 64, dtype=torch.half), randn(64, 64, dtype=torch.half)
    close(pair_gemm(waits=True)(a, b), a.float() @ b.float().T, atol=1e-3, rtol=1e-3)
    with pytest.raises(t.Error, match=r"T.tcgen05_gemm\(a, b, acc"):
        pair_gemm(waits=False)(a, b)


def test_the_manual(root, run_python):
    run_python(
        re.search(r"^```python\n(.*?)^```", (root / "docs/from-tilelang.md").read_text(), re.S | re.M)[1]
    )


def test_gathered_rows_and_a_sparse_gemm():
    @T.prim_func
    def gemm(
        A: T.Tensor((64, 32), "float16"),
        E: T.Tensor((64, 2), "int32"),
        B: T.Tensor((100, 1, 64), "float16"),
        Rows: T.Tensor((64,), "int32"),
        C: T.Tensor((64, 64), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((64, 32), "float16"), T.alloc_shared((64, 64), "float16")
            e, acc = T.alloc_shared((64, 2), "int32"), T.alloc_fragment((64, 64), "float32")
            T.copy(A, a)
            T.copy(E, e)
            for i, j in T.Parallel(64, 64):
                b[i, j] = B[Rows[i], 0, j]
            T.gemm_sp(a, e, b, acc, clear_accum=True)
            T.copy(acc, C)

    dense = (
        randn(64, 16, 4, dtype=torch.half)
        .scatter(2, randn(64, 16, 4).topk(2).indices.roll(1, 0), 0)
        .view(64, 64)
    )
    a, e = map(torch.from_numpy, t.compress_sparse(dense.numpy()))
    b, rows = randn(100, 1, 64, dtype=torch.half), torch.arange(64, dtype=torch.int32) * 7 % 100
    kernel = compile(gemm, out_idx=-1, target="sm_90a")
    close(
        kernel(a, e.view(torch.int32), b, rows),
        dense.float() @ b[rows.long(), 0].float(),
        atol=1e-3,
        rtol=1e-3,
    )
    assert "tile.copy_rows" in kernel.ir()


def test_ldmatrix_and_mma_written_out():
    @T.prim_func
    def gemm(
        A: T.Tensor((32, 16), "float16"), B: T.Tensor((16, 8), "float16"), C: T.Tensor((32, 8), "float32")
    ):
        with T.Kernel(1, threads=64):
            a, b = T.alloc_shared((32, 16), "float16"), T.alloc_shared((16, 8), "float16")
            x, y, z = T.alloc_local(8, "float16"), T.alloc_local(4, "float16"), T.alloc_local(4, "float32")
            top, lane = T.get_warp_idx() * 16, T.get_lane_idx()
            T.copy(A, a)
            T.copy(B, b)
            T.fill(z, 1)
            T.ptx_ldmatrix(
                False, 4, T.access_ptr(a[top + lane % 16, lane // 16 * 8]), T.access_ptr(x[0], "w")
            )
            T.ptx_ldmatrix(True, 2, T.access_ptr(b[lane % 16, 0]), T.access_ptr(y[0], "w"))
            T.ptx_mma(
                "float32",
                "m16n8k16",
                "row",
                "col",
                "fp16",
                "fp16",
                "fp32",
                x.data,
                0,
                y.data,
                0,
                z.data,
                0,
                False,
            )
            for k in T.serial(4):
                C[top + lane // 4 + k // 2 * 8, lane % 4 * 2 + k % 2] = z[k]

    a, b = randn(32, 16, dtype=torch.half), randn(16, 8, dtype=torch.half)
    close(compile(gemm, out_idx=-1)(a, b), a.float() @ b.float() + 1, atol=1e-3, rtol=1e-3)


def test_block_scales_in_tensor_memory():
    @T.prim_func
    def gemm(
        A: T.Tensor((128, 128), "float8_e4m3fn"),
        S: T.Tensor((256,), "uint32"),
        C: T.Tensor((128, 128), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a, words = T.alloc_shared((128, 128), "float8_e4m3fn"), T.alloc_shared((2, 128), "uint32")
            acc, out = T.alloc_tmem((128, 128), "float32"), T.alloc_fragment((128, 128), "float32")
            left, right, done = (
                T.alloc_tmem((128, 4), "uint32"),
                T.alloc_tmem((128, 4), "uint32"),
                T.alloc_barrier(1),
            )
            T.copy(A, a)
            T.copy(T.reshape(S, (2, 128)), words)
            T.tcgen05_sf_warp_transpose(words[0, :])
            T.tcgen05_sf_warp_transpose(words[1, :])
            T.tcgen05_cp_warpx4(words[0, :], left)
            T.tcgen05_cp_warpx4(words[1, :], right)
            T.tcgen05_gemm_blockscaled(
                a,
                a,
                acc,
                left,
                right,
                False,
                True,
                True,
                mbar=done,
                k_start=128,
                sf_a_granularity_k=32,
                sf_b_granularity_k=128,
            )
            T.mbarrier_wait_parity(done, 0)
            T.copy(acc, out)
            T.copy(out, C)

    a, powers = randn(128, 128, dtype=torch.float8_e4m3fn), randn(256, 4).round()
    words = (powers + 127).to(torch.uint8).view(torch.uint32).flatten()
    wanted = (a.float() * 2 ** powers[:128].repeat_interleave(32, 1)) @ (a.float() * 2 ** powers[128:, 1:2]).T
    close(compile(gemm, out_idx=-1, target="sm_100a")(a, words), wanted, atol=0.01, rtol=1e-3)


def test_layouts_of_tensors_safe_values_and_narrow_types():
    @T.prim_func
    def convert(
        X: T.Tensor((4, 8), "float32"),
        Turned: T.Tensor((4, 8), "float32"),
        Packed: T.Tensor((4, 8), "float4_e2m1fn"),
        Scales: T.Tensor((4, 8), "float8_e8m0fnu"),
        Back: T.Tensor((4, 9), "float32"),
    ):
        with T.Kernel(1, threads=32):
            T.annotate_layout({Turned: T.Layout((4, 8), lambda i, j: [j, i])})
            T.copy(X, Turned)
            T.copy(X, Packed)
            for i in T.Parallel(3):
                Packed[3, i + 1] = 3
            T.copy(X, Scales)
        with T.Kernel(1, threads=32):
            T.annotate_safe_value({X: -1.0})
            for i, j in T.Parallel(4, 9):
                Back[i, j] = T.if_then_else(j < 8, T.cast(Packed[i, j], "float32"), X[i, j])

    x = torch.tensor([0.2, 0.75, -1.25, 1.8, 2.5, -3.6, 5.1, 100]).repeat(4, 1)
    turned, _, scales, back = compile(convert, out_idx=[1, 2, 3, 4])(x)
    assert turned.view(8, 4).T.tolist() == x.tolist()
    assert back[3].tolist() == [0, 3, 3, 3, 2, -4, 6, 6, -1]
    assert back[0].tolist() == [0, 1, -1, 2, 2, -4, 6, 6, -1]
    assert scales[0].float().tolist() == [0.25, 1, 2, 2, 4, 4, 8, 128]


def test_one_tensor_may_be_both_input_and_output():
    @T.prim_func
    def scale(
        X: T.Tensor((50,), "float32"), Unused: T.Tensor((3,), "float32"), Y: T.Tensor((50,), "float32")
    ):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(50):
                Y[i] = X[i] * 3

    kernel, x, y = compile(scale), torch.ones(50), torch.zeros(50)
    kernel(x, None, y)
    kernel(y, None, y)
    assert x.tolist() == [1] * 50 and y.tolist() == [9] * 50


def test_what_has_no_counterpart_is_refused_by_name_and_place():
    @T.prim_func
    def external(X: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            T.call_extern("handle", "my_device_function", T.access_ptr(X, "w"))

    with pytest.raises(t.CompileError, match="of 'my_device_function' has no counterpart") as caught:
        compile(external)
    assert 'T.call_extern("handle", "my_device_function"' in str(caught.value)
    with pytest.raises(t.UsageError, match="only for NVIDIA GPUs, but the target is 'hip'"):
        compile(external, target="hip")


SCRIPT = """
import sys, tilelang, tilelang.language as T, torch

tilelang.lower = tilelang.engine.lower = None

@tilelang.autotune(configs=[{"block": 48}, {"block": 32}], ref_prog=lambda x: x * 2)
@tilelang.jit(out_idx=-1)
def double(n, block=16):
    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(n // block, threads=32) as b:
            for i in T.Parallel(block):
                Y[b * block + i] = X[b * block + i] * (2 if block == 32 else 3)
    return main

@tilelang.jit
def eager(X):
    n = T.const("n")
    X: T.Tensor((n,), "float32")
    Y = T.empty((n,), "float32")
    with T.Kernel(1, threads=32):
        T.copy(X, Y)
        if n == 7:
            T.rng_init(1)
    return Y

kernel = double(int(sys.argv[1]))
kernel.get_profiler().assert_allclose(lambda x: x * 2)
print(kernel.config, kernel.get_profiler().do_bench(), eager(torch.ones(2, device="cuda")).tolist())
eager(torch.ones(7, device="cuda"))
"""


def test_the_command_routes_jit_the_profiler_and_the_autotuner(tmp_path, root):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "tile_opt.tilelang", "--simulate", "script.py", "96"]
    environment = {**os.environ, "PYTHONPATH": str(root / "python")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "{'block': 32} nan [1.0, 1.0]" in done.stdout, done.stderr
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert re.search(r"script.py:\d+:1: error: T.rng_init has no counterpart", done.stderr)
