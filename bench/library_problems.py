"""The inputs, references and PyTorch peers of the library's other kernels."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from problems import Problem, Sizes, empty, gemm, normal

SCALE_BLOCK = 128
PAGE_SIZE = 64


def offsets_of(lengths: list[int]) -> tuple[list[tuple[int, int]], torch.Tensor]:
    bounds = [0, *accumulate(lengths)]
    return list(pairwise(bounds)), torch.tensor(bounds, device="cuda", dtype=torch.int32)


def exact_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    """In float32, on [heads, length, dim] tensors."""
    k, v = (x.float().repeat_interleave(len(q) // len(x), 0) for x in (k, v))
    scores = q.float() @ k.mT * q.shape[-1] ** -0.5
    if causal:
        scores.masked_fill_(torch.ones_like(scores[0], dtype=torch.bool).triu(1), -torch.inf)
    return scores.softmax(-1) @ v


def block_scaled(sizes: Sizes) -> Problem:
    m, n, k = sizes["m"], sizes["n"], sizes["k"]
    a, b, c = normal(m, k, dtype=torch.float8_e4m3fn), normal(n, k, dtype=torch.float8_e4m3fn), empty(m, n)
    scale_a, scale_b = (
        0.5 + torch.rand(rows, k // SCALE_BLOCK, device="cuda") for rows in (m, n // SCALE_BLOCK)
    )

    def reference() -> torch.Tensor:
        wide_a, wide_b = (scale.repeat_interleave(SCALE_BLOCK, 1) for scale in (scale_a, scale_b))
        return (a.float() * wide_a) @ (b.float() * wide_b.repeat_interleave(SCALE_BLOCK, 0)).T

    one = torch.ones((), device="cuda")
    unscaled = {"cuBLAS": lambda: torch._scaled_mm(a, b.T, one, one, out_dtype=c.dtype, out=c)}
    return Problem(
        (a, b, scale_a, scale_b, c), c, reference, 2 * m * n * k, unscaled, {}, check_baselines=False
    )


def int4(sizes: Sizes) -> Problem:
    m, n, k, group = sizes["m"], sizes["n"], sizes["k"], sizes["group"]
    a, scales, c = normal(m, k), normal(n, k // group), empty(m, n)
    packed = torch.randint(-128, 128, (n, k // 2), device="cuda", dtype=torch.int8)
    weights = torch.stack([packed << 4 >> 4, packed >> 4], -1).view(n, k) * scales.repeat_interleave(group, 1)
    unpacked = {"cuBLAS": lambda: torch.mm(a, weights.T, out=c)}
    return Problem(
        (a, packed, scales, c), c, lambda: a.float() @ weights.float().T, 2 * m * n * k, unpacked, {}
    )


def grouped(sizes: Sizes) -> Problem:
    m, n, k = sizes["m"], sizes["n"], sizes["k"]
    uneven = [0, m // 3, 1, m // 7, 0, m // 5, 229]
    spans, offsets = offsets_of([*uneven, m - sum(uneven)])
    a, b, c = normal(m, k), normal(len(spans), n, k), empty(m, n)

    def one_by_one() -> None:
        for (start, end), weights in zip(spans, b, strict=True):
            torch.mm(a[start:end], weights.T, out=c[start:end])

    def reference() -> torch.Tensor:
        return torch.cat(
            [a[start:end].float() @ weights.float().T for (start, end), weights in zip(spans, b, strict=True)]
        )

    return Problem((a, b, offsets, c), c, reference, 2 * m * n * k, {"cuBLAS": one_by_one}, {})


def grouped_queries(sizes: Sizes) -> Problem:
    batch, heads, key_heads, length, dim = (
        sizes[name] for name in ("batch", "heads", "keyHeads", "length", "dim")
    )
    causal = bool(sizes["causal"])
    q, o = normal(batch, heads, length, dim), empty(batch, heads, length, dim)
    k, v = normal(batch, key_heads, length, dim), normal(batch, key_heads, length, dim)

    def reference() -> torch.Tensor:
        return torch.stack([exact_attention(*sequence, causal) for sequence in zip(q, k, v, strict=True)])

    work = 4 * batch * heads * length**2 * dim / (2 if causal else 1)
    pytorch = {"PyTorch": lambda: F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)}
    return Problem((q, k, v, o, dim**-0.5), o, reference, work, pytorch, {}, 2**-5)


def variable_lengths(sizes: Sizes) -> Problem:
    heads, key_heads, length, dim = (sizes[name] for name in ("heads", "keyHeads", "length", "dim"))
    causal = bool(sizes["causal"])
    lengths = [length, 1, length // 3, 0, length - 5, 229, length // 2]
    spans, offsets = offsets_of(lengths)
    q, o = normal(sum(lengths), heads, dim), empty(sum(lengths), heads, dim)
    k, v = normal(sum(lengths), key_heads, dim), normal(sum(lengths), key_heads, dim)
    sequences = [[x[start:end].transpose(0, 1) for x in (q, k, v)] for start, end in spans if end > start]

    def each(attend: Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]) -> torch.Tensor:
        return torch.cat([attend(*sequence).transpose(0, 1) for sequence in sequences])

    def fused(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        return F.scaled_dot_product_attention(
            query[None], key[None], value[None], is_causal=causal, enable_gqa=True
        )[0]

    def reference() -> torch.Tensor:
        return each(lambda query, key, value: exact_attention(query, key, value, causal))

    work = 4 * heads * sum(count**2 for count in lengths) * dim / (2 if causal else 1)
    arguments = (q, k, v, o, offsets, offsets, length, dim**-0.5)
    return Problem(arguments, o, reference, work, {"PyTorch": lambda: each(fused)}, {}, 2**-5)


def paged_decode(sizes: Sizes) -> Problem:
    batch, heads, key_heads, length, dim = (
        sizes[name] for name in ("batch", "heads", "keyHeads", "length", "dim")
    )
    pages = batch * length // PAGE_SIZE
    q, o = normal(batch, heads, dim), empty(batch, heads, dim)
    k, v = normal(pages, key_heads, PAGE_SIZE, dim), normal(pages, key_heads, PAGE_SIZE, dim)
    table = torch.randperm(pages, device="cuda", dtype=torch.int32).view(batch, -1)
    lengths = [length - 3 * b for b in range(batch)]
    whole_k, whole_v = (cache[table].transpose(1, 2).flatten(2, 3) for cache in (k, v))

    def reference() -> torch.Tensor:
        sequences = zip(q[:, :, None], whole_k, whole_v, lengths, strict=True)
        return torch.stack([exact_attention(x, y[:, :n], z[:, :n], False)[:, 0] for x, y, z, n in sequences])

    # The same keys, but contiguous and all of full length.
    pytorch = {
        "PyTorch": lambda: F.scaled_dot_product_attention(q[:, :, None], whole_k, whole_v, enable_gqa=True)
    }
    arguments = (q, k, v, table, torch.tensor(lengths, device="cuda", dtype=torch.int32), o, dim**-0.5)
    return Problem(arguments, o, reference, k.nbytes + v.nbytes, pytorch, {}, 2**-5, check_baselines=False)


LIBRARY_PROBLEMS: dict[str, Callable[[Sizes], Problem]] = {
    "split-k": gemm,
    "stream-k": gemm,
    "block-scaled": block_scaled,
    "int4": int4,
    "grouped": grouped,
    "gqa": grouped_queries,
    "varlen": variable_lengths,
    "decode": paged_decode,
}
