"""A mixture-of-experts layer. kernels/operators/routing.ts says what pairs and slots are."""

from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, HALVES, INDICES, autocast, check_like, check_rank, check_tensor
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._grouped import check_matrices, grouped_product
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, as_matrix, dense
from tile_opt.ops._pointwise import swiglu


def _order(experts: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    return experts.new_empty(experts.shape), experts.new_empty(experts.numel()), experts.new_empty(count)


@custom_op("moe_sort", _order)
def _sort(results: tuple[Tensor, ...], experts: Tensor, count: int) -> None:
    slots, sources, ends = results
    pairs = {"experts": dense(experts).view(-1), "slots": slots.view(-1), "choices": experts.shape[1]}
    launch("moe_sort", {}, **pairs, sources=sources, ends=ends)


def _parameters(rows: Tensor, weights: Tensor | None) -> dict[str, Setting]:
    return {"type": TYPE_NAMES[rows.dtype], "weighted": weights is not None}


def _token_rows(rows: Tensor, slots: Tensor, weights: Tensor | None) -> Tensor:
    return rows.new_empty((slots.shape[0], rows.shape[1]))


@custom_op("moe_combine", _token_rows)
def _combine(y: Tensor, rows: Tensor, slots: Tensor, weights: Tensor | None) -> None:
    launch(
        "moe_combine",
        _parameters(rows, weights),
        sorted=dense(rows),
        slots=slots,
        weights=dense(weights),
        Y=y,
    )


def _slot_rows(
    x: Tensor, slots: Tensor, weights: Tensor | None, rows: Tensor | None
) -> tuple[Tensor, Tensor]:
    d_weights = x.new_empty(0 if weights is None else slots.shape, dtype=torch.float32)
    return x.new_empty((slots.numel(), x.shape[1])), d_weights


@custom_op("moe_spread", _slot_rows)
def _spread(
    results: tuple[Tensor, Tensor], x: Tensor, slots: Tensor, weights: Tensor | None, rows: Tensor | None
) -> None:
    spread, d_weights = results
    inputs = {"X": dense(x), "slots": slots, "weights": dense(weights), "sorted": dense(rows)}
    launch("moe_spread", _parameters(x, weights), **inputs, spread=spread, dWeights=d_weights)


def _combine_backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    rows, slots, weights = ctx.saved_tensors
    d_rows, d_weights = _spread(dy, slots, weights, rows)
    return d_rows, None, None if weights is None else d_weights


def _spread_backward(ctx: Any, d_spread: Tensor, unused: Tensor) -> tuple[Tensor | None, ...]:
    return _combine(d_spread, *ctx.saved_tensors, None), None, None, None


_combine.register_autograd(
    _combine_backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)
_spread.register_autograd(
    _spread_backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[1])
)


def moe(
    input: Tensor, gate_up_weight: Tensor, down_weight: Tensor, topk_weights: Tensor, topk_ids: Tensor
) -> Tensor:
    """For each token, the weighted sum of `linear(swiglu(linear(x, gate_up_weight[e])), down_weight[e])`.

    The weights are [experts, 2 * hidden, dim] and [experts, dim, hidden]. `topk_ids` has each token's
    experts e, and `topk_weights` their weights. An id that is no expert, such as -1, adds nothing.
    """
    input, gate_up_weight, down_weight = autocast(input), autocast(gate_up_weight), autocast(down_weight)
    check_tensor("input", input, HALVES)
    check_rank("input", input, 1)
    dim = input.shape[-1]
    check_like("down_weight", down_weight, input, ("experts", dim, "hidden"))
    check_matrices("down_weight", down_weight)
    experts, _, hidden = down_weight.shape
    check_like("gate_up_weight", gate_up_weight, input, (experts, 2 * hidden, dim))
    check_tensor("topk_ids", topk_ids, INDICES, (*input.shape[:-1], "choices"), input)
    check_tensor("topk_weights", topk_weights, FLOATS, topk_ids.shape, input)
    if experts == 0 or topk_ids.shape[-1] == 0:
        raise refuse("topk_ids" if experts else "down_weight", "must have at least one expert")

    x = as_matrix(input)
    slots, sources, ends = _sort(as_matrix(topk_ids).int(), experts)
    if torch.is_grad_enabled() and (input.requires_grad or gate_up_weight.requires_grad):
        # The backward pass needs the sorted tokens and both projections, which the fused kernel never stores.
        spread, _ = _spread(x, slots, None, None)
        activations = swiglu(grouped_product(spread, gate_up_weight.mT, ends, None, False))
    else:
        activations = grouped_product(x, gate_up_weight.mT, ends, sources, True)
    rows = grouped_product(activations, down_weight.mT, ends, None, False)
    return _combine(rows, slots, as_matrix(topk_weights).float()).view(input.shape)
