"""Kernels mean what Python means: each function here runs as a kernel and as plain Python on NumPy arrays."""

import math

import numpy as np
import pytest

import tile_opt as t


def branches(x, n):
    if n > 5:
        y = x * 2
    elif n % 2 == 0 and n != 4 or not 0 <= n < 4:
        y = x + n
    else:
        y = 0.5
    return y + (x if n else -x)


def early_returns(x, n):
    if n < 0:
        return x * 0
    for i in range(n):
        for j in range(3):
            if i * j == 4:
                return x + i + j
    return x - 1


def breaks_and_continues(x, n):
    total = 0.0
    for i in range(n, -3, -2):
        if i == 3:
            continue
        if i == 0:
            break
        total += x * i
    else:
        total = total + 100
    return total + x


def collatz(x, n):
    steps, n = 0, abs(n) + 1
    while True:
        if n == 1:
            break
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return x + steps


def rounds_down(x, n):
    return x + n // -3 + n % -3 + (n - 4) // 2 + (n - 4) % 4 + int(n / -2) + (n * 0.75) // 2 + (n * -0.75) % 2


def lists_and_tuples(x, n):
    sums = [x * k for k in range(3)]
    a, b = 0, 1
    for i in range(n):
        a, b = b, a + b
        for k in range(len(sums)):
            sums[k] += i
    first, *rest = sums
    return first + sum(rest) * a


def constant_loops(x, n):
    size, parts = 1, []
    while size < 5:
        size *= 2
    for k in range(3):
        parts.append(x[k])
    for k in range(4):
        last = x * k
    folded = x
    for width in (4, 2):
        folded = folded[:width] + folded[width:]
    return last + k + size + parts[2] + folded[-1] + x[:size][::-1]


def closures(x, n):
    def scaled(value, by=2):
        return value * by + n if by > n else value

    twice = lambda f, value: f(f(value))  # noqa: E731
    return twice(scaled, x) + max(n, 2, -n) + min(n, 3) + math.sqrt(abs(n)) + (n in (1, 7)) + 2 ** abs(n)


@t.jit
def apply(X, Y, n, *, function):
    for _ in t.grid(1):
        Y[:] = function(X[:], n)


@pytest.mark.parametrize(
    "function",
    [
        branches,
        early_returns,
        breaks_and_continues,
        collatz,
        rounds_down,
        lists_and_tuples,
        constant_loops,
        closures,
    ],
)
def test_as_in_python(function):
    x = np.arange(8, dtype=np.float32) - 2
    for n in (-2, 0, 1, 2, 4, 5, 7):
        y = np.zeros_like(x)
        apply(x, y, n, function=function)
        np.testing.assert_allclose(y, function(x.copy(), n), rtol=1e-6, err_msg=f"n = {n}")


def test_a_constant_range_stays_a_loop():
    def long(x, n):
        for k in range(0, 4096, 64):
            x = x + k
        return x

    x = np.zeros(8, np.float32)
    assert apply.ir(x, x.copy(), 1, function=long).count("arith.addf") == 1


def test_host_code_loops_over_launches():
    @t.jit
    def prefix_sums(X):
        n = X.shape[0]
        assert n < 1000, "too long"
        other = t.empty(n, X.dtype)
        distance = 1
        for _ in range(9):
            for i in t.grid(n, step=64, warps=1):
                other[i : i + 64] = X[i : i + 64] + X[i - distance : i - distance + 64]
            for i in t.grid(n, step=64, warps=1):
                X[i : i + 64] = other[i : i + 64]
            distance *= 2

    x = np.arange(300)
    prefix_sums(x)
    np.testing.assert_array_equal(x, np.arange(300).cumsum())
    with pytest.raises(t.LaunchError, match="too long"):
        prefix_sums(np.arange(1000))


@pytest.mark.parametrize("limit", [0, 3, 100])
def test_the_test_of_a_while_assigns(limit):
    def halvings(x, limit):
        count = 0
        while (half := x // 2) > 0 and (odd := x % 2) >= 0:
            x, count = half, count + 1 + 100 * odd
            if count % 100 > limit:
                break
        return 1000 * half + count

    @t.jit
    def kernel(X, Y, limit):
        for i in t.grid(X.size, warps=1):
            Y[i] = halvings(X[i], limit)

    x, y = np.array([0, 1, 2, 37, 1000]), np.zeros(5, np.int64)
    kernel(x, y, limit)
    assert y.tolist() == [halvings(each, limit) for each in x.tolist()]
