"""LayerNorm and RMSNorm."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, check_number, check_tensor
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, as_matrix, dense, rows_layout, with_rows_of

_FLOAT32_EPS = 2.0**-23


def _parameters(x: Tensor, weight: Tensor | None, bias: Tensor | None, centered: bool) -> dict[str, Setting]:
    typed = weight if weight is not None else bias if bias is not None else x
    weight_type = "same" if typed.dtype == x.dtype else TYPE_NAMES[typed.dtype]
    return {
        "centered": centered,
        "weight": weight is not None,
        "bias": bias is not None,
        "weightType": weight_type,
    }


def _normalized(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centered: bool
) -> tuple[Tensor, Tensor, Tensor]:
    rows, width = x.shape
    mean = x.new_empty(rows if centered else 0, dtype=torch.float32)
    return x.new_empty(rows, width), mean, x.new_empty(rows, dtype=torch.float32)


@custom_op("norm", _normalized)
def _norm(
    results: tuple[Tensor, ...],
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centered: bool,
) -> None:
    y, mean, rstd = results
    if y.numel():
        layout, matrices = rows_layout(X=x, Y=y)
        vectors = {"weight": dense(weight), "bias": dense(bias), "mean": mean, "rstd": rstd}
        launch(
            "norm_forward",
            layout | _parameters(x, weight, bias, centered),
            **matrices,
            **vectors,
            epsilon=eps,
        )


def _gradients(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    rstd: Tensor,
    centered: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    rows, width = x.shape
    d_weight = x.new_empty(0) if weight is None else weight.new_empty(width)
    return x.new_empty(rows, width), d_weight, x.new_empty(0) if bias is None else bias.new_empty(width)


@custom_op("norm_backward", _gradients)
def _norm_backward(
    results: tuple[Tensor, ...],
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    rstd: Tensor,
    centered: bool,
) -> None:
    dx, d_weight, d_bias = results
    layout, matrices = rows_layout(weight is not None or bias is not None, X=x, dY=dy, dX=dx)
    vectors = {"weight": dense(weight), "mean": mean, "rstd": rstd, "dWeight": d_weight, "dBias": d_bias}
    launch("norm_backward", layout | _parameters(x, weight, bias, centered), **matrices, **vectors)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, bias, _, ctx.centered = inputs
    ctx.save_for_backward(x, weight, bias, *output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, dy: Tensor | None, *unused: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return (None,) * 5
    gradients = _norm_backward(dy, *ctx.saved_tensors, ctx.centered)
    pairs = zip(gradients, ctx.needs_input_grad, strict=False)
    return *(gradient if is_needed else None for gradient, is_needed in pairs), None, None


_norm.register_autograd(_backward, setup_context=_keep)


def _normalize(
    input: Tensor,
    shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centered: bool,
) -> Tensor:
    check_tensor("input", input, FLOATS)
    if not isinstance(shape, (list, tuple)) or len(shape) == 0:
        raise refuse("normalized_shape", f"must be a sequence of extents, but is {shape!r}")
    if tuple(input.shape)[-len(shape) :] != tuple(shape):
        raise refuse("normalized_shape", f"is {list(shape)}, but 'input' has shape {list(input.shape)}")
    if weight is not None:
        check_tensor("weight", weight, FLOATS, shape, input)
    if bias is not None:
        check_tensor("bias", bias, FLOATS if weight is None else (weight.dtype,), shape, input)
    if len(shape) > 1:
        weight, bias = (None if vector is None else vector.flatten() for vector in (weight, bias))
    y, _, _ = _norm(as_matrix(input, len(shape)), weight, bias, check_number("eps", eps), centered)
    return with_rows_of(input, y) if len(shape) == 1 else y.view(input.shape)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As `torch.nn.functional.layer_norm`. The result has the type of `input`, whatever that of `weight`."""
    return _normalize(input, normalized_shape, weight, bias, eps, centered=True)


def rms_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """As `torch.nn.functional.rms_norm`. Without `eps` it takes that of float32, in which the sums are."""
    eps = _FLOAT32_EPS if eps is None else eps
    return _normalize(input, normalized_shape, weight, None, eps, centered=False)
