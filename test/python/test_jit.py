"""Errors, caching, tuning and PyTorch."""

import re
import textwrap
import types

import numpy as np
import pytest

import tile_opt as t

FACTOR = 2
TABLE = [1, 2]
settings = types.SimpleNamespace(offset=0)


def helper(x):
    return x * FACTOR


@t.jit
def affine(X, Y, *, BLOCK=32):
    for i in t.grid(X.shape[0], step=BLOCK, warps=1):
        Y[i : i + BLOCK] = helper(X[i : i + BLOCK]) + TABLE[1] + settings.offset


def test_nothing_that_it_read_goes_stale(monkeypatch):
    def run():
        y = np.zeros(3)
        affine(np.ones(3), y)
        return y[0]

    assert run() == 4
    monkeypatch.setitem(globals(), "FACTOR", 3)
    assert run() == 5
    monkeypatch.setitem(globals(), "TABLE", [1, 2])
    assert run() == 5
    TABLE[1] = 10
    assert run() == 13
    monkeypatch.setattr(settings, "offset", 100)
    assert run() == 113
    monkeypatch.setitem(globals(), "helper", lambda x: -x)
    assert run() == 109


@pytest.mark.parametrize(
    ("body", "culprit", "message"),
    [
        ("X[0:4] = X[0:4] + X[0:3]", "X[0:4] + X", "the shapes (4,) and (3,) do not broadcast"),
        ("X[0:n] = 0", "X[0:n]", "a slice's length must be a constant"),
        ("if X[0:4] > 0: pass", "if", "a condition must be a scalar"),
        ("X[0] = missing", "missing", "'missing' is not defined"),
        ("X[0] = X + 1", "X + 1", "unsupported operand"),
        ("X[0] = X[0:4].totl()", "X[0:4].totl", "no attribute 'totl'"),
        ("y = X[0:4]\ny += 1", "y += 1", "which nothing reads"),
        ("X[0] = X[-4:].sum()", "X[-4:]", "counts from the end"),
        ("X[0] = np.exp(X[1])", "np.exp", "cannot take a run-time value; use t.exp"),
        ("for j in t.grid(4, num_warps=8): pass", "t.grid", "is t.grid(..., warps=) here"),
        ("for j in enumerate(t.grid(4)): pass", "enumerate", "directly after the 'in'"),
        ("if X: pass", "if", "a tensor is no condition"),
        ("X[0] = X == 0", "X == 0", "load a tile from it"),
        ("del n", "del", "a kernel cannot hold 'del'"),
        ("try: pass\nfinally: pass", "try", "a kernel cannot hold 'try'"),
        ("if n: y = 1\nX[0] = y", "y", "'y' is assigned on only one side"),
        ("for k in range(n): y = 1\nX[0] = y", "y", "'y' is assigned only inside a loop"),
        ("y = []\nif n: y.append(1)", "y.append", "cannot be changed inside it"),
        ("y = X[0:4]\nif n: y = X[0:8]\nX[0] = y.sum()", "y.sum", "on one run-time path"),
        ("for j in t.grid(4): pass", "for", "a grid cannot stand inside another"),
        ("X[0] = t.empty(4, t.float32)[0]", "t.empty", "belongs in the host part"),
        ("X[0] = i", "X[0]", "race"),
    ],
)
def test_errors_point_at_the_source(tmp_path, body, culprit, message):
    lines = ["@t.jit", "def kernel(X, n):", "    for i in t.grid(2):", textwrap.indent(body, " " * 8)]
    path = tmp_path / 'k "é".py'
    path.write_text("\n".join(lines))
    scope = {"t": t, "np": np}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    with pytest.raises(t.Error) as caught:
        scope["kernel"](np.zeros(8, np.float32), 1)
    head, quoted, caret = str(caught.value).split("\n")[:3]
    assert head.startswith(f"{path}:") and message in head
    assert quoted[len(caret) - 1 :].startswith(culprit)


def test_autotune_drops_what_is_wrong_or_too_large():
    configs = [{"BLOCK": 1 << 20}, {"BLOCK": 64, "STEP": 128}, {"BLOCK": 32}, {"BLOCK": 64}]

    def make():
        @t.autotune(configs=configs, key=["X"])
        @t.jit
        def increment(X, *, BLOCK, STEP=None):
            for i in t.grid(X.shape[0], step=STEP or BLOCK, warps=1):
                X[i : i + BLOCK] += 1

        return increment

    x, first, second = np.zeros(200), make(), make()
    with pytest.warns(t.CompileWarning, match="other results with .*128"):
        first(x)
    # The winner is remembered, so nothing is tried, and nothing warns.
    second(x)
    assert set(x) == {2} and first.best == second.best == {"BLOCK": 32}


@t.jit
def axpy(X, Y, alpha, *, BLOCK=128):
    for i in t.grid(X.shape[0], step=BLOCK):
        Y[i : i + BLOCK] += alpha * X[i : i + BLOCK]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_compile(torch, device):
    def step(x, alpha):
        y = x * 2
        axpy(x, y, alpha=alpha, BLOCK=64)
        return y + 1

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    for length, alpha in ((100, 3), (257, 0.5)):
        x = torch.randn(length, device=device)
        torch.testing.assert_close(compiled(x, alpha), x * (2 + alpha) + 1)
        assert x._version == 0


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_torch_compile_of_a_tuned_kernel(torch, device):
    tuned = t.autotune(configs=[{"BLOCK": 32}, {"BLOCK": 64}], key=["X"])(axpy)

    def step(x, alpha):
        y = x * 2
        tuned(x, y, alpha=alpha)
        return y + 1

    compiled = torch.compile(step, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    for length, alpha in ((100, 3), (257, 0.5)):
        x = torch.randn(length, device=device)
        torch.testing.assert_close(compiled(x, alpha), x * (2 + alpha) + 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"target": 90},
        {"pass_options": "a.b=1"},
        {"seed": 0.5},
        {"checks": "off"},
        {"sms": 0},
        {"step_limit": -1},
    ],
)
def test_wrong_options(settings):
    with pytest.raises(t.UsageError, match=f"'{next(iter(settings))}' must be"), t.options(**settings):
        pass


def test_torch_compile_with_kernels_and_constants_that_change(torch):
    @t.jit
    def add(X, *, by):
        for i in t.grid(X.size):
            X[i] += sum(by) if isinstance(by, tuple) else by

    @t.jit
    def multiply(X, *, by):
        for i in t.grid(X.size):
            X[i] *= by

    @torch.compile(fullgraph=True, backend="aot_eager")
    def step(kernel, x, by):
        kernel(x, by=by)

    calls = [(add, 3), (multiply, 3), (add, 4), (add, 0.5), (add, 1.5), (add, (1, 2)), (add, (5, 2))]
    x, seen = torch.ones(2), []
    for kernel, by in calls:
        step(kernel, x, by)
        seen.append(x[0].item())
    assert seen == [4, 12, 16, 16.5, 18, 21, 28]


def test_wrong_uses_from_the_host():
    x = np.zeros(4)
    with pytest.raises(t.UsageError, match="marked with @t.jit"):
        axpy.function(x, x, 1.0)
    with pytest.raises(t.LaunchError, match=r"call it without \["):
        axpy[(1,)](x, x, 1.0)
    with pytest.raises(t.UsageError, match="'pass_options' must be a dict"):
        t.jit(pass_options="a.b=1")
    with pytest.raises(t.UsageError, match="must be a tensor or an array, but is list"):
        t.compress_sparse([[1, 0, 0, 1]])


def test_a_recursion_is_noted_once():
    def factorial(n):
        return 1 if n < 1 else n * factorial(n - 1)

    @t.jit
    def kernel(X):
        for i in t.grid(X.size):
            X[i] = factorial(i)

    with pytest.raises(t.CompileError, match="calls nest") as caught:
        kernel(np.zeros(4))
    assert len(caught.value.diagnostics[0].notes) == 2


def test_a_config_is_a_dict():
    with pytest.raises(t.UsageError, match="a config must be a dict of constants, but is 32"):
        t.autotune(configs=[32, 64])(axpy)


@pytest.mark.gpu
def test_streams_graphs_and_export(torch, tmp_path, run_python):
    x, y = torch.ones(1000, device="cuda"), torch.zeros(1000, device="cuda")
    axpy(x, y, 1.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        axpy(x, y, 2.0)
    graph.replay()
    graph.replay()
    axpy(y, y, 1.0)
    axpy(x[1:], y[1:], 1.0)
    assert y.tolist() == [10] + [11] * 999
    with torch.cuda.stream(torch.cuda.Stream()):
        z = torch.zeros(1000, device="cuda")
        for alpha in [1.0] * 4 + [2.0] * 4:
            axpy(torch.ones_like(z), z, alpha)
        assert set(z.tolist()) == {12} and z._version == 8
    axpy.export(tmp_path / "alone.py", x, y, 1.0)
    script = """import alone, torch
x, y = torch.ones(2, 8, device="cuda")
alone.axpy(x, y, 2.0)
print(y[0].item())"""
    assert run_python(script, PYTHONPATH="") == "3.0\n"


@pytest.mark.parametrize("name", ["gemm", "attention", "routing", "moe", "sparse_gemm"])
def test_examples(torch, root, run_python, name):
    run_python(root / "examples" / "python" / f"{name}.py")


@pytest.mark.parametrize(
    "page", ["docs/python.md", "docs/from-triton.md", "docs/quantized-mmas.md", "README.md"]
)
def test_the_manual(root, run_python, page):
    blocks = re.findall(r"^```python\n(.*?)^```", (root / page).read_text(), re.S | re.M)
    assert blocks
    run_python("\n".join(blocks))
