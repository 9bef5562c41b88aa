"""Causal attention on [batch, heads, length, dim] tensors."""

import math

import torch

import tile_opt as t


@t.jit(fast_math=True)
def attention(
    Q: t.Buffer, K: t.Buffer, V: t.Buffer, Out: t.Buffer, scale: float, *, BM: int = 128, BN: int = 128
) -> None:
    batch, heads, length, _ = Q.shape
    for m, h, b in t.grid((length, heads, batch), step=(BM, 1, 1), warps=8):
        q = Q[b, h, m : m + BM, :]
        rows = m + t.arange(BM)[:, None]
        acc = t.zeros(q.shape, t.float32)
        peak = t.full((BM, 1), -math.inf, t.float32)
        norm = t.zeros((BM, 1), t.float32)
        for n in range(0, m + BM, BN):
            scores = q @ K[b, h, n : n + BN, :].T * scale
            scores = t.where(n + t.arange(BN) <= rows, scores, -math.inf)
            higher = t.maximum(peak, scores.max(axis=1, keepdims=True))
            weights, decay = t.exp(scores - higher), t.exp(peak - higher)
            norm = norm * decay + weights.sum(axis=1, keepdims=True)
            acc = acc * decay + weights.to(V.dtype) @ V[b, h, n : n + BN, :]
            peak = higher
        Out[b, h, m : m + BM, :] = acc / norm


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    q, k, v, o = (torch.randn(1, 2, 200, 128, device=device, dtype=torch.bfloat16) for _ in range(4))
    attention(q, k, v, o, 128**-0.5)
    want = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    torch.testing.assert_close(o.float(), want, rtol=0.02, atol=0.02)
