from typing import Any

import torch
from torch import Tensor

from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, check_integer, check_tensor, is_autocast, unsupported
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import as_matrix, rows_layout


def _probabilities(x: Tensor) -> Tensor:
    return x.new_empty(*x.shape)


@custom_op("softmax", _probabilities)
def _softmax(y: Tensor, x: Tensor) -> None:
    if y.numel():
        parameters, arguments = rows_layout(X=x, Y=y)
        launch("softmax_forward", parameters, **arguments)


def _input_gradient(y: Tensor, dy: Tensor) -> Tensor:
    return y.new_empty(*y.shape)


@custom_op("softmax_backward", _input_gradient)
def _softmax_backward(dx: Tensor, y: Tensor, dy: Tensor) -> None:
    if dx.numel():
        parameters, arguments = rows_layout(Y=y, dY=dy, dX=dx)
        launch("softmax_backward", parameters, **arguments)


def _keep_result(ctx: Any, inputs: object, output: Tensor) -> None:
    ctx.save_for_backward(output)


_softmax.register_autograd(
    lambda ctx, dy: _softmax_backward(*ctx.saved_tensors, dy), setup_context=_keep_result
)


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """As `torch.nn.functional.softmax`, except that `dim` must be given."""
    if dtype is not None and dtype not in FLOATS:
        raise unsupported("dtype", f"must be bfloat16, float16 or float32, but is {dtype}")
    if isinstance(input, Tensor) and (dtype is not None or (input.is_cuda and is_autocast(input))):
        input = input.to(dtype or torch.float32)
    check_tensor("input", input, FLOATS)
    if dim is None:
        raise unsupported("dim", "must be given; PyTorch's implicit choice is deprecated")
    rank = max(input.dim(), 1)
    if not -rank <= check_integer("dim", dim) < rank:
        raise refuse("dim", f"must be from {-rank} to {rank - 1}, but is {dim}")
    if dim % rank == rank - 1:
        return _softmax(as_matrix(input, min(input.dim(), 1))).view(input.shape)
    return softmax(input.movedim(dim, -1), -1).movedim(-1, dim).contiguous()
