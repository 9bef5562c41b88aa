from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import (
    FLOATS,
    check_integer,
    check_number,
    check_rank,
    check_tensor,
    is_autocast,
    unsupported,
)
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, as_matrix, dense, rows_layout


def check_loss_options(ignore_index: int, reduction: str) -> None:
    check_integer("ignore_index", ignore_index)
    if reduction not in ("mean", "sum", "none"):
        raise refuse("reduction", f"must be 'mean', 'sum' or 'none', but is {reduction!r}")


def empty_losses(x: Tensor, reduction: str, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, each row's logsumexp, and the number of rows that count."""
    loss = x.new_empty(x.shape[:1] if reduction == "none" else (), dtype=dtype)
    return loss, x.new_empty(x.shape[0], dtype=torch.float32), x.new_empty(1, dtype=torch.float32)


def loss_gradients(d_loss: Tensor, rows: int) -> Tensor:
    return d_loss.expand(rows)[:, None]


def _parameters(loss: Tensor, reduction: str, smoothing: float) -> dict[str, Setting]:
    return {"reduction": reduction, "lossType": TYPE_NAMES[loss.dtype], "smoothed": smoothing != 0}


def _losses(
    x: Tensor, target: Tensor, ignore_index: int, reduction: str, smoothing: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    return empty_losses(x, reduction, dtype)


@custom_op("cross_entropy", _losses)
def _cross_entropy(
    results: tuple[Tensor, ...],
    x: Tensor,
    target: Tensor,
    ignore_index: int,
    reduction: str,
    smoothing: float,
    dtype: torch.dtype,
) -> None:
    loss, log_sum_exp, counted = results
    layout, matrices = rows_layout(X=x)
    launch(
        "cross_entropy_forward",
        layout | _parameters(loss, reduction, smoothing),
        **matrices,
        target=dense(target),
        loss=loss.view(-1),
        logSumExp=log_sum_exp,
        counted=counted,
        ignoreIndex=ignore_index,
        smoothing=smoothing,
    )


def _logit_gradient(
    d_loss: Tensor,
    x: Tensor,
    target: Tensor,
    log_sum_exp: Tensor,
    counted: Tensor,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    return x.new_empty(x.shape)


@custom_op("cross_entropy_backward", _logit_gradient)
def _cross_entropy_backward(
    dx: Tensor,
    d_loss: Tensor,
    x: Tensor,
    target: Tensor,
    log_sum_exp: Tensor,
    counted: Tensor,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> None:
    layout, matrices = rows_layout(X=x, dX=dx)
    launch(
        "cross_entropy_backward",
        layout | _parameters(d_loss, reduction, smoothing),
        **matrices,
        target=dense(target),
        dLoss=loss_gradients(d_loss, x.shape[0]),
        logSumExp=log_sum_exp,
        counted=counted,
        ignoreIndex=ignore_index,
        smoothing=smoothing,
    )


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:2], *output[1:])
    ctx.options = inputs[2:5]
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, d_loss: Tensor | None, *unused: None) -> tuple[Tensor | None, ...]:
    dx = None if d_loss is None else _cross_entropy_backward(d_loss, *ctx.saved_tensors, *ctx.options)
    return dx, None, None, None, None, None


_cross_entropy.register_autograd(_backward, setup_context=_keep)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As `torch.nn.functional.cross_entropy`, for class indices. A target that is no class gives NaN."""
    if weight is not None:
        raise unsupported("weight", "is not supported; weigh the losses of reduction='none'")
    if size_average is not None or reduce is not None:
        raise unsupported(
            "reduce" if size_average is None else "size_average", "is deprecated; use 'reduction'"
        )
    check_loss_options(ignore_index, reduction)
    smoothing = check_number("label_smoothing", label_smoothing)
    if not 0 <= smoothing <= 1:
        raise refuse("label_smoothing", f"must be from 0 to 1, but is {smoothing}")
    check_tensor("input", input, FLOATS)
    check_rank("input", input, 1)
    if isinstance(target, Tensor) and target.is_floating_point():
        raise unsupported("target", "must hold class indices; probabilities are not supported")
    logits = input.movedim(1, -1) if input.dim() > 2 else input
    check_tensor("target", target, (torch.int64,), logits.shape[:-1], input)
    dtype = torch.float32 if is_autocast(input) else input.dtype
    loss, _, _ = _cross_entropy(
        as_matrix(logits), target.reshape(-1), ignore_index, reduction, smoothing, dtype
    )
    return loss.view(target.shape) if reduction == "none" else loss
