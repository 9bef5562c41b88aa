"""The router and the second GEMM of a mixture of experts."""

import torch

import tile_opt as t


@t.jit(fast_math=True)
def moe_router(
    Logits: t.Buffer, Ids: t.Buffer, Weights: t.Buffer, Counts: t.Buffer, *, ROWS: int = 16
) -> None:
    """Picks each token's experts, weighs them by a softmax, and counts each expert's tokens."""
    for m in t.grid(Logits.shape[0], step=ROWS):
        top, ids = t.topk(Logits[m : m + ROWS, :], Ids.shape[1])
        weights = t.exp(top - top.max(axis=1, keepdims=True))
        Ids[m : m + ROWS, :] = ids
        Weights[m : m + ROWS, :] = weights / weights.sum(axis=1, keepdims=True)
        Counts.at[ids].atomic_add(1, mask=(m + t.arange(ROWS) < Logits.shape[0])[:, None])


@t.jit
def moe_down(
    Hidden: t.Buffer,
    W: t.Buffer,
    token: t.Buffer,
    weight: t.Buffer,
    expert: t.Buffer,
    Y: t.Buffer,
    *,
    BN: int = 256,
) -> None:
    """Y[token[p]] += weight[p] * Hidden[p] @ W[expert[p // 128]].T. A token outside Y is padding."""
    for p, n in t.grid((Hidden.shape[0], Y.shape[1]), step=(128, BN), warps=8):
        e = expert[p // 128]
        acc = t.zeros((128, BN))
        for k in range(0, Hidden.shape[1], 64):
            acc += Hidden[p : p + 128, k : k + 64] @ W[e, n : n + BN, k : k + 64].T
        Y.at[token[p : p + 128], n : n + BN].atomic_add(acc * weight[p : p + 128][:, None])


if __name__ == "__main__":
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    logits, weights = torch.randn(50, 64), torch.empty(50, 8)
    ids, counts = torch.empty(50, 8, dtype=torch.int32), torch.zeros(64, dtype=torch.int32)
    moe_router(logits, ids, weights, counts)
    best = logits.topk(8)
    torch.testing.assert_close((ids.long(), weights), (best.indices, best.values.softmax(1)))
    torch.testing.assert_close(counts.long(), best.indices.flatten().bincount(minlength=64))

    hidden, w = torch.randn(256, 72).bfloat16(), torch.randn(2, 264, 72).bfloat16()
    token, weight, y = torch.randint(0, 51, (256,)).int(), torch.rand(256), torch.zeros(50, 264)
    moe_down(hidden, w, token, weight, torch.tensor([1, 0]).int(), y)
    rows = (hidden.float().view(2, 128, 72) @ w.float().flip(0).mT).view(256, 264) * weight[:, None]
    torch.testing.assert_close(y, torch.zeros(51, 264).index_add(0, token, rows)[:50], rtol=1e-3, atol=1e-3)
