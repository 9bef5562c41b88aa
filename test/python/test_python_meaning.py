"""Python in a kernel means what it means outside, or is refused."""

import collections
import copy
import functools
import importlib
import os
import pickle
import sys

import numpy as np
import pytest

import tile_opt as t

SCALE = 2.0
PICK = min


@t.jit
def apply(X, Y, s, *, f):
    for _ in t.grid(1, warps=1):
        Y[:] = f(X[:], s)


def applied(f, x=None, s=0, dtype=np.float64):
    x = np.ones(4) if x is None else x
    y = np.zeros(len(x), dtype)
    apply(x, y, s, f=f)
    return y.tolist()


def scaled(x, s, bias=0):
    return x * SCALE + bias


class Scaler:
    def __init__(self):
        self.k = 2.0
        self.chosen = self.double

    def __call__(self, x, s):
        return x * self.k

    def __getitem__(self, _):
        return self.k

    def double(self, x):
        return x * 2

    def triple(self, x):
        return x * 3


def sourceless():
    namespace = {"K": 2.0}
    exec("def f(x, s): return x * K", namespace)
    return namespace


STALE = {
    "partial": lambda o, p: (functools.partial(scaled, bias=0), lambda: p.setitem(globals(), "SCALE", 3.0)),
    "builtin": lambda o, p: (lambda x, s: x * PICK(2, 3), lambda: p.setitem(globals(), "PICK", max)),
    "call": lambda o, p: (o, lambda: p.setattr(o, "k", 3.0)),
    "getattr": lambda o, p: (lambda x, s: x * getattr(o, "k", 0), lambda: p.setattr(o, "k", 3.0)),
    "getitem": lambda o, p: (lambda x, s: x * o[0], lambda: p.setattr(o, "k", 3.0)),
    "bound": lambda o, p: (lambda x, s: o.chosen(x), lambda: p.setattr(o, "chosen", o.triple)),
    "patched": lambda o, p: (lambda x, s: o.double(x), lambda: p.setattr(Scaler, "double", Scaler.triple)),
    "environment": lambda o, p: (
        lambda x, s: x * int(os.environ.get("SCALE", 2)),
        lambda: p.setenv("SCALE", "3"),
    ),
    "sourceless": lambda o, p: ((n := sourceless())["f"], lambda: n.update(K=3.0)),
}


@pytest.mark.parametrize("case", STALE)
def test_a_change_is_seen(case, monkeypatch):
    f, change = STALE[case](Scaler(), monkeypatch)
    assert applied(f) == [2] * 4
    change()
    assert applied(f) == [3] * 4


def test_a_change_of_a_module_or_a_tensor_is_seen(torch):
    class Layer(torch.nn.Module):
        k, weight = 2, torch.ones(1)

        def forward(self, x, s):
            return x * self.k * self.weight.item()

    layer = Layer()
    assert applied(layer) == [2] * 4
    layer.k = 3
    assert applied(layer) == [3] * 4
    layer.weight.fill_(2)
    assert applied(layer) == [6] * 4


def test_an_edit_counts_once_it_is_imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited.py").write_text("def f(x, s):\n    return x * 2\n")
    module = importlib.import_module("edited")
    (tmp_path / "edited.py").write_text("def f(x, s):\n    return x * 30\n")
    assert applied(module.f) == [2] * 4
    assert applied(importlib.reload(module).f) == [30] * 4


def test_buffers_can_be_swapped_only_in_a_constant_loop():
    @t.jit
    def swap(A, B, n):
        for _ in range(n or 4):
            for _ in t.grid(1):
                B[:] = A[:] + 1
            A, B = B, A

    a, b = np.zeros(4), np.zeros(4)
    swap(a, b, None)
    assert (a[0], b[0]) == (4, 3)
    with pytest.raises(t.CompileError, match="on one run-time path"):
        swap(a, b, 4)


def test_reversed_views_are_distinct():
    x, y = np.arange(5.0), np.zeros(5)
    apply(x[::-1], y[::-1], 0, f=scaled)
    assert y.tolist() == (2 * x).tolist()


def window(x, s):
    last = collections.deque([x * 0], maxlen=2)
    for j in range(3):
        last.append(x * j)
    return last[0] + last[1]


def counted(x, s):
    count = np.zeros(1)
    for _ in range(3):
        count[0] += 1
        x = x * count[0]
    return x


def extended(x, s):
    parts = others = [x]
    others += [x]
    return sum(parts)


def backwards(x, s):
    for j in reversed(range(1, s, 2)):
        x = x * 10 + j
    return x


@pytest.mark.parametrize(
    ("f", "s"),
    [
        (window, 0),
        (counted, 0),
        (extended, 0),
        (backwards, 6),
        (lambda x, s: x * (s if isinstance(s, float) else 7), 2.0),
        (lambda x, s: x * (2 if s is True else 7), True),
        (lambda x, s: x * (x.dtype == np.float64) * (x.dtype in (np.float16, np.float64)), 0),
        (lambda x, s: x * (x @ x), 0),
    ],
)
def test_it_agrees_with_numpy(f, s):
    assert applied(f, s=s) == f(np.ones(4), s).tolist()


@pytest.mark.parametrize(
    ("f", "dtype", "s", "want"),
    [
        (lambda x, s: x < s, np.int32, sys.maxsize, [1, 1]),
        (lambda x, s: t.minimum(x, s), np.int32, sys.maxsize, [0, 100]),
        (lambda x, s: t.cdiv(x, 8), np.uint32, 0, [0, 13]),
        (lambda x, s: t.clip(x, 0, 255), np.int8, 0, [0, 100]),
        (lambda x, s: t.cdiv(x - 128, 4), np.int8, 0, [-32, -7]),
        (lambda x, s: t.full(2, s), np.int32, 2**40, [2**40] * 2),
        (lambda x, s: t.arange(s, s + 2), np.int32, 2**32, [2**32, 2**32 + 1]),
        (lambda x, s: x % 256, np.uint8, 0, [0, 100]),
        (lambda x, s: x // s, np.uint8, 257, [0, 0]),
        (lambda x, s: t.where(x > 0, 2**40, 0), np.int32, 0, [0, 2**40]),
    ],
)
def test_a_large_number_does_not_wrap(f, dtype, s, want):
    assert applied(f, np.array([0, 100], dtype), s, np.int64) == want


def test_a_negative_index_of_a_tile_counts_from_its_end():
    x = np.arange(1.0, 5.0)
    assert applied(lambda x, s: x[t.arange(4) - 1] * x[s], x, -2) == (np.roll(x, 1) * x[-2]).tolist()


def test_a_slice_may_repeat_its_start():
    @t.jit
    def copy_parts(X, Y, s):
        for i in t.grid(2):
            D = Y.shape[1]
            Y[i, :] = X[i * D : (i + 1) * D] + X[i * s // 3 : i * s // 3 + D]

    y = np.zeros((2, 4))
    copy_parts(np.arange(8.0), y, 7)
    assert y.tolist() == [[0, 2, 4, 6], [6, 8, 10, 12]]


def test_a_constant_while_runs_on_the_host():
    @t.jit
    def add_powers(X):
        d = 1
        while d < 8:
            for _ in t.grid(1):
                X[0] += d
            d *= 2

    x = np.zeros(1)
    add_powers(x)
    assert x[0] == 7


def test_kernels_are_copied_and_pickled_as_functions_are():
    assert copy.deepcopy(apply) is apply is pickle.loads(pickle.dumps(apply))


def test_tuning_sees_past_a_mask():
    @t.autotune(configs=[{"V": 32}, {"V": 100}, {"V": 100.0}])
    @t.jit
    def fill(Y, *, V):
        for _ in t.grid(1):
            Y[0] = V

    y = np.full(2, -1e9)
    with pytest.warns(t.CompileWarning, match="other results"):
        fill(y)
    assert y[0] == 100
