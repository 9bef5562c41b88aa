"""Each operation of a kernel beside NumPy's."""

import numpy as np
import pytest

import tile_opt as t

rng = np.random.default_rng(0)
X = rng.standard_normal((6, 8, 10), np.float32)
ROWS, COLUMNS = np.array([5, 0, 3, 2]), np.array([[1], [7], [4]])


@t.jit
def compute(X, R, C, Out, *, function, loads):
    for _ in t.grid(1):
        result = function(t, X[...] if loads else X, R[:], C[...])
        assert result.shape == tuple(map(t.Tile.__index__, Out.shape)), f"the shape is {result.shape}"
        Out[...] = result


def check(text, loads, x=X):
    """`text` is an expression of lib, x, r and c."""
    function = eval(f"lambda lib, x, r, c: {text}")
    want = np.asarray(function(np, x, ROWS, COLUMNS))
    out = np.zeros(want.shape, want.dtype)
    compute(x, ROWS, COLUMNS, out, function=function, loads=loads)
    np.testing.assert_allclose(out, want, rtol=1e-5, atol=1e-5)


KEYS = [
    "2",
    "2, 3, 4",
    "1:4, :, 3",
    "..., 2:3",
    "None, 1, :, None",
    "::2, 1:, ::-3",
    "r",
    ":, r",
    "1, r, 2:6",
    "r, :, 3",
    "..., c",
    "2:3, r, 0:1",
]
INDEXED = "r, c|r, :, c|:, c, r|r[0:1], 2".split("|")


@pytest.mark.parametrize("key", [*KEYS, *INDEXED])
def test_loads_and_stores(key):
    check(f"x[{key}]", loads=False)
    place = eval(f"lambda r, c: np.s_[{key}]")

    @t.jit
    def double(X, R, C):
        for _ in t.grid(1):
            where = place(R[:], C[...])
            X[where] = X[where] * 2
            X.at[where].atomic_add(1)

    x, want = X.copy(), X.copy()
    double(x, ROWS, COLUMNS)
    want[place(ROWS, COLUMNS)] = want[place(ROWS, COLUMNS)] * 2 + 1
    np.testing.assert_array_equal(x, want)


@pytest.mark.parametrize(
    "text",
    [
        *(f"x[{key}]" for key in KEYS if key not in ("1, r, 2:6", "r, :, 3", "2:3, r, 0:1")),
        "x[-1, r[2], -4:]",
        "x.T + x.transpose(2, 1, 0)",
        "x.reshape(4, -1, 1).sum(axis=(0, 2))",
        "x.mean(axis=1, keepdims=True) + x.max() - x.min(axis=-1)[..., None]",
        "x.argmax(axis=1) + x.argmin()",
        "x[:1, :1].sum(axis=0) + x[0, :1].prod(axis=1)",
        "x.cumsum(axis=1) + lib.sort(x, axis=0)",
        "lib.take_along_axis(x, lib.argsort(x, axis=2), axis=2)",
        "lib.concatenate([x[:2], x, x[:4] * 2]) + lib.stack([x[0, 0]] * 8)",
        "x[0] @ x[1].T + x[2, 0] @ x[3].T + x[4] @ x[5, 0]",
        "x[:2] @ x[0].T",
        "(x > 0).astype(lib.int8)[0] @ (x * 3).astype(lib.int8)[1].T",
        "lib.exp(x) + lib.tanh(x) + lib.log1p(abs(x)) ** 1.5 + x**3 + lib.floor(x) + x.clip(-1, 0.5)",
        "lib.where(lib.isfinite(x) & ~(x > 1), lib.arange(3, 33, 3), 0.5)",
        "x.view(lib.uint32).max(axis=0) >> 3",
        "x.view(lib.uint8).max(axis=2) // 7",
        "(x > 1).any(axis=2) | (x > -2).all()",
    ],
)
def test_operations(text):
    check(text, loads=True)


@pytest.mark.parametrize(
    "view", ["X.T", "X[:, 1:, 1:]", "X[::-1, ::2]", "np.broadcast_to(X[0], X.shape)", "X[:, :1]"]
)
def test_views(view):
    check("x[...] + 1", loads=False, x=eval(view))


@t.jit
def scale(X, Y, bias=None, *, factor=2):
    for i in t.grid(X.shape[0], step=4):
        Y[i : i + 4, :] = X[i : i + 4, :] * factor + (0 if bias is None else bias[:])


@pytest.mark.parametrize("shape", [(0, 8), (5, 0), (1, 1), (7, 33)])
def test_in_place_with_optional_arguments(shape):
    x = np.ones(shape, np.float16)
    scale(x, x)
    scale(x, Y=x, bias=np.ones(shape[1], np.float32), factor=3)
    np.testing.assert_array_equal(x, np.full(shape, 7))


def test_outside_a_tensor_and_under_masks():
    @t.jit
    def edges(X, Y, Flags):
        for _ in t.grid(1):
            odd = t.arange(8) % 2 == 1
            Y[0, :] = X[-2:6]
            Y.at[1, :].store(X.at[0:8].load(mask=odd) + 10, mask=t.arange(8) < 4)
            Y[-1, :] = 9
            Flags[:] = odd & ~Flags[:]

    y, flags = np.zeros((2, 8), np.int32), np.arange(8) < 4
    edges(np.arange(1, 5), y, flags)
    assert y.tolist() == [[0, 0, 1, 2, 3, 4, 0, 0], [10, 12, 10, 14, 0, 0, 0, 0]]
    assert flags.nonzero()[0].tolist() == [5, 7]


def test_combiners_topk_and_random_numbers():
    def compose(earlier, later):
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    @t.jit
    def kernel(A, H, Top, At, Noise, seed):
        for i in t.grid(A.shape[0], step=2):
            a = A[i : i + 2, :]
            H[i : i + 2, :] = t.scan(compose, (a, t.ones_like(a)), axis=1)[1]
            Top[i : i + 2, :], At[i : i + 2, :] = t.topk(a, 3)
            Noise[i * 500 : (i + 2) * 500] = t.rand(seed, i * 500 + t.arange(1000))

    a = X[0]
    h, top, at, noise = np.zeros_like(a), np.zeros((8, 3), np.float32), np.zeros((8, 3), int), np.zeros(4000)
    kernel(a, h, top, at, noise, 7)
    np.testing.assert_allclose(h[:, 1:], h[:, :-1] * a[:, 1:] + 1, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(at, np.argsort(-a)[:, :3])
    np.testing.assert_array_equal(top, -np.sort(-a)[:, :3])
    assert len(set(noise)) > 3990 and abs(noise.mean() - 0.5) < 0.02


def test_roles_threads_and_dialects(capsys):
    mbarrier, tile = t.dialect("mbarrier"), t.dialect("tile")

    @t.jit
    def hand_over(X, Y):
        for _ in t.grid(1, warps=2):
            buffer = t.shared(32, X.dtype)
            ready = mbarrier.alloc(count=1, result="!mbarrier.group<1>")
            with t.role(0, 1):
                tile.copy(source=X.at[0:32], destination=buffer)
                mbarrier.arrive(group=ready, slot=0)
            with t.role(1, 2):
                mbarrier.wait(group=ready, slot=0, parity=0)
                with t.per_thread() as thread:
                    Y[thread] = buffer[31 - thread]
                print("first", buffer[0])

    x, y = np.arange(5, 37, dtype=np.int32), np.zeros(32, np.int32)
    hand_over(x, y)
    np.testing.assert_array_equal(y, x[::-1])
    assert capsys.readouterr().out == "first 5\n"


def test_a_lock():
    @t.jit
    def count(Lock, Sum):
        for _ in t.grid(5):
            while Lock.at[0].atomic_cas(0, 1, order="acquire") != 0:
                pass
            Sum[:] += 1
            Lock.at[0].atomic_store(0, order="release")

    total = np.zeros(200, np.float32)
    count(np.zeros(1, np.int32), total)
    assert set(total) == {5}


E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6] * 2) * np.repeat([1, -1], 8)


def nibbles(packed):
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a"])
def test_block_scaled_fp4(target):
    @t.jit
    def gemm(A, B, SA, SB, C):
        for _ in t.grid(1, warps=8):
            a, b = A[:, :].view(t.float4_e2m1fn), B[:, :].view(t.float4_e2m1fn)
            sa, sb = SA[...].view(t.float8_e8m0fnu), SB[...].view(t.float8_e8m0fnu)
            C[:, :] = t.dot(a, b.T, scale_a=sa, scale_b=sb, interleaved=True)

    a, b = rng.integers(0, 256, (2, 128, 128), np.uint8)
    sa, sb = rng.integers(125, 129, (2, 128, 8), np.uint8)
    c = np.zeros((128, 128), np.float32)
    with t.options(target=target):
        gemm(a, b, t.interleave_scales(sa), t.interleave_scales(sb), c)
    left, right = (E2M1[nibbles(x)] * 2.0 ** (s.repeat(32, 1) - 127.0) for x, s in [(a, sa), (b, sb)])
    np.testing.assert_array_equal(c, left @ right.T)


def test_sparse_dot():
    @t.jit
    def gemm(A, E, B, C):
        for _ in t.grid(1):
            C[:, :] = t.dot(A[:, :], B[:, :], sparse=E[:, :])

    a, b = rng.integers(-4, 5, (2, 64, 64)).astype(np.float16)
    with pytest.raises(t.UsageError, match="row 0 has more than two nonzeros"):
        t.compress_sparse(a)
    a *= rng.random((64, 16, 4)).argsort().reshape(64, 64) < 2
    c = np.zeros((64, 64), np.float32)
    with t.options(target="sm_80"):
        gemm(*t.compress_sparse(a), b, c)
    np.testing.assert_array_equal(c, a @ b)


def test_inline_ptx_4_bit_integers_and_the_grid_barrier():
    @t.jit
    def kernel(X, H, Y, Z):
        for i in t.grid(2, warps=1):
            x = X[i, :].view(t.uint4).to(t.int32)
            Y[i, :] = t.inline_ptx("shf.l.wrap.b32 $0, $1, $1, $2;", x, 30, dtype=t.int32)
            H[i, :] = t.inline_ptx("add.f16x2 $0, $1, $1;", H[i, :], dtype=t.float16, pack=2)
            t.grid_sync()
            Z[i, :] = Y[1 - i, :]

    x, h = rng.integers(0, 256, (2, 48), np.uint8), np.arange(10, dtype=np.float16).reshape(2, 5)
    y, z = np.zeros((2, 2, 96), np.uint32)
    kernel(x, h, y, z)
    wide = nibbles(x).astype(np.uint32)
    np.testing.assert_array_equal(z[::-1], wide << 30 | wide >> 2)
    np.testing.assert_array_equal(h.ravel(), 2 * np.arange(10))
