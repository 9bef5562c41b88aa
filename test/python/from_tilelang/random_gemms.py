"""Random TileLang programs around a loop of GEMMs.

They have no races, and on small integers every sum is exact, so two right compilations agree in every bit.
"""

import math
import random
import textwrap

PROGRAM = """\
import tilelang.language as T

M, N, K, GM, GN, GZ, R, C = {sizes}


@T.prim_func
def program(
    A: T.Tensor((GZ, R, 3 * K), "float16"),
    At: T.Tensor((3 * K, R), "float16"),
    B: T.Tensor((GZ, 3 * K, C), "float16"),
    V: T.Tensor((N, N), "float16"),
    Table: T.Tensor((512,), "int32"),
    Bias: T.Tensor((512,), "float32"),
    Out: T.Tensor((GZ, R, C), "float32"),
    Turned: T.Tensor((GZ, C, R), "float32"),
    Lines: T.Tensor((GZ, GM, M, GN * N), "float16"),
    Apart: T.Tensor((GZ, GM * 2 * M, GN * 2 * N), "float32"),
    Rows: T.Tensor((GZ, GN, R), "float32"),
    Sums: T.Tensor((GZ * GM * GN + N, GN * N), "float32"),
    length: T.int32,
):
    with T.Kernel({grid}, threads={threads}) as ({blocks}):
        a, b = T.alloc_shared((M, K), "float16"), T.alloc_shared((K, N), "float16")
        acc = T.alloc_fragment((M, N), "float32")
{places}
{start}
        for k in {loop}:
{body}
{ending}
"""

EACH = "for i, j in T.Parallel(M, N):\n    "

# The grid, the names of its block indices, and the tile (z, m, n) of a block.
GRIDS = [
    ("GM, GN, GZ", "x, y, w", "w, x, y"),
    ("GN, GM, GZ", "x, y, w", "w, y, x"),
    ("GZ, GM, GN", "x, y, w", "x, y, w"),
    ("GM, GN, GZ", "x, y, w", "w, GM - 1 - x, y"),
    ("GM, GN, GZ", "x, y, w", "w, (x + y) % GM, y"),
    ("GM, GN, GZ", "x, y, w", "w, (x + 1) % GM, y"),
    ("T.min(length, GM), GN, GZ", "x, y, w", "w, x, y"),
    ("GM * GN, GZ", "x, w", "w, x % GM, x // GM"),
    ("GM * GZ, GN", "x, y", "x % GZ, x // GZ, y"),
    ("GM * GN * GZ", "x", "x // (GM * GN), x // GN % GM, x % GN"),
]
STARTS = [
    "T.clear(acc)",
    "T.clear(acc)",
    "T.fill(acc, m)",
    "T.copy(Out[z, m * M, n * N], acc)",
    EACH + "acc[i, j] = Bias[n * N + j]",
]
LOOPS = ["T.Pipelined(3, num_stages=2)"] * 4 + ["T.serial(length % 4)", "T.Pipelined(n % 3 + 1)"]


def rows_if(rows, condition):
    return (
        f"T.clear(a)\nfor i, j in T.Parallel({rows}, K):\n    if {condition}:\n"
        f"        a[i, j] = A[z, m * M + i, k * K + j]"
    )


LEFT = [
    "T.copy(A[z, m * M, k * K], a)",
    "T.copy(A[z, m * M, k * K], a)",
    "T.copy(A[0, m * M - 3, k * K], a)",
    'turned = T.alloc_shared((K, M), "float16")\nT.copy(At[k * K, m * M], turned)\nT.transpose(turned, a)',
    'ring = T.alloc_shared((2, M, K), "float16")\nT.copy(A[z, m * M, k * K], ring[k % 2, :, :])\n'
    + "T.copy(ring[k % 2, :, :], a)",
    "T.copy(A[z, m * M, 0], a[0 : M // 2, :])\nT.copy(A[0, m, k * K], a[M // 2 : M, :])",
    "T.copy(A[z, m * M, 0], a[:, 0 : K // 2])\nT.copy(A[0, m, k * K], a[:, K // 2 : K])",
    "T.copy(A[z, m * M // 2 + k, k * K], a)",
    "T.copy(A[z // 2, Table[m] * 8, k * K], a)",
    "T.copy(A[z, 0, (k + m) % 3 * K], a)",
    "for i, j in T.Parallel(M, K):\n    a[i, j] = At[k * K + j, m * M + i]",
    "for i, j in T.Parallel(M, K):\n    a[i, j] = A[z, m * M + Table[i], k * K + j]",
    "for i, j in T.Parallel(M, K):\n"
    + "    a[i, j] = T.if_then_else(m * M + i < length, A[z, m * M + i, k * K + j], 0)",
    *(
        rows_if(rows, condition)
        for rows in ("M", "M // 2")
        for condition in ("m * M + i < length", "m * M + i < R", "i < Table[m] * 9")
    ),
]
RIGHT = [
    "T.copy(B[z, k * K, n * N], b)",
    "T.copy(B[0, k * K, n * N], b)",
    "T.copy(B[z // 2, k * K, n * N], b)",
    "T.copy(B[z % 2, Table[k] % 3 * K, n * N], b)",
    "T.copy(B[0, k * K, n * N + m // 4], b)",
    "for i, j in T.Parallel(K, N):\n    b[i, j] = B[0, k * K + i, n * N + j] * Table[n]",
]
GUARDS = ["True"] * 5 + ["Table[k] != 1", "Table[m + k] != 1", "k <= n"]
# These make a square product of `acc`, which they leave as it is.
SQUARED = """\
half, square = T.alloc_shared((M, N), "float16"), T.alloc_fragment((N, N), "float32")
other = T.alloc_shared((M, N), "float16")
for i, j in T.Parallel(M, N):
    half[i, j] = T.max(T.min(acc[i, j], 2), -2)
T.copy(B[0, 0, 0], other)
T.gemm(half, other, square, transpose_A=True, clear_accum=True)
"""
TIMES_ITSELF = (
    'wide = T.alloc_shared((N, N), "float32")\nT.copy(V, wide)\n'
    + EACH
    + "acc[i, j] = T.max(T.min(acc[i, j], 2), -2)\nT.gemm(acc, wide, acc)"
)
SUMMED_IN_SHARED = (
    SQUARED
    + 'total, narrow = T.alloc_shared((N, N), "float32"), T.alloc_shared((N, N), "float16")\n'
    + "T.clear(total)\nT.atomic_add(total, square)\n"
    + "for i, j in T.Parallel(N, N):\n    narrow[i, j] = T.max(T.min(total[i, j], 9), -9)\n"
    + "T.gemm(half, narrow, acc)"
)
STORED_TWICE = (
    "T.copy(acc, Apart[z, m * 2 * M, n * 2 * N])\nT.sync_threads()\n"
    "T.copy(acc, Apart[z, m * 2 * M + 8, n * 2 * N + 8])"
)
STORED_IN_A_LOOP = (
    "for step in T.serial(2):\n    T.copy(acc, Apart[z, (m * 4 + step) * (M // 2), n * 2 * N + step * 8])\n"
    "    T.sync_threads()"
)
STEPS = [
    EACH + "acc[i, j] += m - 2 * n + 3 * z",
    EACH + "acc[i, j] += i - (n * N + j)",
    EACH + "acc[i, j] += (m * M + i) % 5 + j // 8",
    EACH + "acc[i, j] += Bias[m] + Bias[j] - Bias[m * M + i]",
    EACH + "acc[i, j] += Bias[i + j]",
    EACH + "acc[i, j] = T.if_then_else(n * N + j <= m * M + i, acc[i, j], 1)",
    EACH + "acc[i, j] = T.if_then_else(m % 2 == 0, acc[i, j], -acc[i, j])",
    EACH + "acc[i, j] += T.cast(m * 100 + i, 'int8')",
    "if n == 1:\n    T.fill(acc, 2)",
    "T.cumsum(acc, dim=1)",
    "T.fill(acc[:, 0 : N // 2], n)",
    "for i, j in T.Parallel(M // 2, N):\n    acc[i, j] += Bias[m * M + i]",
    "for i, j, h in T.Parallel(M, N // 2, 2):\n    acc[i, j * 2 + h] += Bias[h + m]",
    "for turn in T.serial(Table[1] % 3):\n"
    + "    for i, j in T.Parallel(M, N):\n        acc[i, j] += Bias[turn + n]",
    'count = T.alloc_var("int32")\ncount = m\nif Table[n] > 3:\n    count = 7\n'
    + EACH
    + "acc[i, j] += count",
    'every = T.alloc_fragment((1,), "float32")\nlines = T.alloc_fragment((M,), "float32")\n'
    + "T.reduce_max(acc, lines, dim=1)\nT.reduce_max(lines, every, dim=0)\n"
    + EACH
    + "acc[i, j] -= every[0]",
    'top = T.alloc_fragment((M,), "float32")\nT.reduce_max(acc, top, dim=1)\n' + EACH + "acc[i, j] -= top[i]",
    'low = T.alloc_fragment((N,), "float32")\nT.reduce_min(acc, low, dim=0)\n' + EACH + "acc[i, j] -= low[j]",
    *(
        f'kept = T.alloc_shared((M, N), "float32")\nT.copy(acc, kept)\n{EACH}acc[i, j] += kept[{where}]'
        for where in ("0, j", "i, N - 1 - j", "i, m % N")
    ),
    'p, v = T.alloc_fragment((M, N), "float16"), T.alloc_shared((N, N), "float16")\nT.copy(V, v)\n'
    + EACH
    + "p[i, j] = T.max(T.min(acc[i, j], 2), -2)\nT.gemm(p, v, acc)",
    TIMES_ITSELF,
    SQUARED + "T.atomic_add(Sums[0:N, 0:N], square)",
    SQUARED + "T.atomic_add(Sums[m : m + N, 0:N], square)",
    SUMMED_IN_SHARED,
]
OUTPUTS = [
    "T.copy(acc, Out[z, m * M, n * N])",
    "T.copy(acc, Out[z, m * M, n * N])",
    'out = T.alloc_shared((M, N), "float32")\nT.copy(acc, out)\nT.copy(out, Out[z, m * M, n * N])',
    EACH + "if m * M + i < length:\n        Out[z, m * M + i, n * N + j] = acc[i, j]",
    EACH + "if j < Table[n] * 9:\n        Out[z, m * M + i, n * N + j] = acc[i, j]",
    EACH + "if acc[i, j] > 0:\n        Out[z, m * M + i, n * N + j] = acc[i, j]",
    "if m != 1:\n    T.copy(acc, Out[z, m * M, n * N])",
    EACH + "Turned[z, n * N + j, m * M + i] = acc[i, j]",
    EACH + "T.atomic_add(Turned[0, n * N + j, i], acc[i, j])",
    EACH + "T.atomic_max(Turned[0, j, m * M + i], acc[i, j])",
    "T.copy(acc, Lines[z, m, :, n * N : n * N + N])",
    'staged = T.alloc_shared((M, N), "float32")\nT.copy(acc, staged)\n'
    + "T.atomic_add(Apart[z, m * M : m * M + M, n * N : n * N + N], staged)",
    "T.copy(acc[0 : M // 2, :], Apart[z, m * M, n * N])",
    "T.atomic_add(Apart[0, m * 8 : m * 8 + M, 0:N], acc)",
    STORED_TWICE,
    STORED_IN_A_LOOP,
    'sums = T.alloc_fragment((M,), "float32")\nT.reduce_sum(acc, sums, dim=1)\n'
    + "T.copy(sums, Rows[z, n, m * M : m * M + M])",
    "if T.get_thread_binding() == 0:\n    Rows[z, n, m] = m + n",
    "if T.get_thread_binding() < 3:\n    T.atomic_add(Rows[0, 0, 0], 1.0)",
]


def _destination(output):
    return next(name for name in ("Out", "Turned", "Lines", "Apart", "Rows") if f"{name}[" in output)


def program_of(
    *ending,
    sizes=(128, 32, 16, 4, 2, 1, 507, 64),
    grid=GRIDS[0],
    threads=128,
    start=STARTS[0],
    loop=LOOPS[0],
    guard=GUARDS[0],
    left=LEFT[0],
    right=RIGHT[0],
):
    """The source of a module with a `program`."""

    def lines(depth, *parts):
        return textwrap.indent("\n".join(parts), "    " * depth)

    return PROGRAM.format(
        sizes=sizes,
        grid=grid[0],
        threads=threads,
        blocks=grid[1],
        places=lines(2, f"z, m, n = {grid[2]}"),
        start=lines(2, start),
        loop=loop,
        body=lines(3, f"if {guard}:", lines(1, left, right, "T.gemm(a, b, acc)")),
        ending=lines(2, *ending),
    )


def random_program(seed):
    draw = random.Random(seed)
    pick = draw.choice
    while True:
        m, n = (pick([16, 32, 32, 48, 64, 64, 128, 128, 256]) for _ in range(2))
        gm, gn, gz = pick([1, 2, 3, 4, 6, 8]), pick([1, 2, 3, 4]), pick([1, 1, 2, 4])
        if m * n <= 1 << 14 and 1 << 12 <= math.prod([m, n, gm, gn, gz]) <= 1 << 16:
            break
    outputs = {_destination(output): output for output in draw.sample(OUTPUTS, pick([1, 1, 2]))}
    return program_of(
        *draw.sample(STEPS, pick([0, 1, 1, 2])),
        *outputs.values(),
        sizes=(m, n, pick([16, 32]), gm, gn, gz, gm * m - pick([0, 5]), gn * n - pick([0, 8])),
        grid=pick(GRIDS),
        threads=pick([128, 128, 64, 256]),
        start=pick(STARTS),
        loop=pick(LOOPS),
        guard=pick(GUARDS),
        left=pick(LEFT),
        right=pick(RIGHT),
    )
