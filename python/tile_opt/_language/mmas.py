"""Matrix multiplication."""

import math
from typing import Literal

from tile_opt._dtypes import DType, float32, float64, int8, int16, int32, uint4
from tile_opt._language.builder import emit, error
from tile_opt._language.conversions import converted, from_full_rank, full_rank
from tile_opt._language.promotion import Kind, broadcast_shapes, ir_type, promote_types
from tile_opt._language.shapes import broadcast_to
from tile_opt._language.tile import Tile, kind_of


def _gemm(a: Tile, b: Tile, sum_type: DType, clauses: str) -> Tile:
    kind = Kind((*a.shape[:-1], b.shape[-1]), sum_type)
    operands = ", ".join(full_rank(tile) for tile in (a, b, converted(0, kind)))
    result = from_full_rank(
        emit(f"tile.gemm {operands}{clauses} : {ir_type(kind.shape, kind.element)}"), kind
    )
    result.is_mma = True
    return result


def dot(
    a: Tile,
    b: Tile,
    acc: Tile | None = None,
    *,
    precision: Literal["tf32", "fast"] | None = None,
    scale_a: Tile | None = None,
    scale_b: Tile | None = None,
    interleaved: bool = False,
    sparse: Tile | None = None,
) -> Tile:
    """`acc + a @ b`, summed in float32 or int32. `precision` lets float32 use tf32, or fp8 skip promotion.

    `scale_a` has a number for each block of `a`, and `scale_b` for each block of `b.T`; `interleaved` says
    that they come from `interleave_scales`. With the metadata `sparse`, `a` is the values of
    `compress_sparse`.
    """
    if acc is not None:
        return acc + dot(
            a,
            b,
            precision=precision,
            scale_a=scale_a,
            scale_b=scale_b,
            interleaved=interleaved,
            sparse=sparse,
        )
    left, right = kind_of(a), kind_of(b)
    if precision not in (None, "tf32", "fast"):
        raise error(f"precision must be 'tf32' or 'fast', but is {precision!r}")
    if (
        not left.shape
        or not right.shape
        or left.shape[-1] * (1 if sparse is None else 2) != right.shape[-2:][0]
    ):
        raise error(f"the shapes {left.shape} and {right.shape} cannot be multiplied")
    is_scaled = scale_a is not None or scale_b is not None
    if (is_scaled or sparse is not None) and (a.ndim, b.ndim) != (2, 2):
        raise error(
            f"scales and metadata need two matrices, but the shapes are {left.shape} and {right.shape}"
        )
    if b.ndim == 1:
        return dot(a, b[:, None], precision=precision)[..., 0]
    if a.ndim == 1:
        return dot(a[None], b, precision=precision)[..., 0, :]
    if max(a.ndim, b.ndim) > 2 and not (a.ndim == b.ndim == 3 and len(a) == len(b)):
        batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (
            broadcast_to(x, batch + x.shape[-2:]).reshape(math.prod(batch), *x.shape[-2:]) for x in (a, b)
        )
        return dot(a, b, precision=precision).reshape(*batch, a.shape[-2], b.shape[-1])

    clauses = "".join(
        f" {name}({full_rank(scales)})"
        for name, scales in [("scale_a", scale_a), ("scale_b", scale_b)]
        if scales is not None
    )
    clauses += " interleaved" if interleaved else ""
    clauses += "" if sparse is None else f" sparse({full_rank(sparse.view(int16))})"
    clauses += f" precision({precision})" if precision else ""
    a, b = (x.to(int8) if x.dtype is uint4 else x for x in (a, b))
    dtype = promote_types(a.dtype, b.dtype)
    if is_scaled:
        # Unsigned bytes are exact in float32.
        a, b = (x.to(float32) if x.dtype.kind in ("uint", "bool") else x for x in (a, b))
        return _gemm(a, b, float32, clauses)
    if sparse is None and (dtype.kind != "float" and dtype.bits > 8 or dtype.kind in ("uint", "bool")):
        # Tensor cores take signed bytes; other integers are summed as they stand.
        wide = promote_types(dtype, int32)
        return (a.to(wide)[..., None] * b.to(wide)[..., None, :, :]).sum(axis=-2).to(wide)
    if dtype.kind in ("uint", "bool"):
        raise error(f"a sparse MMA takes floats or signed integers, but got {dtype}")
    if dtype.is_floating_point and dtype.bits == 4:
        a, b = (x if x.dtype.bits <= 8 and x.dtype.kind != "uint" else x.to(float32) for x in (a, b))
    elif not (a.dtype.is_floating_point and b.dtype.is_floating_point and a.dtype.bits == b.dtype.bits == 8):
        a, b = a.to(dtype), b.to(dtype)
    return _gemm(a, b, int32 if dtype.kind == "int" else float64 if dtype is float64 else float32, clauses)
