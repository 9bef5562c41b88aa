"""Matrix multiplication."""

from typing import Literal

from tile_opt._dtypes import float32, float64, int32
from tile_opt._language.builder import emit, error
from tile_opt._language.conversions import converted, from_full_rank, full_rank
from tile_opt._language.promotion import Kind, ir_type, promote_types
from tile_opt._language.shapes import stack
from tile_opt._language.tile import Tile, kind_of


def dot(
    a: Tile, b: Tile, acc: Tile | None = None, *, precision: Literal["tf32", "fast"] | None = None
) -> Tile:
    """`acc + a @ b`, summed in float32 or int32. `precision` lets float32 use tf32, or fp8 skip promotion."""
    if acc is not None:
        return acc + dot(a, b, precision=precision)
    left, right = kind_of(a), kind_of(b)
    if precision not in (None, "tf32", "fast"):
        raise error(f"precision must be 'tf32' or 'fast', but is {precision!r}")
    if not left.shape or not right.shape or left.shape[-1] != right.shape[-2:][0]:
        raise error(f"the shapes {left.shape} and {right.shape} cannot be multiplied")
    if b.ndim == 1:
        return dot(a, b[:, None], precision=precision)[..., 0]
    if a.ndim == 1:
        return dot(a[None], b, precision=precision)[..., 0, :]
    if max(a.ndim, b.ndim) > 2:
        a, b = (x[(None,) * (max(a.ndim, b.ndim) - x.ndim)] for x in (a, b))
        if len(a) != len(b) and 1 not in (len(a), len(b)):
            raise error(f"the shapes {left.shape} and {right.shape} differ in their batches")
        return stack(
            [dot(a[i % len(a)], b[i % len(b)], precision=precision) for i in range(max(len(a), len(b)))]
        )

    dtype = promote_types(a.dtype, b.dtype)
    if dtype.kind != "float" and dtype.bits > 8 or dtype.kind in ("uint", "bool"):
        # Tensor cores take signed bytes; other integers are summed as they stand.
        wide = promote_types(dtype, int32)
        return (a.to(wide)[:, :, None] * b.to(wide)[None]).sum(axis=1).to(wide)
    if not (a.dtype.is_floating_point and b.dtype.is_floating_point and a.dtype.bits == b.dtype.bits == 8):
        a, b = a.to(dtype), b.to(dtype)
    kind = Kind(
        (a.shape[0], b.shape[1]), int32 if dtype.kind == "int" else float64 if dtype is float64 else float32
    )
    operands = ", ".join(full_rank(tile) for tile in (a, b, converted(0, kind)))
    relaxed = f" precision({precision})" if precision else ""
    result = from_full_rank(
        emit(f"tile.gemm {operands}{relaxed} : {ir_type(kind.shape, kind.element)}"), kind
    )
    result.is_mma = True
    return result
