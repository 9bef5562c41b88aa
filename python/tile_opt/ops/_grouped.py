"""Products in which each group of rows has a matrix of its own."""

from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt.ops._checks import HALVES, INDICES, autocast, check_like, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, aligned, dense
from tile_opt.ops._matmul import as_stored, is_column_major


def _products(a: Tensor, b: Tensor, ends: Tensor, sources: Tensor | None, gated: bool) -> Tensor:
    return a.new_empty(
        ((a if sources is None else sources).shape[0], b.shape[2] // 2 if gated else b.shape[2])
    )


@custom_op("grouped_matmul", _products)
def grouped_product(
    c: Tensor, a: Tensor, b: Tensor, ends: Tensor, sources: Tensor | None, gated: bool
) -> None:
    """Only the plain form, without `sources` and `gated`, may be asked for gradients."""
    b, is_transposed = as_stored(b)
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[a.dtype],
        "transposeB": is_transposed,
        "gather": sources is not None,
        "gated": gated,
    }
    launch("grouped_matmul", parameters, A=aligned(a), B=b, C=c, ends=dense(ends), sources=sources)


def _matrix_for_each_group(a: Tensor, b: Tensor, ends: Tensor) -> Tensor:
    return a.new_empty((ends.shape[0], a.shape[1], b.shape[1]))


@custom_op("grouped_weight_gradient", _matrix_for_each_group)
def _weight_gradient(c: Tensor, a: Tensor, b: Tensor, ends: Tensor) -> None:
    launch(
        "grouped_weight_gradient",
        {"type": TYPE_NAMES[a.dtype]},
        A=aligned(a),
        B=aligned(b),
        C=c,
        ends=dense(ends),
    )


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    a, b, ends = ctx.saved_tensors
    da = grouped_product(gradient, b.mT, ends, None, False) if ctx.needs_input_grad[0] else None
    db = None
    if ctx.needs_input_grad[1]:
        db = (
            _weight_gradient(gradient, a, ends).mT
            if is_column_major(b)
            else _weight_gradient(a, gradient, ends)
        )
    return da, db, None, None, None


grouped_product.register_autograd(
    _backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:3])
)


def check_matrices(name: str, matrices: Tensor) -> None:
    if matrices.shape[1] % 8 or matrices.shape[2] % 8:
        raise unsupported(
            name, f"must have matrices whose extents are multiples of 8, but has shape {list(matrices.shape)}"
        )


def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """As `torch.nn.functional.grouped_mm`, for [rows, K] and [groups, K, N].

    Group g has the rows from `offs[g - 1]` up to `offs[g]`. Rows after the last group give zeros.
    """
    mat_a, mat_b = autocast(mat_a), autocast(mat_b)
    check_tensor("mat_a", mat_a, HALVES, ("rows", "K"))
    check_like("mat_b", mat_b, mat_a, ("groups", mat_a.shape[1], "N"))
    check_matrices("mat_b", mat_b)
    check_tensor("offs", offs, INDICES, mat_b.shape[:1], mat_a)
    if bias is not None:
        raise unsupported("bias", "is not supported")
    if out_dtype not in (None, mat_a.dtype):
        raise unsupported("out_dtype", f"must be that of 'mat_a', but is {out_dtype}")
    assert offs is not None
    return grouped_product(mat_a, mat_b, offs.int(), None, False)
