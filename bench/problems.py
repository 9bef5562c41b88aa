"""The inputs, references and peers of each suite."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

Sizes = dict[str, int]
# Returns its result, or None if it wrote the problem's output.
Runner = Callable[[], "torch.Tensor | None"]

EPSILON = 1e-6


@dataclass
class Problem:
    # What our kernel is called with. Trailing scalars that it does not declare are left out.
    arguments: tuple[object, ...]
    output: torch.Tensor
    reference: Callable[[], torch.Tensor]
    # Floating-point operations, or bytes read plus written.
    work: float
    # The ways to compute the baseline, of which the fastest counts.
    baselines: Mapping[str, Runner]
    others: Mapping[str, Runner]
    # An element may be off by this share of its own size plus that of its row's root mean square.
    tolerance: float = 2**-6
    # A baseline that only moves as many bytes has no result to check.
    check_baselines: bool = True
    # The work of a baseline that stands for a rate. Its time is scaled to ours.
    baseline_work: float | None = None
    # A bound on the root mean square error, as a share of the result's, where single elements may stray far.
    mean_tolerance: float | None = None
    # Our kernel's other outputs, each with its reference.
    more_outputs: Sequence[tuple[torch.Tensor, Callable[[], torch.Tensor]]] = ()


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device="cuda").to(dtype)


def empty(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16)


def gemm(sizes: Sizes) -> Problem:
    m, n, k = sizes["m"], sizes["n"], sizes["k"]
    a, b, c = normal(m, k), normal(n, k), empty(m, n)
    cublas = {"cuBLAS": lambda: torch.mm(a, b.T, out=c)}
    return Problem((a, b, c), c, lambda: a.float() @ b.float().T, 2 * m * n * k, cublas, {})


def fp8_gemm(fast: bool, sizes: Sizes) -> Problem:
    m, n, k = sizes["m"], sizes["n"], sizes["k"]
    a, b, c = normal(m, k, dtype=torch.float8_e4m3fn), normal(n, k, dtype=torch.float8_e4m3fn), empty(m, n)
    one = torch.ones((), device="cuda")
    cublas = {
        "cuBLAS": lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=c.dtype, use_fast_accum=fast, out=c)
    }
    # Hopper's fast accumulation keeps 13 fraction bits of the running sum.
    tolerance = 2**-3 if fast else 2**-6
    return Problem((a, b, c), c, lambda: a.float() @ b.float().T, 2 * m * n * k, cublas, {}, tolerance)


def gemm_bias_gelu(sizes: Sizes) -> Problem:
    m, n, k = sizes["m"], sizes["n"], sizes["k"]
    a, b, bias, c = normal(m, k), normal(n, k), normal(n), empty(m, n)
    ways = {
        "cuBLASLt epilogue": lambda: torch._addmm_activation(bias, a, b.T, use_gelu=True),
        "linear, then gelu": lambda: F.gelu(F.linear(a, b, bias), approximate="tanh"),
    }
    return Problem(
        (a, b, bias, c), c, lambda: F.gelu(a.float() @ b.float().T + bias), 2 * m * n * k, ways, {}
    )


def attention(sizes: Sizes) -> Problem:
    shape = tuple(sizes[name] for name in ("batch", "heads", "length", "dim"))
    batch, heads, length, dim = shape
    causal, scale = bool(sizes["causal"]), dim**-0.5
    q, k, v, o = normal(*shape), normal(*shape), normal(*shape), empty(*shape)

    def reference() -> torch.Tensor:
        hidden = torch.ones(length, length, device="cuda", dtype=torch.bool).triu(1 if causal else length)
        result = torch.empty(batch * heads, length, dim, device="cuda")
        step = max(1, 2**28 // length**2)
        for start in range(0, batch * heads, step):
            query, key, value = (x.flatten(0, 1)[start : start + step].float() for x in (q, k, v))
            result[start : start + step] = (query * scale @ key.mT).masked_fill_(hidden, -torch.inf).softmax(
                -1
            ) @ value
        return result.view(shape)

    def through(backend: SDPBackend) -> torch.Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    work = 4 * batch * heads * length**2 * dim / (2 if causal else 1)
    cudnn = {"cuDNN": partial(through, SDPBackend.CUDNN_ATTENTION)}
    flash = {"FlashAttention-2": partial(through, SDPBackend.FLASH_ATTENTION)}
    return Problem((q, k, v, o, scale), o, reference, work, cudnn, flash, 2**-5)


def memory_bound(
    x: torch.Tensor,
    y: torch.Tensor,
    arguments: tuple[object, ...],
    compute: Callable[[torch.Tensor], torch.Tensor],
) -> Problem:
    copy = {"copy": lambda: y.view(x.shape).copy_(x)}
    pytorch = {"PyTorch": lambda: compute(x)}
    return Problem(
        arguments, y, lambda: compute(x.float()), 2 * x.nbytes, copy, pytorch, check_baselines=False
    )


def transpose(sizes: Sizes) -> Problem:
    x, y = normal(sizes["rows"], sizes["width"]), empty(sizes["width"], sizes["rows"])
    problem = memory_bound(x, y, (x, y), lambda source: source.T.contiguous())
    problem.tolerance = 0
    return problem


def softmax(sizes: Sizes) -> Problem:
    x, y = normal(sizes["rows"], sizes["width"]), empty(sizes["rows"], sizes["width"])
    return memory_bound(x, y, (x, y), lambda source: source.softmax(-1))


def rmsnorm(sizes: Sizes) -> Problem:
    x, y = normal(sizes["rows"], sizes["width"]), empty(sizes["rows"], sizes["width"])
    weights = {torch.bfloat16: normal(sizes["width"])}
    weights[torch.float32] = weights[torch.bfloat16].float()
    arguments = (x, weights[x.dtype], y, EPSILON)
    return memory_bound(x, y, arguments, lambda s: F.rms_norm(s, s.shape[-1:], weights[s.dtype], EPSILON))


PROBLEMS: dict[str, Callable[[Sizes], Problem]] = {
    "gemm": gemm,
    "fp8": partial(fp8_gemm, True),
    "fp8-promoted": partial(fp8_gemm, False),
    "gelu": gemm_bias_gelu,
    "attention": attention,
    "transpose": transpose,
    "softmax": softmax,
    "rmsnorm": rmsnorm,
}
