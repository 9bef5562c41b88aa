"""Tile operators and parallel loops, in TileLang programs of our own, on the simulator."""

import re

import pytest

import tile_opt as t

from .prelude import T, close, compile, randn, torch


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


@pytest.mark.parametrize("length", [0, 5, 27])
def test_a_copy_under_a_bound_stops_at_its_own_extent(length):
    @T.prim_func
    def heads(X: T.Tensor((32, 8), "float32"), Y: T.Tensor((3, 32, 8), "float32"), n: T.int32):
        with T.Kernel(1):
            part, whole = T.alloc_shared((32, 8), "float32"), T.alloc_shared((32, 8), "float32")
            T.clear(part)
            T.copy(X, whole)
            for i, j in T.Parallel(16, 8):
                if i < n:
                    part[i, j] = X[i, j]
            T.copy(part, Y[0, :, :])
            for i, j in T.Parallel(16, 8):
                if i < n:
                    Y[1, i, j] = whole[i, j]
            for i, j in T.Parallel(16, 8):
                if i < n:
                    Y[2, i, j] = X[i, j]

    x, y = randn(32, 8), torch.zeros(3, 32, 8)
    compile(heads)(x, y, length)
    close(y, (x * (torch.arange(32) < min(length, 16))[:, None]).expand(3, 32, 8))


def test_names_that_are_bound_in_a_labelled_statement_outlive_it():
    @T.prim_func
    def shifted(X: T.Tensor((4, 8), "float32"), Y: T.Tensor((4, 8), "float32")):
        with T.Kernel(4) as block:
            with T.ws_op("place"):
                row = (block + 1) % 4
            T.copy(X[row, :], Y[block, :])

    x = randn(4, 8)
    close(compile(shifted, out_idx=-1)(x), x.roll(-1, 0))


def test_a_region_whose_start_is_sure_to_be_negative_counts_from_the_end():
    @T.prim_func
    def tail(X: T.Tensor((16, 8), "float32"), Y: T.Tensor((8, 8), "float32")):
        with T.Kernel(1):
            rows = T.alloc_shared((8, 8), "float32")
            T.copy(X[-3, 0], rows)
            T.copy(rows, Y)

    x = randn(16, 8)
    close(compile(tail, out_idx=-1)(x), torch.cat([x[-3:], torch.zeros(5, 8)]))
