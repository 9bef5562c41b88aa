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


def paged(X, table, n):
    tokens = n + t.arange(32)
    return X[table[tokens // 8], tokens % 8, 1, :]


# Each gives 32 rows of a [pages, 8, heads, 64] cache, in a kernel and in NumPy.
GATHERS = {
    "tokens of pages": (paged, lambda x, table, i: x[table[i // 8], i % 8, 1]),
    "the first axis": (
        lambda X, table, n: X[table[n : n + 32], 3, 2, :],
        lambda x, table, i: x[table[i], 3, 2],
    ),
    "a run of heads": (
        lambda X, table, n: X[table[n : n + 16], 5, 1:3, :].reshape(32, 64),
        lambda x, table, i: x[table[i[0] + np.arange(32) // 2], 5, 1 + i % 2],
    ),
    "masked, with padding": (
        lambda X, table, n: X.at[table[n : n + 32], t.arange(32) % 10 - 1, 0, :].load(
            mask=(t.arange(32) % 3 != 0)[:, None]
        ),
        lambda x, table, i: (
            x[table[i], (i % 32 % 10 - 1) % 8, 0] * ((i % 32 % 3 != 0) & (i % 32 % 10 % 9 != 0))[:, None]
        ),
    ),
}


@t.jit
def gram(X, table, Out, length, *, rows):
    for _ in t.grid(1):
        acc = t.zeros((64, 64), t.float32)
        for n in range(0, length, 32):
            x = rows(X, table, n)
            acc += x.T @ x
        Out[:, :] = acc


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "sm_100a"])
@pytest.mark.parametrize(
    ("name", "dtype"), list(zip(GATHERS, [np.int32, np.int64, np.int16, np.int32], strict=True))
)
def test_rows_run_ahead_whichever_axes_are_indexed(name, dtype, target):
    ours, theirs = GATHERS[name]
    rng = np.random.default_rng(0)
    x = rng.integers(-2, 3, (5, 8, 3, 64)).astype(np.float16)
    # The last page lies outside the cache, and reads as zeros.
    table, out = rng.integers(0, 6, 160).astype(dtype), np.zeros((64, 64), np.float32)
    with t.options(target=target):
        gram(x, table, out, 160, rows=ours)
        ptx = gram.ptx(x, table, out, 160, rows=ours)
    padded = np.concatenate([x, np.zeros_like(x[:1])]).astype(np.float32)
    rows = np.concatenate([theirs(padded, table, n + np.arange(32)) for n in range(0, 160, 32)])
    np.testing.assert_array_equal(out, rows.T @ rows)
    assert "cp.async.cg" in ptx
