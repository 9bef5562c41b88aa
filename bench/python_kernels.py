"""Times kernels written in Python beside their peers.

Run `PYTHONPATH=.:python python bench/python_kernels.py [CASE...]`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from measure import FLUSH_BYTES, Contender, time_in_turns
from problems import empty, normal

import tile_opt as t
from examples.python.attention import attention
from examples.python.gemm import gemm
from examples.python.moe import moe_down
from examples.python.sparse_gemm import pruned, sparse_gemm

ROOT = Path(__file__).parents[1]
RUNS = 30
Run = Callable[[], object]


def compare(title: str, peer: Run, ours: Run) -> None:
    contenders = [Contender("baseline", "peer", peer), Contender("ours", "ours", ours)]
    for contender in contenders:
        contender.run()
    time_in_turns(contenders, RUNS, torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda"))
    report(title, *(1000 * (contender.ms or 0) for contender in contenders))


def report(title: str, peer: float, ours: float) -> None:
    print(f"| {title} | {peer:.1f} | {ours:.1f} | {peer / ours:.3f}x |", flush=True)


def gemm_case() -> None:
    a, b, c, want = normal(4096, 4096), normal(4096, 4096), empty(4096, 4096), empty(4096, 4096)
    loaded = t.load(ROOT / "examples/gemm.mlir")
    compare("gemm.py at 4096³, beside gemm.mlir", lambda: loaded(a, b, want), lambda: gemm(a, b, c))
    torch.testing.assert_close(c, want)
    torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=0.01, atol=0.1)


def sparse_case() -> None:
    a, b, c, want = pruned(normal(8192, 8192)), normal(8192, 8192), empty(8192, 8192), empty(8192, 8192)
    values, positions = t.compress_sparse(a)
    compare(
        "sparse_gemm.py at 8192³, beside dense cuBLAS",
        lambda: torch.mm(a, b.T, out=want),
        lambda: sparse_gemm(values, positions, b, c),
    )
    torch.testing.assert_close(c, want, rtol=0.02, atol=0.1)


def attention_case() -> None:
    q, k, v, out, want = (normal(4, 16, 4096, 128) for _ in range(5))
    loaded, scale = t.load(ROOT / "examples/attention.mlir"), 128**-0.5
    title = "attention.py at 4x16x4096x128, beside attention.mlir"
    compare(title, lambda: loaded(q, k, v, want, scale), lambda: attention(q, k, v, out, scale))
    torch.testing.assert_close(out, want, rtol=0.02, atol=0.02)


@t.jit
def sort_rows(X: t.Buffer, Y: t.Buffer) -> None:
    for m in t.grid(X.shape[0], step=4):
        Y[m : m + 4, :] = t.sort(X[m : m + 4, :])


def sort_case() -> None:
    x, y = (normal(65536, 1024, dtype=torch.float32) for _ in range(2))
    compare("Sorting 65536 rows of 1024 f32, beside torch.sort", x.sort, lambda: sort_rows(x, y))
    assert torch.equal(y, x.sort().values)


@t.jit
def top_rows(X: t.Buffer, Values: t.Buffer, Positions: t.Buffer) -> None:
    for m in t.grid(X.shape[0], step=16):
        Values[m : m + 16, :], Positions[m : m + 16, :] = t.topk(X[m : m + 16, :], Values.shape[1])


def topk_case() -> None:
    x, values = normal(16384, 256, dtype=torch.float32), normal(16384, 8, dtype=torch.float32)
    positions = torch.empty_like(values, dtype=torch.int64)
    compare(
        "Top 8 of 256 f32 on 16384 rows, beside torch.topk",
        lambda: x.topk(8),
        lambda: top_rows(x, values, positions),
    )
    assert torch.equal(values, x.topk(8).values) and torch.equal(values, x.gather(1, positions))


@t.jit
def dropout(X: t.Buffer, Y: t.Buffer, p: float, seed: int) -> None:
    scale = 1 / (1 - p)
    for i in t.grid(X.shape[0], step=1024):
        Y[i : i + 1024] = t.where(t.rand(seed, i + t.arange(1024)) < p, 0, X[i : i + 1024] * scale)


def dropout_case() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        x, y = (normal(2**27, dtype=dtype) for _ in range(2))
        compare(f"Dropout of 2^27 {dtype}, beside a copy", lambda: y.copy_(x), lambda: dropout(x, y, 0.5, 1))  # noqa: B023
        dropout(x, y, 0.5, 1)
        assert ((y == 0) | (y == 2 * x)).all() and abs((y == 0).float().mean() - 0.5) < 0.001


def moe_case() -> None:
    tokens, dim, hidden, experts = 8192, 4096, 2048, 64
    chosen = torch.rand(tokens, experts, device="cuda").topk(8).indices
    routed = [(chosen == expert).nonzero()[:, 0].int() for expert in range(experts)]
    groups = [torch.nn.functional.pad(rows, (0, -len(rows) % 128), value=tokens) for rows in routed]
    counts, token = torch.tensor([len(rows) for rows in groups], device="cuda"), torch.cat(groups)
    expert, ends = (
        torch.arange(experts, device="cuda").repeat_interleave(counts // 128).int(),
        counts.cumsum(0).int(),
    )
    rows, w, weight = (
        normal(len(token), hidden),
        normal(experts, dim, hidden),
        torch.rand(len(token), device="cuda"),
    )
    y = torch.zeros(tokens + 1, dim, device="cuda")

    def grouped() -> torch.Tensor:
        return torch._grouped_mm(rows, w.mT, offs=ends)

    exact = torch.cat([part.float() @ w[e].float().T for e, part in enumerate(rows.split(counts.tolist()))])
    want = y.index_add(0, token, exact * weight[:, None])
    moe_down(rows, w, token, weight, expert, y[:tokens])
    torch.testing.assert_close(y[:tokens], want[:tokens], rtol=1e-3, atol=0.02)
    compare(
        "moe_down, beside torch._grouped_mm on the GEMM alone",
        grouped,
        lambda: moe_down(rows, w, token, weight, expert, y[:tokens]),
    )


@t.jit
def add(X: t.Buffer, Y: t.Buffer, Z: t.Buffer, *, BLOCK: int = 1024) -> None:
    for i in t.grid(X.shape[0], step=BLOCK):
        Z[i : i + BLOCK] = X[i : i + BLOCK] + Y[i : i + BLOCK]


def chain_case() -> None:
    x, y, z = (normal(2**16) for _ in range(3))
    graphs = [torch.cuda.CUDAGraph() for _ in range(2)]
    results = []
    for graph, dependent in zip(graphs, (False, True), strict=True):
        with t.options(pass_options={"tile-to-llvm.dependent-launch": dependent}):
            add(x, y, z)
            with torch.cuda.graph(graph):
                for _ in range(50):
                    add(x, y, z)
                    add(x, z, y)
        y.zero_()
        graph.replay()
        results.append(y.clone())
    assert torch.equal(*results)
    compare(
        "A graph of 100 small kernels with dependent launch, beside one without",
        *(graph.replay for graph in graphs),
    )


def additions() -> dict[str, Run]:
    from triton_peers import add as triton_add

    x, y, z = (normal(4096) for _ in range(3))
    return {
        "triton": lambda: triton_add[(4,)](x, y, z, 4096, BLOCK=1024),
        "ours": lambda: add(x, y, z, BLOCK=1024),
    }


def host_microseconds(call: Run, count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) * 1e6 / count


def first_call(side: str) -> float:
    """In a new process, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TILE_CACHE_DIR": cache, "TRITON_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, __file__, "--call", side], env=environment))


def host_case() -> None:
    x, y, z = (normal(4096) for _ in range(3))
    add(x, y, z)
    assert torch.equal(z, x + y)
    calls = additions()
    report("A first call of an addition, beside Triton", *map(first_call, calls))
    # In turns, since a shared host's speed changes from one second to the next.
    turns = [[host_microseconds(call, 200) for call in calls.values()] for _ in range(RUNS)]
    report("A repeated call, on the host, beside Triton", *map(statistics.median, zip(*turns, strict=True)))


if __name__ == "__main__":
    cases = {name.removesuffix("_case"): case for name, case in globals().items() if name.endswith("_case")}
    if sys.argv[1:2] == ["--call"]:
        print(host_microseconds(additions()[sys.argv[2]], 1))
    else:
        print(f"{torch.cuda.get_device_name()}\n\n| Case | Peer, µs | Ours, µs | Speed |\n|---|---|---|---|")
        for name in sys.argv[1:] or cases:
            cases[name]()
