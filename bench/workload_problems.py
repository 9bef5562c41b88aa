"""The inputs, references and peers of the kernels in workloads/."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from problems import Problem, Runner, Sizes, empty, normal
from torch.nn.attention import SDPBackend, sdpa_kernel

GEMM_SIDE = 4096
COPY_BYTES = 1 << 28
PAGE = 64
EXPERT_ROWS = 128


def beside_rate(problem: Problem, label: str, run: Runner, work: float) -> Problem:
    """For a kernel with no peer: the baseline does other work, and only its rate counts."""
    return replace(problem, baselines={label: run}, baseline_work=work, check_baselines=False)


def beside_gemm(problem: Problem) -> Problem:
    a, b, c = normal(GEMM_SIDE, GEMM_SIDE), normal(GEMM_SIDE, GEMM_SIDE), empty(GEMM_SIDE, GEMM_SIDE)
    return beside_rate(problem, "cuBLAS", lambda: torch.mm(a, b.T, out=c), 2 * GEMM_SIDE**3)


def beside_copy(problem: Problem) -> Problem:
    source, destination = normal(COPY_BYTES // 2), empty(COPY_BYTES // 2)
    return beside_rate(problem, "copy", lambda: destination.copy_(source), 2 * COPY_BYTES)


def floats(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda")


def attention_backward(sizes: Sizes) -> Problem:
    batch, heads, length, dim = (sizes[name] for name in ("batch", "heads", "length", "dim"))
    q, k, v, do = (normal(batch, heads, length, dim) for _ in range(4))
    o, lse, gradients = torch.empty_like(q), floats(batch, heads, length), empty(3, *q.shape)
    expected, scale = floats(3, *q.shape), dim**-0.5
    hidden = torch.ones(length, length, dtype=torch.bool, device="cuda").triu(1)
    for b in range(batch):
        for h in range(heads):
            inputs = [x[b, h].float().requires_grad_() for x in (q, k, v)]
            scores = (inputs[0] @ inputs[1].T * scale).masked_fill(hidden, -torch.inf)
            out = scores.softmax(-1) @ inputs[2]
            o[b, h], lse[b, h] = out.detach(), scores.detach().logsumexp(-1)
            expected[:, b, h] = torch.stack(torch.autograd.grad(out, inputs, do[b, h].float()))
    leaves = [x.clone().requires_grad_() for x in (q, k, v)]
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        forward = F.scaled_dot_product_attention(*leaves, is_causal=True)
    return Problem(
        (q, k, v, o, do, lse, *gradients, scale),
        # The first query's gradient is a difference of equal terms, so the scale is taken from a whole head.
        gradients.flatten(-2),
        lambda: expected.flatten(-2),
        5 * batch * heads * length**2 * dim,
        {"cuDNN": lambda: torch.autograd.grad(forward, leaves, do, retain_graph=True)[0]},
        {},
        tolerance=2**-1,
        mean_tolerance=2**-7,
        check_baselines=False,
    )


def mla(takes_splits: bool, sizes: Sizes) -> Problem:
    batch, heads, length = sizes["batch"], sizes["heads"], sizes["length"]
    pages, scale = -(-length // PAGE), 576**-0.5
    q, cache, o = normal(batch, heads, 576), normal(batch * pages, PAGE, 576), empty(batch, heads, 512)
    table = torch.randperm(batch * pages, device="cuda").int().view(batch, pages)
    lengths = torch.full((batch,), length, dtype=torch.int32, device="cuda")

    def attend(b: int) -> torch.Tensor:
        keys = cache[table[b].long()].flatten(0, 1)[:length].float()
        return (q[b].float() @ keys.T * scale).softmax(-1) @ keys[:, :512]

    arguments = (q, cache, table, lengths, o, *([1] if takes_splits else []), scale)
    work = 2 * batch * heads * length * (576 + 512)
    return beside_gemm(
        Problem(arguments, o, lambda: torch.stack([attend(b) for b in range(batch)]), work, {}, {})
    )


def moe_up(sizes: Sizes) -> Problem:
    tokens, dim, hidden, experts = (sizes[name] for name in ("tokens", "dim", "hidden", "experts"))
    chosen = torch.rand(tokens, experts, device="cuda").topk(sizes["top"]).indices
    routed = [(chosen == expert).nonzero()[:, 0].int() for expert in range(experts)]
    groups = [F.pad(rows, (0, -len(rows) % EXPERT_ROWS), value=tokens) for rows in routed]
    counts = torch.tensor([len(rows) for rows in groups], device="cuda")
    token = torch.cat(groups)
    expert = torch.arange(experts, device="cuda").repeat_interleave(counts // EXPERT_ROWS).int()
    x, w, out = normal(tokens, dim), normal(experts, 2 * hidden, dim), empty(len(token), hidden)
    gathered, ends = F.pad(x, (0, 0, 0, 1))[token.long()], counts.cumsum(0).int()

    def reference() -> torch.Tensor:
        parts = gathered.split(counts.tolist())
        halves = [(rows.float() @ w[e].float().T).chunk(2, 1) for e, rows in enumerate(parts)]
        return torch.cat([F.silu(gate) * up for gate, up in halves])

    grouped = {"torch._grouped_mm": lambda: torch._grouped_mm(gathered, w.transpose(1, 2), offs=ends)}
    work = 4 * len(token) * dim * hidden
    return Problem((x, w, token, expert, out), out, reference, work, grouped, {}, check_baselines=False)


def conv2d(sizes: Sizes) -> Problem:
    batch, side, channels, filters = (sizes[name] for name in ("batch", "side", "channels", "filters"))
    x, w = normal(batch, side, side, channels), normal(filters, 3, 3, channels)
    y = empty(batch, side, side, filters)
    torch.backends.cudnn.benchmark = True

    def convolve(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return F.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1).permute(0, 2, 3, 1)

    work = 18 * y.numel() * channels
    return Problem(
        (x, w, y), y, lambda: convolve(x.float(), w.float()), work, {"cuDNN": lambda: convolve(x, w)}, {}
    )


def gated_delta_rule(sizes: Sizes) -> Problem:
    batch, length, heads = sizes["batch"], sizes["length"], sizes["heads"]
    q, k, v = (normal(batch, length, heads, 128) for _ in range(3))
    k = F.normalize(k.float(), dim=-1).bfloat16()
    decay = F.logsigmoid(normal(batch, length, heads, dtype=torch.float32)) / 16
    beta = normal(batch, length, heads, dtype=torch.float32).sigmoid()
    o, final, scale = torch.empty_like(v), floats(batch, heads, 128, 128), 128**-0.5

    def reference() -> torch.Tensor:
        state, out = torch.zeros_like(final), floats(*v.shape)
        for t in range(length):
            key = k[:, t, :, :, None].float()
            state *= decay[:, t, :, None, None].exp()
            update = (v[:, t] - (key * state).sum(-2)) * beta[:, t, :, None]
            state += key * update[:, :, None]
            out[:, t] = (q[:, t, :, :, None] * state).sum(-2) * scale
        return out

    def fla() -> torch.Tensor:
        # Imported here, so that a machine without it loses only this peer.
        from fla.ops.gated_delta_rule import chunk_gated_delta_rule

        out: torch.Tensor = chunk_gated_delta_rule(q, k, v, decay, beta, scale, output_final_state=True)[0]
        return out

    arguments = (q, k, v, decay, beta, o, final, scale)
    return Problem(arguments, o, reference, 4 * 2 * v.numel(), {"fla": fla}, {}, tolerance=2**-4)


def int4_gemv(sizes: Sizes) -> Problem:
    n, k = sizes["n"], sizes["k"]
    x, y = normal(k, dtype=torch.float16), empty(n).half()
    scales = normal(n, k // 128, dtype=torch.float16)
    w = torch.randint(256, (n, k // 2), dtype=torch.uint8, device="cuda")

    def reference() -> torch.Tensor:
        weights = torch.stack([w & 15, w >> 4], -1).view(n, -1, 128).float() - 8
        return (weights * scales[..., None]).flatten(1) @ x.float()

    return beside_copy(Problem((x, w.view(torch.int8), scales, y), y, reference, w.numel(), {}, {}))


def layernorm_backward(sizes: Sizes) -> Problem:
    rows, width = sizes["rows"], sizes["width"]
    x, dy, w, dx = normal(rows, width), normal(rows, width), normal(width), empty(rows, width)
    mean, rstd, sums = x.float().mean(1), x.float().var(1, correction=0).rsqrt(), floats(2, width)

    def gradients() -> tuple[torch.Tensor, ...]:
        inputs = [t.float().requires_grad_() for t in (x, w, torch.zeros_like(w))]
        normalized = F.layer_norm(inputs[0], (width,), inputs[1], inputs[2], eps=0)
        return tuple(torch.autograd.grad(normalized, inputs, dy.float()))

    problem = Problem((x, dy, w, mean, rstd, dx, *sums), dx, lambda: gradients()[0], 6 * x.numel(), {}, {})
    return beside_copy(replace(problem, more_outputs=[(sums, lambda: torch.stack(gradients()[1:]))]))


def linear_cross_entropy(sizes: Sizes) -> Problem:
    tokens, dim, words = sizes["tokens"], sizes["dim"], sizes["words"]
    x, w, logits, out = normal(tokens, dim), normal(words, dim), empty(tokens, words), floats(2, tokens)
    target = torch.randint(words, (tokens,), dtype=torch.int32, device="cuda")

    def reference() -> torch.Tensor:
        exact = x.float() @ w.float().T
        return torch.stack([F.cross_entropy(exact, target.long(), reduction="none"), exact.logsumexp(1)])

    cublas = {"cuBLAS": lambda: torch.mm(x, w.T, out=logits)}
    work = 2 * tokens * dim * words
    return Problem((x, w, target, *out, 4096), out, reference, work, cublas, {}, 2**-12, False)


def windowed_attention(sizes: Sizes) -> Problem:
    batch, heads, length, window = (sizes[name] for name in ("batch", "heads", "length", "window"))
    q, o = normal(batch, heads, length, 128), empty(batch, heads, length, 128)
    k, v = (normal(batch, sizes["keyHeads"], length, 128) for _ in range(2))
    scale, cap, share = 128**-0.5, 50.0, heads // sizes["keyHeads"]
    seen = torch.ones(length, length, dtype=torch.bool, device="cuda").tril().triu(1 - window)

    def attend(b: int, h: int) -> torch.Tensor:
        scores = (q[b, h].float() @ k[b, h // share].float().T * scale / cap).tanh() * cap
        return scores.masked_fill(~seen, -torch.inf).softmax(-1) @ v[b, h // share].float()

    def reference() -> torch.Tensor:
        return torch.stack([attend(b, h) for b in range(batch) for h in range(heads)]).view(o.shape)

    work = 4 * batch * heads * int(seen.sum()) * 128
    return beside_gemm(Problem((q, k, v, o, window, scale, cap), o, reference, work, {}, {}))


WORKLOAD_PROBLEMS: dict[str, Callable[[Sizes], Problem]] = {
    "attention-backward-128": attention_backward,
    "attention-backward-64": attention_backward,
    "mla-decode": functools.partial(mla, True),
    "mla-masked-tail": functools.partial(mla, False),
    "moe-up": moe_up,
    "conv2d": conv2d,
    "gated-delta-rule": gated_delta_rule,
    "int4-gemv": int4_gemv,
    "layernorm-backward": layernorm_backward,
    "linear-cross-entropy": linear_cross_entropy,
    "windowed-attention": windowed_attention,
}
