from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt.ops._checks import (
    HALVES,
    autocast,
    check_like,
    check_rank,
    check_tensor,
    is_autocast,
    unsupported,
)
from tile_opt.ops._cross_entropy import check_loss_options, empty_losses, loss_gradients
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, aligned, as_matrix, dense
from tile_opt.ops._matmul import multiply_into

# The backward pass holds the gradients of about so many logits at once.
LOGITS_AT_ONCE = 1 << 27
_CLASS_STEP = 256


def _parameters(x: Tensor, loss: Tensor, reduction: str) -> dict[str, Setting]:
    return {"type": TYPE_NAMES[x.dtype], "reduction": reduction, "lossType": TYPE_NAMES[loss.dtype]}


def _losses(
    x: Tensor, weight: Tensor, target: Tensor, ignore_index: int, reduction: str, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    return empty_losses(x, reduction, dtype)


@custom_op("linear_cross_entropy", _losses)
def _linear_cross_entropy(
    results: tuple[Tensor, ...],
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    ignore_index: int,
    reduction: str,
    dtype: torch.dtype,
) -> None:
    loss, log_sum_exp, counted = results
    inputs = {"X": aligned(x), "W": aligned(weight), "target": dense(target), "ignoreIndex": ignore_index}
    outputs = {"loss": loss.view(-1), "logSumExp": log_sum_exp, "counted": counted}
    launch("linear_cross_entropy_forward", _parameters(x, loss, reduction), **inputs, **outputs)


def _gradients(
    d_loss: Tensor,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    log_sum_exp: Tensor,
    counted: Tensor,
    ignore_index: int,
    reduction: str,
    trains_weight: bool,
) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape, dtype=torch.float32), weight.new_empty(weight.shape if trains_weight else 0)


@custom_op("linear_cross_entropy_backward", _gradients)
def _linear_cross_entropy_backward(
    results: tuple[Tensor, Tensor],
    d_loss: Tensor,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    log_sum_exp: Tensor,
    counted: Tensor,
    ignore_index: int,
    reduction: str,
    trains_weight: bool,
) -> None:
    dx, d_weight = results
    x, weight, rows, classes = aligned(x), aligned(weight), x.shape[0], weight.shape[0]
    shared = {
        "target": dense(target),
        "dLoss": loss_gradients(d_loss, rows),
        "logSumExp": log_sum_exp,
        "counted": counted,
        "ignoreIndex": ignore_index,
        "classes": classes,
    }
    steps = min(LOGITS_AT_ONCE // max(rows, 1) // _CLASS_STEP, -(-classes // _CLASS_STEP))
    chunk = max(steps, 1) * _CLASS_STEP
    buffer = x.new_empty((rows, chunk))
    dx.zero_()
    for first in range(0, classes, chunk):
        part = weight[first : first + chunk]
        arguments = {"X": x, "W": part, "dLogits": buffer, "firstClass": first, **shared}
        launch("linear_cross_entropy_backward", _parameters(x, d_loss, reduction), **arguments)
        d_logits = buffer[:, : part.shape[0]]
        multiply_into(dx, d_logits, part, accumulate=True)
        if trains_weight:
            multiply_into(d_weight[first : first + chunk], d_logits, x, transpose_a=True)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:3], *output[1:])
    ctx.options = inputs[3:5]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, d_loss: Tensor | None, *unused: None) -> tuple[Tensor | None, ...]:
    if d_loss is None:
        return (None,) * 6
    x, *rest = ctx.saved_tensors
    trains_weight = ctx.needs_input_grad[1]
    dx, d_weight = _linear_cross_entropy_backward(d_loss, x, *rest, *ctx.options, trains_weight)
    return dx.to(x.dtype), d_weight if trains_weight else None, None, None, None, None


_linear_cross_entropy.register_autograd(_backward, setup_context=_keep)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """`cross_entropy(linear(input, linear_weight), target)`, without ever holding all the logits."""
    for name, value in (("linear_bias", linear_bias), ("weight", weight), ("options", options)):
        if value is not None:
            raise unsupported(name, "is not supported")
    if label_smoothing != 0:
        raise unsupported("label_smoothing", f"must be 0, but is {label_smoothing}")
    ignore_index = -100 if ignore_index is None else ignore_index
    check_loss_options(ignore_index, reduction)
    input, linear_weight = autocast(input), autocast(linear_weight)
    check_tensor("input", input, HALVES)
    check_rank("input", input, 1)
    check_like("linear_weight", linear_weight, input, ("classes", input.shape[-1]))
    check_tensor("target", target, (torch.int64,), input.shape[:-1], input)
    dtype = torch.float32 if is_autocast(input) else input.dtype
    loss, _, _ = _linear_cross_entropy(
        as_matrix(input), linear_weight, target.reshape(-1), ignore_index, reduction, dtype
    )
    return loss.view(target.shape) if reduction == "none" else loss
