"""Roles, barriers and tensor memory, in TileLang programs of our own, on the simulator."""

import pytest

import tile_opt as t

from .prelude import T, close, compile, randn, torch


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


def test_an_f16_accumulator_in_tensor_memory():
    @T.prim_func
    def gemm(
        A: T.Tensor((128, 32), "float16"), B: T.Tensor((48, 32), "float16"), C: T.Tensor((128, 48), "float16")
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared((128, 32), "float16"), T.alloc_shared((48, 32), "float16")
            acc, part = T.alloc_tmem((128, 48), "float16"), T.alloc_fragment((128, 48), "float16")
            T.copy(A, a)
            T.copy(B, b)
            T.copy(C, part)
            T.copy(part, acc)
            T.gemm(a, b, acc, transpose_B=True)
            T.copy(acc, part)
            T.copy(part, C)

    a, b, c = (randn(*shape, dtype=torch.half) for shape in ((128, 32), (48, 32), (128, 48)))
    wanted = c.float() + a.float() @ b.float().T
    compile(gemm, target="sm_100a")(a, b, c)
    close(c.float(), wanted, atol=0.03, rtol=0.002)


def rescaling(threads, touches_other_fragment=False):
    @T.prim_func
    def rescale(
        X: T.Tensor((128, 32), "float32"), S: T.Tensor((128,), "float32"), Y: T.Tensor((128, 32), "float32")
    ):
        with T.Kernel(1, threads=threads):
            acc = T.alloc_tmem((128, 32), "float32")
            x, half = T.alloc_fragment((128, 32), "float32"), T.alloc_fragment((128, 16), "float32")
            other = T.alloc_fragment((128, 16), "float32")
            T.copy(X, x)
            T.copy(x, acc)
            if T.any_sync(S[T.get_thread_binding() % 128] < 0) != 0:
                for step in T.unroll(2):
                    T.copy(acc[:, step * 16 : step * 16 + 16], half)
                    for i, j in T.Parallel(128, 16):
                        half[i, j] = half[i, j] * S[i] + j % 2
                    T.copy(half, acc[:, step * 16 : step * 16 + 16])
                if touches_other_fragment:
                    T.fill(other, 1)
            T.copy(acc, x)
            T.copy(x, Y)

    return rescale


@pytest.mark.parametrize("negative", [[], [5], [63, 96], [0, 32, 64, 127]])
def test_only_the_warps_that_take_a_branch_change_their_rows_of_tensor_memory(negative):
    x, scales = randn(128, 32), torch.arange(128.0) + 2
    scales[negative] = -1
    taken = (scales < 0).view(4, 32).any(1).repeat_interleave(32)
    wanted = torch.where(taken[:, None], x * scales[:, None] + torch.arange(32) % 2, x)
    close(compile(rescaling(128), out_idx=-1, target="sm_100a")(x, scales), wanted)


@pytest.mark.parametrize("program", [(256,), (128, True)])
def test_such_a_branch_is_refused_where_tensor_memory_does_not_fix_the_threads(program):
    with pytest.raises(t.CompileError, match="a condition that differs from thread to thread"):
        compile(rescaling(*program), target="sm_100a")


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


def test_an_operand_in_a_view_of_tensor_memory_under_another_type():
    @T.prim_func
    def overlay(
        A: T.Tensor((128, 32), "float16"), B: T.Tensor((32, 32), "float16"), C: T.Tensor((128, 32), "float32")
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_fragment((128, 32), "float16"), T.alloc_shared((32, 32), "float16")
            words, acc = T.alloc_tmem((128, 32), "float32"), T.alloc_tmem((128, 32), "float32")
            halves, out = T.view(words, (128, 64), "float16"), T.alloc_fragment((128, 32), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.copy(a, halves[:, 32:64])
            T.gemm(halves[:, 32:64], b, acc, clear_accum=True)
            T.copy(acc, out)
            T.copy(out, C)

    a, b = randn(128, 32, dtype=torch.half), randn(32, 32, dtype=torch.half)
    close(compile(overlay, out_idx=-1, target="sm_100a")(a, b), a.float() @ b.float(), atol=1e-3, rtol=1e-3)
