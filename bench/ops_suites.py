"""For each suite of ops_main.py: how its sizes are drawn, our call, its peers and its reference."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tile_opt import ops

Sizes = dict[str, Any]
Call = Callable[[], Sequence[Tensor]]


@dataclass(frozen=True)
class Problem:
    ours: Call
    reference: Call
    # Makes the peers' calls, which need a GPU.
    peers: Callable[[], dict[str, Call]]


@dataclass(frozen=True)
class Suite:
    make: Callable[..., Problem]
    draw: Callable[[random.Random, int], Sizes]
    count: int
    # Sizes that the simulator can run.
    tiny: Sequence[Sizes]
    beside: str
    # For the geometric mean of the ratios, and for the worst.
    goals: tuple[float, float]

    def cases(self, name: str, seed: int) -> list[Sizes]:
        rng = random.Random(f"{name} {seed}")
        return [self.draw(rng, position) for position in range(self.count)]


# Of Llama, Qwen, Gemma and GPT-2: the widths of the model, the MLP, Q, K and V together, and the vocabulary.
MODELS = [
    (2048, 8192, 3072, 128256),
    (4096, 14336, 6144, 128256),
    (8192, 28672, 10240, 128256),
    (4096, 11008, 12288, 32000),
    (3584, 18944, 4608, 152064),
    (5120, 27648, 7168, 152064),
    (3072, 24576, 12288, 256000),
    (768, 3072, 2304, 50304),
]
MOST_FLOP = 8e12


def normal(*shape: int, scale: float = 1) -> Tensor:
    return (torch.randn(shape) * scale).bfloat16()


def between(rng: random.Random, least: int, most: int, step: int = 1) -> int:
    """Evenly on a logarithmic scale."""
    return max(1, round(math.exp(rng.uniform(math.log(least), math.log(most))) / step)) * step


def layer(rng: random.Random, least: int, most: int, step: int = 1, depth_step: int = 1) -> Sizes:
    while True:
        width, hidden, qkv, vocabulary = rng.choice(MODELS)
        n, k = rng.choice(
            [(qkv, width), (width, width), (2 * hidden, width), (width, hidden), (vocabulary, width)]
        )
        m = between(rng, least, most, step)
        if 2 * m * n * k <= MOST_FLOP and k % depth_step == 0:
            return {"M": m, "N": n, "K": k}


def differentiated(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], gradient: Tensor | None
) -> Call:
    """The function's call, or with a gradient only its backward pass."""
    if gradient is None:
        return lambda: [function(*inputs)]
    leaves = [x.detach().requires_grad_() for x in inputs]
    result = function(*leaves)
    seed = gradient.to(result.dtype)
    return lambda: torch.autograd.grad(result, leaves, seed, retain_graph=True)


def in_float32(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], gradient: Tensor | None = None
) -> Call:
    return lambda: differentiated(function, [x.float() for x in inputs], gradient)()


def linear(M: int, N: int, K: int) -> Problem:
    x, w = normal(M, K), normal(N, K)
    return Problem(
        lambda: [ops.linear(x, w)], in_float32(F.linear, [x, w]), lambda: {"cuBLAS": lambda: [F.linear(x, w)]}
    )


def cudnn_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)


def plain_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal)


def attention(
    batch: int, heads: int, key_heads: int, length: int, dim: int, causal: bool, backward: bool
) -> Problem:
    inputs = [normal(batch, count, length, dim) for count in (heads, key_heads, key_heads)]
    gradient = normal(batch, heads, length, dim) if backward else None

    def ours(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return ops.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)

    return Problem(
        differentiated(ours, inputs, gradient),
        in_float32(lambda q, k, v: plain_attention(q, k, v, causal), inputs, gradient),
        lambda: {"cuDNN": differentiated(lambda q, k, v: cudnn_attention(q, k, v, causal), inputs, gradient)},
    )


def draw_attention(rng: random.Random, backward: bool) -> Sizes:
    length = between(rng, 1024, 16384, 16)
    heads, key_heads = rng.choice([(16, 16), (32, 32), (32, 8), (28, 4), (64, 8)])
    batch = max(1, between(rng, 8192, 32768) // length)
    options = {"dim": rng.choice([64, 128, 128]), "causal": rng.random() < 0.6, "backward": backward}
    return {"batch": batch, "heads": heads, "key_heads": key_heads, "length": length, **options}


def decode(batch: int, heads: int, key_heads: int, length: int, dim: int, page: int) -> Problem:
    q, (k, v) = normal(batch, heads, 1, dim), (normal(batch, key_heads, length, dim) for _ in range(2))
    each = -(-length // page)
    table = torch.randperm(batch * each).view(batch, each).int()
    caches = []
    for whole in (k, v):
        pages = (
            F.pad(whole, (0, 0, 0, each * page - length))
            .unflatten(2, (each, page))
            .transpose(1, 2)
            .flatten(0, 1)
        )
        caches.append(pages[table.flatten().argsort()].contiguous())
    lengths = torch.full([batch], length, dtype=torch.int32)

    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(q.view(batch, key_heads, -1, dim), k, v).reshape(q.shape)

    return Problem(
        lambda: [ops.paged_decode(q[:, :, 0], caches[0], caches[1], table, lengths)[:, :, None]],
        in_float32(reference, [q, k, v]),
        lambda: {"cuDNN": lambda: [cudnn_attention(q, k, v)]},
    )


def draw_decode(rng: random.Random, _: int) -> Sizes:
    batch = between(rng, 1, 256)
    heads, key_heads = rng.choice([(32, 8), (64, 8), (28, 4)])
    length = between(rng, 1024, min(32768, (1 << 19) // batch))
    return {
        "batch": batch,
        "heads": heads,
        "key_heads": key_heads,
        "length": length,
        "dim": 128,
        "page": rng.choice([16, 64, 256]),
    }


def stretched(scales: Tensor, rows: int, columns: int, like: Tensor) -> Tensor:
    return (
        scales.float()
        .repeat_interleave(rows, 0)
        .repeat_interleave(columns, 1)[: like.shape[0], : like.shape[1]]
    )


def fp8(M: int, N: int, K: int) -> Problem:
    (a, a_scale), (b, b_scale) = ops.quantize_fp8(normal(M, K)), ops.quantize_fp8(normal(N, K), (128, 128))
    return Problem(
        lambda: [ops.linear_fp8(a, b, a_scale, b_scale)],
        lambda: [
            F.linear(a.float() * stretched(a_scale, 1, 128, a), b.float() * stretched(b_scale, 128, 128, b))
        ],
        lambda: {"cuBLAS": lambda: [torch._scaled_mm(a, b.T, a_scale, b_scale.T, out_dtype=torch.bfloat16)]},
    )


def int4(M: int, N: int, K: int) -> Problem:
    x, values, scales = normal(M, K), torch.randint(-8, 8, (N, K), dtype=torch.int8), normal(K // 128, N).T
    words, weight = ops.pack_int4(values), (values * stretched(scales, 1, 128, values)).bfloat16()
    return Problem(
        lambda: [ops.linear_int4(x, words, scales)],
        in_float32(F.linear, [x, weight]),
        lambda: {"cuBLAS": lambda: [F.linear(x, weight)]},
    )


def grouped(M: int, groups: int, N: int, K: int) -> Problem:
    x, w = normal(M, K), normal(groups, N, K).mT
    counts = torch.multinomial(torch.rand(groups) + 0.5, M, replacement=True).bincount(minlength=groups)
    ends, lengths = counts.cumsum(0).int(), counts.tolist()
    return Problem(
        lambda: [ops.grouped_mm(x, w, offs=ends)],
        lambda: [
            torch.cat(
                [rows.float() @ matrix.float() for rows, matrix in zip(x.split(lengths), w, strict=True)]
            )
        ],
        lambda: {"PyTorch": lambda: [torch._grouped_mm(x, w, offs=ends)]},
    )


def draw_grouped(rng: random.Random, _: int) -> Sizes:
    groups, n, k = rng.choice(
        [(8, 14336, 4096), (64, 2816, 2048), (128, 1536, 2048), (32, 4096, 7168), (64, 2048, 1408)]
    )
    return {"M": between(rng, 1024, 32768), "groups": groups, "N": n, "K": k}


ROW_FUNCTIONS = ["softmax", "rms_norm", "layer_norm", "cross_entropy"]


def rows(function: str, count: int, width: int, backward: bool) -> Problem:
    target = torch.randint(width, [count])
    vectors = {"rms_norm": 1, "layer_norm": 2}.get(function, 0)
    inputs = [normal(count, width), *(normal(width) for _ in range(vectors))]
    gradient = (torch.ones(()) if function == "cross_entropy" else normal(count, width)) if backward else None

    def of(module: Any) -> Callable[..., Tensor]:
        called = getattr(module, function)
        if vectors:
            return lambda x, *rest: called(x, [width], *rest, eps=1e-5)
        return lambda x: called(x, -1 if function == "softmax" else target)

    def peers() -> dict[str, Call]:
        torch.compiler.reset()
        compiled = torch.compile(of(F), dynamic=False)
        return {
            "eager": differentiated(of(F), inputs, gradient),
            "compiled": differentiated(compiled, inputs, gradient),
        }

    return Problem(differentiated(of(ops), inputs, gradient), in_float32(of(F), inputs, gradient), peers)


def draw_rows(rng: random.Random, position: int) -> Sizes:
    function = ROW_FUNCTIONS[position % 4]
    real = [model[0] for model in MODELS] if "norm" in function else [50257, *(model[3] for model in MODELS)]
    width = (
        rng.choice(real)
        if rng.random() < 0.5
        else between(rng, 256, max(real) * (2 if "norm" in function else 1))
    )
    count = between(rng, 4, min(65536, (1 << 28) // width))
    return {"function": function, "count": count, "width": width, "backward": position // 4 % 2 == 1}


def _attention_suite(backward: bool, goals: tuple[float, float]) -> Suite:
    tiny = {
        "batch": 1,
        "heads": 2,
        "key_heads": 1,
        "length": 70,
        "dim": 64,
        "causal": True,
        "backward": backward,
    }
    return Suite(attention, lambda rng, _: draw_attention(rng, backward), 10, [tiny], "cuDNN", goals)


_TINY_LAYER = [{"M": 20, "N": 72, "K": 256}]
# A width that takes the tiles of 192 columns on 132 SMs.
_WIDE_LAYER = {"M": 20, "N": 6144, "K": 8}
_TINY_ROWS = [
    {"function": name, "count": 3, "width": width, "backward": back}
    for name in ROW_FUNCTIONS
    for width in (296, 301)
    for back in (False, True)
]
_TINY_DECODE = [{"batch": 2, "heads": 4, "key_heads": 2, "length": 70, "dim": 32, "page": 16}]

SUITES = {
    "linear": Suite(
        linear, lambda rng, _: layer(rng, 1, 16384), 40, [*_TINY_LAYER, _WIDE_LAYER], "cuBLAS", (1.03, 0.90)
    ),
    "attention": _attention_suite(False, (1.10, 0.95)),
    "attention-backward": _attention_suite(True, (1.00, 0.90)),
    "decode": Suite(decode, draw_decode, 10, _TINY_DECODE, "cuDNN, unpaged", (1.00, 0.90)),
    # cuBLAS takes these scales only for a multiple of four of them along either axis.
    "fp8": Suite(fp8, lambda rng, _: layer(rng, 16, 16384, 16, 512), 10, _TINY_LAYER, "cuBLAS", (1.05, 0.90)),
    "int4-small": Suite(int4, lambda rng, _: layer(rng, 1, 16), 8, _TINY_LAYER, "cuBLAS in bf16", (2.2, 1.8)),
    "int4-large": Suite(int4, lambda rng, _: layer(rng, 1024, 16384), 6, [], "cuBLAS in bf16", (0.90, 0.80)),
    "grouped": Suite(
        grouped,
        draw_grouped,
        8,
        [{"M": 90, "groups": 3, "N": 72, "K": 72}],
        "`torch._grouped_mm`",
        (1.05, 0.90),
    ),
    "rows": Suite(rows, draw_rows, 24, _TINY_ROWS, "the better of eager and `torch.compile`", (1.05, 0.90)),
}
