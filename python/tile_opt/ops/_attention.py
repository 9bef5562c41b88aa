"""Attention for training and prefill."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tile_opt._errors import UnsupportedError
from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import (
    FLOATS,
    INDICES,
    autocast,
    check_flag,
    check_integer,
    check_like,
    check_number,
    check_rank,
    check_tensor,
    unsupported,
)
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, aligned, dense, empty_heads

_WIDEST_HEAD = 256
UNBOUNDED = 1 << 30
Window = tuple[int | None, int | None]


class _Options(NamedTuple):
    """The arguments that both ops end with. A softcap of 0 is none."""

    query_offsets: Tensor | None
    key_offsets: Tensor | None
    scale: float
    causal: bool
    align_ends: bool
    left: int
    right: int
    softcap: float

    def launch(self, name: str, more: dict[str, Setting], **tensors: Tensor) -> None:
        dim, value_dim = tensors["Q"].shape[-1], tensors["V"].shape[-1]
        parameters: dict[str, Setting] = {
            "type": TYPE_NAMES[tensors["Q"].dtype],
            "dim": dim,
            "valueDim": 0 if value_dim == dim else value_dim,
            "causal": self.causal,
            "window": min(self.left, self.right) < UNBOUNDED,
            "alignEnds": self.align_ends,
            "softcap": self.softcap != 0,
            "packed": self.query_offsets is not None,
        }
        offsets = {"queryOffsets": dense(self.query_offsets), "keyOffsets": dense(self.key_offsets)}
        scalars = {"scale": self.scale, "left": self.left, "right": self.right, "cap": self.softcap}
        launch(name, parameters | more, **tensors, **offsets, **scalars)

    def clear(self, *results: Tensor) -> None:
        """No kernel writes the rows that belong to no sequence."""
        for result in results if self.query_offsets is not None else ():
            result.zero_()


def _attended(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_offsets: Tensor | None,
    key_offsets: Tensor | None,
    scale: float,
    causal: bool,
    align_ends: bool,
    left: int,
    right: int,
    softcap: float,
) -> tuple[Tensor, Tensor]:
    return empty_heads(q, v.shape[-1]), q.new_empty(*q.shape[:-1], dtype=torch.float32)


@custom_op("attention", _attended)
def _attention(results: tuple[Tensor, Tensor], q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> None:
    (o, log_sum_exp), options = results, _Options(*rest)
    options.clear(o)
    options.launch(
        "attention_forward", {}, Q=aligned(q), K=aligned(k), V=aligned(v), O=o, logSumExp=log_sum_exp
    )


def _gradients(
    do: Tensor,
    o: Tensor,
    log_sum_exp: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_offsets: Tensor | None,
    key_offsets: Tensor | None,
    scale: float,
    causal: bool,
    align_ends: bool,
    left: int,
    right: int,
    softcap: float,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = (empty_heads(x, x.shape[-1]) for x in (q, k, v))
    return dq, dk, dv


@custom_op("attention_backward", _gradients)
def _attention_backward(
    results: tuple[Tensor, ...],
    do: Tensor,
    o: Tensor,
    log_sum_exp: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *rest: Any,
) -> None:
    if (
        torch.are_deterministic_algorithms_enabled()
        and not torch.is_deterministic_algorithms_warn_only_enabled()
    ):
        raise UnsupportedError("attention's backward pass adds up dQ atomically, so it is not deterministic")
    (dq, dk, dv), options = results, _Options(*rest)
    options.clear(*results)
    inputs = {"Q": aligned(q), "K": aligned(k), "V": aligned(v), "O": o, "dO": aligned(do)}
    grouped: dict[str, Setting] = {"grouped": q.shape[1] != k.shape[1]}
    options.launch("attention_backward", grouped, **inputs, logSumExp=log_sum_exp, dQ=dq, dK=dk, dV=dv)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.options = inputs[5:]
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, do: Tensor | None, unused: None) -> tuple[Tensor | None, ...]:
    gradients = (None,) * 3 if do is None else _attention_backward(do, *ctx.saved_tensors, *ctx.options)
    return *gradients, *(None,) * len(_Options._fields)


_attention.register_autograd(_backward, setup_context=_keep)


def check_scale(scale: float | None, dim: int) -> float:
    return 1 / math.sqrt(dim) if scale is None else check_number("scale", scale)


def check_softcap(softcap: float | None) -> float:
    if softcap is not None and not 0 < check_number("softcap", softcap) < math.inf:
        raise refuse("softcap", f"must be positive and finite, or None, but is {softcap}")
    return float(softcap or 0)


def check_group(name: str, heads: int, key_heads: int) -> None:
    if key_heads != heads and (key_heads == 0 or heads % key_heads):
        raise refuse(name, f"has {key_heads} heads, which do not divide the {heads} of 'query'")


def _reach(window: Window | None) -> tuple[int, int]:
    if window is None:
        return UNBOUNDED, UNBOUNDED
    if not (isinstance(window, tuple | list) and len(window) == 2):
        raise refuse("window", f"must be a pair (left, right) or None, but is {window!r}")
    left, right = (
        UNBOUNDED if side is None else min(check_integer("window", side, 0), UNBOUNDED) for side in window
    )
    return left, right


def _padded(x: Tensor) -> Tensor:
    missing = -x.shape[-1] % 8
    return torch.nn.functional.pad(x, (0, missing)) if missing else x


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    offsets: tuple[Tensor | None, Tensor | None],
    is_causal: bool,
    scale: float | None,
    window: Window | None,
    softcap: float | None,
    align_ends: bool,
) -> Tensor:
    """On [batch, heads, length, dim] tensors whose shapes agree."""
    check_group("key", query.shape[1], key.shape[1])
    for name, tensor in (("query", query), ("value", value)):
        if not 0 < tensor.shape[-1] <= _WIDEST_HEAD:
            raise unsupported(
                name, f"must have a head size from 1 to {_WIDEST_HEAD}, but has {tensor.shape[-1]}"
            )
    flags = check_flag("is_causal", is_causal), check_flag("align_ends", align_ends)
    options = (*offsets, check_scale(scale, query.shape[-1]), *flags, *_reach(window), check_softcap(softcap))
    q, k, v = _padded(query), _padded(key), _padded(value)
    o, _ = _attention(q, k, v, *options)
    return o if v is value else o[..., : value.shape[-1]].contiguous()


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    window: Window | None = None,
    softcap: float | None = None,
    align_ends: bool = False,
) -> Tensor:
    """Attention on [..., heads, length, dim] tensors, where `key` and `value` may have fewer heads.

    Under `window=(left, right)` the query at position i sees the keys from i - left to i + right; None is no
    bound. Positions count from the start, or with `align_ends` so that the last query is at the last key.
    `softcap` turns each score s into `softcap * tanh(s / softcap)`. A query that sees no key gives zeros.
    """
    query, key, value = autocast(query), autocast(key), autocast(value)
    check_tensor("query", query, FLOATS)
    check_rank("query", query, 2)
    batch, heads = query.shape[:-3], ("heads",) if query.dim() > 2 else ()
    check_like("key", key, query, (*batch, *heads, "length", query.shape[-1]))
    check_like("value", value, query, (*key.shape[:-1], "dim"))
    options = (None, None), is_causal, scale, window, softcap, align_ends
    if len(batch) == 1:
        return _attend(query, key, value, *options)
    q, k, v = (
        x.reshape(math.prod(batch), x.shape[-3] if heads else 1, *x.shape[-2:]) for x in (query, key, value)
    )
    return _attend(q, k, v, *options).view(*query.shape[:-1], value.shape[-1])


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As `torch.nn.functional.scaled_dot_product_attention`, without masks and dropout."""
    if attn_mask is not None:
        raise unsupported(
            "attn_mask", "is not supported; see is_causal, and ops.attention and ops.attention_varlen"
        )
    if check_number("dropout_p", dropout_p) != 0:
        raise unsupported("dropout_p", f"must be 0, but is {dropout_p}")
    check_tensor("query", query, FLOATS)
    check_tensor("key", key, FLOATS)
    has_heads = query.dim() > 2 and key.dim() > 2
    if (
        has_heads
        and not check_flag("enable_gqa", enable_gqa)
        and key.shape[-3] != 1
        and key.shape[-3] != query.shape[-3]
    ):
        raise refuse(
            "key", f"has {key.shape[-3]} heads and 'query' {query.shape[-3]}, which needs enable_gqa=True"
        )
    return attention(query, key, value, is_causal=is_causal, scale=scale)


def attention_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    window: Window | None = None,
    softcap: float | None = None,
    align_ends: bool = False,
) -> Tensor:
    """`attention` on sequences that are packed into [tokens, heads, dim] tensors of finite values.

    Sequence i has the queries from `cu_seqlens_q[i]` up to `cu_seqlens_q[i + 1]`, and its keys likewise.
    Tokens in no sequence give zeros.
    """
    query, key, value = autocast(query), autocast(key), autocast(value)
    check_tensor("query", query, FLOATS, ("tokens", "heads", "dim"))
    check_like("key", key, query, ("tokens", "heads", query.shape[-1]))
    check_like("value", value, query, (*key.shape[:-1], "dim"))
    check_tensor("cu_seqlens_q", cu_seqlens_q, INDICES, ("sequences + 1",), query)
    check_tensor("cu_seqlens_k", cu_seqlens_k, INDICES, cu_seqlens_q.shape, query)
    q, k, v = (x.transpose(0, 1)[None] for x in (query, key, value))
    offsets = cu_seqlens_q.int(), cu_seqlens_k.int()
    return _attend(q, k, v, offsets, is_causal, scale, window, softcap, align_ends).squeeze(0).transpose(0, 1)
