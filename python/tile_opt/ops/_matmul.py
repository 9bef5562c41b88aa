"""Matrix products."""

import math
from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, autocast, check_like, check_rank, check_tensor
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import (
    TYPE_NAMES,
    aligned,
    as_matrix,
    dense,
    is_aligned,
    row_alignment,
    rows_layout,
    with_rows_of,
)


def is_column_major(matrix: Tensor) -> bool:
    strides = matrix.stride()
    return bool(strides[-2] == 1 and strides[-1] != 1)


def as_stored(matrix: Tensor) -> tuple[Tensor, bool]:
    """The matrix or its transpose, whichever has aligned rows, and whether that is the transpose."""
    if is_aligned(matrix):
        return matrix, False
    transposed = matrix.mT
    if is_aligned(transposed) or is_column_major(matrix):
        return aligned(transposed), True
    return aligned(matrix), False


def allows_tf32() -> bool:
    backend = torch.backends.cuda.matmul
    return bool(backend.fp32_precision == "tf32" if torch.__version__ >= "2.9" else backend.allow_tf32)


def multiply_into(
    c: Tensor,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    accumulate: bool = False,
) -> None:
    """A flag costs the host much less than a transposed view."""
    if c.numel() == 0:
        return
    (a, a_is_flipped), (b, b_is_flipped) = as_stored(a), as_stored(b)
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[a.dtype],
        "transposeA": transpose_a != a_is_flipped,
        "transposeB": transpose_b != b_is_flipped,
        "batched": c.dim() == 3,
        "bias": bias is not None,
        "accumulate": accumulate,
        "precision": "tf32" if a.dtype == torch.float32 and allows_tf32() else "default",
        "align": row_alignment(c),
    }
    launch("matmul", parameters, A=a, B=b, C=c, bias=dense(bias))


def _product(a: Tensor, b: Tensor, bias: Tensor | None, transpose_a: bool, transpose_b: bool) -> Tensor:
    *batch, rows, columns = a.shape
    return a.new_empty(*batch, columns if transpose_a else rows, b.shape[-2 if transpose_b else -1])


_matmul = custom_op("matmul", _product)(multiply_into)


def _row_vector(matrix: Tensor) -> Tensor:
    return matrix.new_empty(matrix.shape[1])


@custom_op("column_sum", _row_vector)
def _column_sum(total: Tensor, matrix: Tensor) -> None:
    parameters, arguments = rows_layout(X=matrix)
    launch("column_sum", parameters, **arguments, total=total)


def _keep_factors(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, _, ctx.transpose_a, ctx.transpose_b = inputs
    ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
    ctx.column_major = is_column_major(a), is_column_major(b)


def _factor_gradient(
    left: Tensor,
    right: Tensor,
    transpose_left: bool,
    transpose_right: bool,
    transposed: bool,
    column_major: bool,
) -> Any:
    """A gradient with its tensor's layout needs no copy on its way into `.grad`."""
    if transposed == column_major:
        product = _matmul(left, right, None, transpose_left, transpose_right)
    else:
        product = _matmul(right, left, None, not transpose_right, not transpose_left)
    return product.mT if column_major else product


def _matmul_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    a, b = ctx.saved_tensors
    needs_a, needs_b, needs_bias, _, _ = ctx.needs_input_grad
    transpose_a, transpose_b = ctx.transpose_a, ctx.transpose_b
    da = db = None
    if needs_a:
        da = _factor_gradient(gradient, b, False, not transpose_b, transpose_a, ctx.column_major[0])
    if needs_b:
        db = _factor_gradient(a, gradient, not transpose_a, False, transpose_b, ctx.column_major[1])
    return da, db, _column_sum(gradient) if needs_bias else None, None, None


_matmul.register_autograd(_matmul_backward, setup_context=_keep_factors)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, as `torch.nn.functional.linear`."""
    input, weight, bias = autocast(input), autocast(weight), autocast(bias)
    check_tensor("input", input, FLOATS)
    check_rank("input", input, 1)
    check_like("weight", weight, input, ("out_features", input.shape[-1]))
    if bias is not None:
        check_like("bias", bias, input, weight.shape[:1])
    return with_rows_of(input, _matmul(as_matrix(input), weight, bias, False, True))


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """As `torch.matmul`. Either operand may be a transposed view, and batch axes broadcast."""
    input, other = autocast(input), autocast(other)
    check_tensor("input", input, FLOATS)
    check_like("other", other, input)
    check_rank("input", input, 1)
    check_rank("other", other, 1)
    if other.dim() == 1:
        return matmul(input, other[:, None]).squeeze(-1)
    if other.shape[-2] != input.shape[-1]:
        problem = f"must have {input.shape[-1]} rows for 'input', but has shape {list(other.shape)}"
        raise refuse("other", problem)
    if other.dim() == 2:
        return with_rows_of(input, _matmul(as_matrix(input), other, None, False, False))
    if input.dim() == 1:
        return matmul(input[None], other).squeeze(-2)
    for ours, theirs in zip(reversed(input.shape[:-2]), reversed(other.shape[:-2]), strict=False):
        if ours != theirs and ours != 1 and theirs != 1:
            shapes = f"{list(other.shape)}, which does not broadcast with {list(input.shape)}"
            raise refuse("other", f"has shape {shapes}")
    batch = torch.broadcast_shapes(input.shape[:-2], other.shape[:-2])
    a, b = (x.expand(*batch, -1, -1).reshape(math.prod(batch), *x.shape[-2:]) for x in (input, other))
    return _matmul(a, b, None, False, False).view(*batch, input.shape[-2], other.shape[-1])
