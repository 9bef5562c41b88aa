"""Blocks that are merged or split must compute what the program's own would."""

import re
import runpy
from unittest import mock

import pytest

import tile_opt as t

from . import random_gemms as gemms
from .prelude import T, close, compile, randn, torch


def for_sms(program, sms, **settings):
    """The kernel, and its grid."""
    with t.options(sms=sms):
        kernel = compile(program, target="sm_90a", **settings)
    return kernel, re.search(r"tile.grid .* to \((.*?)\)", kernel.ir())[1]


def gemm_of(rows, columns, ending=""):
    @T.prim_func
    def gemm(
        A: T.Tensor((250, 64), "float16"),
        B: T.Tensor((64, 256), "float16"),
        Scales: T.Tensor((8,), "float32"),
        Bias: T.Tensor((128,), "float32"),
        C: T.Tensor((250, 256), "float32"),
    ):
        with T.Kernel(256 // rows, 256 // columns, threads=128) as (m, n):
            a, b = T.alloc_shared((rows, 32), "float16"), T.alloc_shared((32, columns), "float16")
            acc, top = T.alloc_fragment((rows, columns), "float32"), T.alloc_fragment((rows,), "float32")
            T.clear(acc)
            if ending == "adds":
                T.copy(C[m * rows, n * columns], acc)
            for k in T.Pipelined(2):
                T.copy(A[m * rows, k * 32], a)
                T.copy(B[k * 32, n * columns], b)
                T.gemm(a, b, acc)
            T.clear(top)
            if ending == "centres":
                T.reduce_max(acc, top)
            for i, j in T.Parallel(rows, columns):
                if m * rows + i < 245:
                    C[m * rows + i, n * columns + j] = (
                        (acc[i, j] - top[i]) * Scales[m] + Bias[j] + i - 3 * (n * columns + j)
                    )

    return gemm


@pytest.mark.parametrize(
    ("rows", "columns", "ending", "sms", "grid"),
    [
        (32, 32, "", 2, "2, 1"),
        (64, 16, "", 8, "4, 2"),
        (128, 128, "", 16, "8, 2"),
        (32, 32, "centres", 2, "2, 8"),
        (32, 32, "adds", 2, "8, 8"),
    ],
)
def test_gemms_with_scales_positions_and_a_ragged_edge(rows, columns, ending, sms, grid):
    kernel, found = for_sms(gemm_of(rows, columns, ending), sms)
    a, b = randn(250, 64, dtype=torch.half), randn(64, 256, dtype=torch.half)
    scales, bias, c = randn(8), randn(128), torch.ones(250, 256)
    kernel(a, b, scales, bias, c)
    acc = (a.float() @ b.float() + (ending == "adds")).view(250, -1, columns)
    acc = (acc - acc.amax(2, keepdim=True) * (ending == "centres")).view(250, 256)
    i, j = torch.arange(250)[:, None], torch.arange(256)
    wanted = acc * scales[i // rows] + bias[j % columns] + i % rows - 3 * j
    close(c, torch.where(i < 245, wanted, 1), atol=0.01, rtol=1e-4)
    assert found == grid


def test_heads_that_share_keys_are_merged_though_their_rows_see_different_ones():
    @T.prim_func
    def attend(
        Q: T.Tensor((128, 4, 32), "float16"),
        K: T.Tensor((128, 2, 32), "float16"),
        Gains: T.Tensor((4,), "float32"),
        Out: T.Tensor((128, 4, 32), "float16"),
        length: T.int32,
    ):
        with T.Kernel(2, 4, threads=128) as (row, head):
            q, k, out = (T.alloc_shared((64, 32), "float16") for _ in range(3))
            s, o = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 32), "float32")
            p = T.alloc_fragment((64, 64), "float16")
            T.copy(Q[row * 64 : row * 64 + 64, head, :], q)
            T.clear(o)
            for n in T.Pipelined(row + 1):
                T.copy(K[n * 64 : n * 64 + 64, head // 2, :], k)
                T.gemm(q, k, s, transpose_B=True, clear_accum=True)
                for i, j in T.Parallel(64, 64):
                    p[i, j] = T.if_then_else(n * 64 + j <= row * 64 + i, s[i, j] * Gains[head], 0)
                T.gemm(p, k, o)
            T.copy(o, out)
            for i, j in T.Parallel(64, 32):
                if row * 64 + i < length:
                    Out[row * 64 + i, head, j] = out[i, j]

    kernel, grid = for_sms(attend, 2)
    q, k, gains = randn(128, 4, 32, dtype=torch.half), randn(128, 2, 32, dtype=torch.half), randn(4) / 8
    out, keys = torch.zeros(128, 4, 32, dtype=torch.half), k.float().repeat_interleave(2, 1)
    kernel(q, k, gains, out, 100)
    p = (torch.einsum("ihd,jhd->hij", q.float(), keys) * gains[:, None, None]).tril()
    wanted = torch.einsum("hij,jhd->ihd", p, keys) * (torch.arange(128) < 100)[:, None, None]
    close(out.float(), wanted, atol=0.05, rtol=0.01)
    assert grid == "2, 2"


def test_lines_of_an_image_are_merged_and_stored_at_once():
    @T.prim_func
    def blur(
        X: T.Tensor((2, 4, 32, 32), "float16"),
        W: T.Tensor((3, 32, 64), "float16"),
        Y: T.Tensor((2, 4, 32, 64), "float16"),
    ):
        with T.Kernel(8, threads=128) as line:
            x, w = T.alloc_shared((32, 32), "float16"), T.alloc_shared((32, 64), "float16")
            acc, y = T.alloc_fragment((32, 64), "float32"), T.alloc_shared((32, 64), "float16")
            T.clear(acc)
            for tap in T.Pipelined(3):
                T.copy(X[line // 4, line % 4 + tap - 1, :, :], x)
                T.copy(W[tap, :, :], w)
                T.gemm(x, w, acc)
            T.copy(acc, y)
            T.copy(y, Y[line // 4, line % 4, :, :])

    kernel, grid = for_sms(blur, 2, out_idx=-1)
    x, w = randn(2, 4, 32, 32, dtype=torch.half), randn(3, 32, 64, dtype=torch.half)
    padded = torch.nn.functional.pad(x.float(), (0, 0, 0, 0, 1, 1))
    close(
        kernel(x, w).float(),
        sum(padded[:, tap : tap + 4] @ w[tap].float() for tap in range(3)),
        atol=0.05,
        rtol=0.01,
    )
    assert grid == "2" and "TMA stores" in kernel.explain()


@pytest.mark.parametrize(("start", "grid"), [(0, "2"), (1, "8")])
def test_products_that_are_only_added_atomically_are_summed_first(start, grid):
    @T.prim_func
    def backward(
        K: T.Tensor((256, 32), "float16"),
        Q: T.Tensor((128, 32), "float16"),
        D: T.Tensor((128, 32), "float32"),
    ):
        with T.Kernel(8, threads=128) as block:
            k, q = T.alloc_shared((32, 32), "float16"), T.alloc_shared((64, 32), "float16")
            s, p = T.alloc_fragment((32, 64), "float32"), T.alloc_shared((32, 64), "float16")
            d = T.alloc_fragment((64, 32), "float32")
            T.copy(K[block * 32, 0], k)
            for n in T.Pipelined(2):
                T.copy(Q[n * 64, 0], q)
                T.gemm(k, q, s, transpose_B=True, clear_accum=True)
                T.copy(s, p)
                T.fill(d, start)
                T.gemm(p, k, d, transpose_A=True)
                T.atomic_add(D[n * 64 : n * 64 + 64, :], d)

    kernel, found = for_sms(backward, 2)
    k, q, d = randn(256, 32, dtype=torch.half), randn(128, 32, dtype=torch.half), torch.zeros(128, 32)
    kernel(k, q, d)
    close(d, (q.float() @ k.float().T).half().float() @ k.float() + 8 * start, atol=0.05, rtol=0.001)
    assert found == grid


def results_of(kernel):
    generator = torch.Generator().manual_seed(0)
    tensors = [
        torch.randint(*((0, 8) if dtype == torch.int32 else (-1, 2)), shape, generator=generator).to(dtype)
        for shape, dtype in ((list(map(int, p.shape)), p.torch_dtype()) for p in kernel.params[:-1])
    ]
    with t.options(sms=3):
        kernel(*tensors, tensors[0].shape[1] * 2 // 3)
    return tensors


def compare_with_own_blocks(source, folder):
    """Gives the number of other tilings that it compared. One SM asks for merging, and many for splitting."""
    (folder / "program.py").write_text(source)
    program = runpy.run_path(str(folder / "program.py"))["program"]
    with mock.patch("tile_opt.tilelang._kernel._sms_to_tile_for", return_value=0):
        own = compile(program, target="sm_90a")
    others = [kernel for sms in (1, 132) if (kernel := for_sms(program, sms)[0]).ir() != own.ir()]
    wanted = others and results_of(own)
    for kernel in others:
        close(results_of(kernel), wanted, atol=0, rtol=0, msg=lambda message: f"{message}\n{source}")
    return len(others)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_random_programs_give_the_results_of_their_own_blocks(first, tmp_path):
    sources = map(gemms.random_program, range(first, first + 20))
    assert sum(compare_with_own_blocks(source, tmp_path) for source in sources) >= 3


STORE = gemms.OUTPUTS[0]
HAZARDS = {
    "a sum in shared memory is one block's own": gemms.program_of(gemms.SUMMED_IN_SHARED, STORE),
    "a block's stores overlap": gemms.program_of(gemms.STORED_TWICE),
    "a loop's stores overlap": gemms.program_of(gemms.STORED_IN_A_LOOP),
    "the accumulator is a factor too": gemms.program_of(
        gemms.TIMES_ITSELF, STORE, sizes=(32, 32, 16, 1, 4, 1, 32, 128)
    ),
    "a branch fills with a constant": gemms.program_of("if n == 1:\n    T.fill(acc, 2)", STORE),
    "a copy fills half of its buffer": gemms.program_of(
        STORE, left=gemms.rows_if("M // 2", "m * M + i < R"), sizes=(64, 32, 16, 4, 1, 1, 200, 32)
    ),
}


@pytest.mark.parametrize("hazard", HAZARDS)
def test_blocks_keep_their_results_where(hazard, tmp_path):
    compare_with_own_blocks(HAZARDS[hazard], tmp_path)
