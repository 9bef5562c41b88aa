"""Small kernels that use most of the language. Each function gives one, with its arguments."""

import numpy as np

import tile_opt as t


def gemm():
    @t.jit
    def kernel(A, B, C, *, BM=16, BK=16):
        for m, n in t.grid(C.shape, step=(BM, 8), warps=1):
            acc = t.zeros((BM, 8), t.float32)
            for k in t.range(0, A.shape[1], BK, stages=2):
                acc = t.dot(A[m : m + BM, k : k + BK], B[n : n + 8, k : k + BK].T, acc)
            C[m : m + BM, n : n + 8] = acc

    return kernel, [np.ones((20, 24), np.float16), np.ones((8, 24), np.float16), np.ones((20, 8))], {"BM": 16}


def softmax():
    @t.jit(fast_math=True)
    def kernel(X, Y, scale, *, ROWS):
        for m in t.grid(X.shape[0], step=ROWS, warps=1):
            x = X[m : m + ROWS, :].to(t.float32) * scale
            x = t.where(t.arange(X.shape[1])[None, :] <= m, x, -float("inf"))
            e = t.exp(x - x.max(axis=1, keepdims=True))
            Y[m : m + ROWS, :] = e / e.sum(axis=-1, keepdims=True)

    return kernel, [np.ones((5, 12), np.float16), np.ones((5, 12), np.float32), 0.5], {"ROWS": 4}


def control_flow():
    def step(x, guess):
        if guess.min() <= 0:
            return x
        return (guess + x / guess) / 2

    @t.jit
    def kernel(X, n, tolerance):
        for i in t.grid(len(X), step=8, warps=1):
            x = guess = X[i : i + 8]
            count = 0
            while count < n and not count == 7:
                count += 1
                if count % 2:
                    continue
                guess = step(x, guess)
                if abs(guess * guess - x).max() < tolerance:
                    break
            else:
                guess = -guess
            X[i : i + 8] = guess if count > 1 else x

    return kernel, [np.ones(10), 4, 1e-3], {}


def containers():
    @t.jit
    def kernel(X, Bias, *, sizes=(2, 4), name="x"):
        for _ in t.grid(1, warps=1):
            parts = [X[j : j + size] for j, size in enumerate(sizes)]
            first, *rest = parts
            table = {"x": lambda y, by=2: y * by}
            for j in t.static_range(2):
                parts.append(table[name](first) + j)
            assert len(parts) == 4, f"{len(parts)} parts"
            joined = t.concatenate(parts + rest, axis=0)
            if Bias is not None:
                joined += Bias[0]
            X[: joined.shape[0]] = joined

    return kernel, [np.ones(16, np.int32), None], {"sizes": (2, 4)}


def indexed():
    @t.jit
    def kernel(X, Rows, Counts):
        for i in t.grid(Rows.shape[0], step=4, warps=1):
            rows = Rows[i : i + 4]
            x = X.at[rows, :].load(mask=(rows > 0)[:, None])
            old = Counts.at[rows].atomic_add(1, mask=rows < 3, order="acq_rel", scope="gpu")
            Counts.at[0].atomic_cas(-1, old.max())
            X[rows[:, None], t.arange(2)] = x[:, 1:3]

    return kernel, [np.ones((4, 6), np.float32), np.arange(4), np.zeros(4, np.int32)], {}


def lines():
    def larger(a, b):
        return t.maximum(a[0], b[0]), a[1] + b[1]

    @t.jit
    def kernel(X, Y, *, K=2):
        for _ in t.grid(1, warps=1):
            x = X[...]
            top, at = t.topk(x, K, axis=1)
            peak, total = t.reduce(larger, (x, x.to(t.int32)), axis=1)
            running = t.scan(lambda a, b: a * b, t.sort(x, axis=0, descending=True), axis=1)
            picked = t.take_along_axis(t.cumsum(running, axis=1), at, axis=1)
            Y[:, :K] = top + picked + (peak + total + x.argmin(axis=1))[:, None]

    return kernel, [np.ones((3, 4), np.float32), np.ones((3, 4), np.float32)], {"K": 2}


def bits():
    @t.jit
    def kernel(X, Y, seed, *, dtype=t.bfloat16):
        for i in t.grid((2,), step=(1,), warps=1):
            offsets = t.arange(0, 8) + 8 * i
            words = t.mulhi(X[i, :] << 3, t.randint(seed, offsets)) // 5 ^ ~X[i, ::-1]
            nibbles = t.unpack_int4(words.view(t.int8)).reshape(8, -1).permute(1, 0)
            noisy = t.clip(t.sigmoid(t.rand(seed, offsets)) ** 2, 0, 1) + nibbles.mean(axis=0)
            Y[i] = t.stack([t.stochastic_round(noisy, words, dtype), t.full_like(noisy, 1)], axis=1)

    return kernel, [np.ones((2, 8), np.int32), np.ones((2, 8, 2), np.float32), 7], {"dtype": t.float16}


def two_grids():
    @t.jit
    def kernel(X, Out, repeats):
        blocks = min(t.cdiv(X.shape[0], 8), t.num_sms())
        sums = t.empty((blocks,), t.float32)
        for _ in range(repeats):
            for b in t.grid(blocks, warps=1):
                sums[b] = t.broadcast_to(X[b * 8 : b * 8 + 8], (2, 8)).sum()
        if repeats > 0:
            for _ in t.grid(1, warps=1):
                Out[0] = sums[0] * t.next_power_of_2(3)
                print("first", Out[0])

    return kernel, [np.ones(12, np.float32), np.ones(1, np.float32), 1], {}


def roles():
    mbarrier = t.dialect("mbarrier")

    @t.jit
    def kernel(X, Y):
        for _ in t.grid(1, warps=2):
            buffer = t.shared(32, X.dtype)
            ready = mbarrier.alloc(count=1, result="!mbarrier.group<1>")
            with t.role(0, 1):
                buffer[:] = X[:]
                mbarrier.arrive(group=ready, slot=0)
            with t.role(1, 2):
                mbarrier.wait(group=ready, slot=0, parity=0)
                with t.per_thread() as thread:
                    Y[thread] = buffer[31 - thread]

    return kernel, [np.ones(32, np.int16), np.ones(32, np.int16)], {}
