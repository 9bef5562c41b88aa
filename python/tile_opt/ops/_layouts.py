"""Brings tensors into the layouts that kernels take. One that has such a layout already is not copied."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import BEST_ALIGNMENT

TYPE_NAMES = {torch.bfloat16: "bf16", torch.float16: "f16", torch.float32: "f32"}
# Up to this width, a warp's narrow accesses to neighbouring elements do as well as flat rows.
_WIDEST_IN_NARROW_ACCESSES = 16384
# Flat rows sum their columns in further launches. Up to this size, narrow accesses cost less than those.
_MOST_ELEMENTS_IN_ONE_GRID = 1 << 21


@functools.lru_cache(maxsize=4096)
def _rows(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> tuple[bool, int]:
    """Whether they are dense, and the alignment of the strides between them."""
    outer = [stride * itemsize for extent, stride in zip(shape[:-1], strides, strict=False) if extent > 1]
    return strides[-1] == 1 or shape[-1] <= 1, math.gcd(BEST_ALIGNMENT, *outer)


def alignment(*tensors: Tensor) -> int:
    """Of their addresses and outer strides, in bytes."""
    found = BEST_ALIGNMENT
    for tensor in tensors:
        found = math.gcd(found, tensor.data_ptr(), _rows(tensor.shape, tensor.stride(), tensor.itemsize)[1])
    return found


def row_alignment(tensor: Tensor) -> int:
    """That of a dense tensor of this shape."""
    return math.gcd(BEST_ALIGNMENT, tensor.shape[-1] * tensor.itemsize)


def has_dense_rows(tensor: Tensor) -> bool:
    return bool(tensor.stride()[-1] == 1 or tensor.shape[-1] <= 1)


def is_aligned(tensor: Tensor) -> bool:
    rows = _rows(tensor.shape, tensor.stride(), tensor.itemsize)
    return rows == (True, BEST_ALIGNMENT) and tensor.data_ptr() % BEST_ALIGNMENT == 0


def empty_aligned(like: Tensor, shape: tuple[int, ...], dtype: torch.dtype | None = None) -> Tensor:
    """Its rows are padded, so that each starts on a boundary that TMA takes."""
    dtype = dtype or like.dtype
    step = BEST_ALIGNMENT // dtype.itemsize
    pitch = (shape[-1] + step - 1) // step * step
    strides = [pitch * math.prod(shape[axis + 1 : -1]) for axis in range(len(shape) - 1)]
    return like.new_empty_strided(shape, (*strides, 1), dtype=dtype)


def empty_heads(like: Tensor, dim: int) -> Tensor:
    """[batch, heads, length, dim], with the middle two in memory as `like` has them."""
    batch, heads, length, _ = like.shape
    _, head_stride, token_stride, _ = like.stride()
    if head_stride < token_stride:
        return like.new_empty_strided(
            (batch, heads, length, dim), (length * heads * dim, dim, heads * dim, 1)
        )
    return like.new_empty((batch, heads, length, dim))


def aligned(tensor: Tensor) -> Tensor:
    return tensor if is_aligned(tensor) else empty_aligned(tensor, tensor.shape).copy_(tensor)


def with_dense_rows(tensor: Tensor) -> Tensor:
    return tensor if has_dense_rows(tensor) else tensor.contiguous()


def dense(tensor: Tensor | None) -> Any:
    if tensor is None or (tensor.is_contiguous() and tensor.data_ptr() % BEST_ALIGNMENT == 0):
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def as_matrix(tensor: Tensor, axes: int = 1) -> Tensor:
    """With the last `axes` as its columns. A -1 in place of the rows would not do for empty tensors."""
    split = tensor.dim() - axes
    if split and axes == 1:
        # Unlike `reshape`, it gives a matrix back as it is, with no node for autograd.
        return tensor.flatten(0, -2)
    return tensor.reshape(math.prod(tensor.shape[:split]), math.prod(tensor.shape[split:]))


def with_rows_of(like: Tensor, matrix: Tensor) -> Tensor:
    """Undoes `as_matrix(like)` for a result, whose width may differ."""
    return matrix if like.dim() == 2 else matrix.view(*like.shape[:-1], matrix.shape[1])


def _pays_to_flatten(first: Tensor, sums_columns: bool) -> bool:
    (rows, width), align = first.shape, row_alignment(first)
    if align == BEST_ALIGNMENT or width <= _WIDEST_IN_NARROW_ACCESSES or rows * width >= 1 << 31:
        return False
    return not sums_columns or rows * width > _MOST_ELEMENTS_IN_ONE_GRID


def rows_layout(
    sums_columns: bool = False, /, **matrices: Tensor
) -> tuple[dict[str, Setting], dict[str, Any]]:
    """The parameters and arguments with which an operator on rows takes these matrices of one shape.

    Each comes as one axis where the wider accesses gain more than the work on each row's ends costs.
    """
    first = next(iter(matrices.values()))
    name, arguments = TYPE_NAMES[first.dtype], {key: dense(matrix) for key, matrix in matrices.items()}
    if not _pays_to_flatten(first, sums_columns):
        return {"type": name, "align": row_alignment(first)}, arguments
    flat = {key: matrix.view(-1) for key, matrix in arguments.items()}
    return {"type": name, "flat": True}, {"rows": first.shape[0], "width": first.shape[1], **flat}
