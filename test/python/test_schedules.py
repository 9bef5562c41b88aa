"""Kernels as Triton's users write them get the schedule of one written with slices."""

import numpy as np
import pytest

import tile_opt as t


@t.jit
def grouped(A, B, C):
    (M, K), N = A.shape, B.shape[1]
    rows, columns = t.cdiv(M, 64), t.cdiv(N, 64)
    for pid in t.grid(rows * columns):
        first = pid // (2 * columns) * 2
        size, within = min(rows - first, 2), pid % (2 * columns)
        m = ((first + within % size) * 64 + t.arange(64))[:, None]
        n = within // size * 64 + t.arange(64)
        acc = t.zeros((64, 64), t.float32)
        for step in range(t.cdiv(K, 64)):
            k = step * 64 + t.arange(64)
            a = A.at[m, k].load(mask=(m < M) & (k < K))
            acc += a @ B.at[k[:, None], n].load(mask=(k[:, None] < K) & (n < N))
        C.at[m, n].store(acc, mask=(m < M) & (n < N))


@t.jit
def persistent(A, B, C):
    rows, columns = t.cdiv(C.shape[0], 64), t.cdiv(C.shape[1], 64)
    for cta in t.grid(t.num_sms()):
        # The last tiles are computed twice, so that two stores meet.
        for tile in range(cta, rows * columns + t.num_sms(), t.num_sms()):
            own = tile if tile < rows * columns else tile - t.num_sms()
            m, n = max(own, 0) % rows * 64, max(own, 0) // rows * 64
            acc, k = t.zeros((64, 64), t.float32), 0
            while k < A.shape[1]:
                acc -= A[m : m + 64, k : k + 64] @ B[k : k + 64, n : n + 64]
                k += 64
            C[m : m + 64, n : n + 64] = -acc


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "sm_100a"])
@pytest.mark.parametrize("kernel", [grouped, persistent])
def test_a_gemm_runs_ahead(kernel, target):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in [(150, 200), (200, 72)])
    c = np.zeros((150, 72), np.float16)
    with t.options(target=target, sms=2):
        kernel(a, b, c)
        report = kernel.explain(a, b, c)
    np.testing.assert_array_equal(c, a @ b)
    assert "stages of 64x64xf16" in report and "blocks" not in report
    if target == "sm_90a":
        assert "Stalls" not in report
        assert ("TMA stores" in report) == (kernel is persistent)
