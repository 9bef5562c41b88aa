"""Code that uses the thread number, in TileLang programs of our own, on the simulator."""

import pytest

import tile_opt as t

from .prelude import T, close, compile, randn, torch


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


def test_such_copies_stay_apart_under_a_branch_on_the_thread_number_and_in_roles():
    @T.prim_func
    def program(Y: T.Tensor((2, 64), "int32")):
        with T.Kernel(1, threads=64):
            thread, done = T.get_thread_binding(), T.alloc_barrier(32)
            marked, passed = T.alloc_fragment((2,), "int32"), T.alloc_fragment((2,), "int32")
            T.fill(marked, 3)
            if thread < 5:
                marked[1] = 4
            Y[0, thread] = marked[1]
            passed[0], passed[1] = 10, 20
            if thread < 32:
                T.mbarrier_wait_parity(done, 0)
                passed[0] = passed[1] + thread
                Y[1, thread] = passed[0]
            else:
                Y[1, thread] = passed[0]
                T.mbarrier_arrive(done)

    assert compile(program, out_idx=0)().tolist() == [[4] * 5 + [3] * 59, [*range(20, 52), *[10] * 32]]
