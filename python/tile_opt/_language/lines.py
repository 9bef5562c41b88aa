"""Reductions, scans and sorts along the axes of a tile."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tile_opt._dtypes import dtype_named, float32, int32, int64
from tile_opt._language import integers
from tile_opt._language.builder import current, emit_effect, error
from tile_opt._language.conversions import converted, from_full_rank, full_rank
from tile_opt._language.promotion import Kind, broadcast_shapes, floating, ir_type, long_extents
from tile_opt._language.shapes import as_axis, full, ir_axis, reshape
from tile_opt._language.tile import Axis, Tile, make, require_tile


def _axes(x: Tile, axis: Axis) -> list[int]:
    """The last first."""
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    return sorted({as_axis(each, x.ndim) for each in given}, reverse=True)


def _reduced(total: Tile, x: Tile, axes: Sequence[int], keepdims: bool) -> Tile:
    extents = enumerate(x.shape)
    return reshape(
        total, [1 if at in axes else extent for at, extent in extents if keepdims or at not in axes]
    )


def _summable(x: Tile) -> Tile:
    """Integers are summed as int64, as in PyTorch; narrow ones cannot overflow an int32 on the way."""
    return x if x.dtype.is_floating_point else x.to(int32 if x.dtype.bits <= 8 else int64)


def _widened(total: Tile) -> Tile:
    return total if total.dtype.is_floating_point else total.to(int64)


def _signed(x: Tile) -> Tile:
    """Ordered as the ops order signed integers."""
    return (
        (x ^ 1 << x.dtype.bits - 1).view(dtype_named(f"int{x.dtype.bits}")) if x.dtype.kind == "uint" else x
    )


def _like(signed: Tile, x: Tile) -> Tile:
    return signed.view(x.dtype) ^ 1 << x.dtype.bits - 1 if x.dtype.kind == "uint" else signed


def reduce_by(how: str, x: Tile, axis: Axis, keepdims: bool) -> Tile:
    axes = _axes(x, axis)
    total = _summable(x) if how == "add" else _signed(x)
    gives_position = how.startswith("arg")
    long = [at for at in axes if x.shape[at] != 1]
    if len(long) > 1 and total.dtype.is_floating_point and total.dtype.bits < 32:
        total = total.to(float32)
    dtype = int32 if gives_position else total.dtype
    if not long:
        total = full(x.shape, 0, int32) if gives_position else total
    elif len(long) == len(long_extents(x.shape)):
        total = make(f"tile.reduce_all {how} {total.name}", Kind((), dtype))
    else:
        for at in long:
            kind = Kind((*total.shape[:at], 1, *total.shape[at + 1 :]), dtype)
            total = make(f"tile.reduce {how} {total.name} dim({ir_axis(total.shape, at)})", kind)
    if not gives_position:
        total = (
            total.to(x.dtype)
            if x.dtype.is_floating_point
            else _widened(total)
            if how == "add"
            else _like(total, x)
        )
    return _reduced(total, x, axes, keepdims)


def mean(x: Tile, axis: Axis, keepdims: bool) -> Tile:
    dtype = floating(x.kind).dtype
    total = x.to(dtype if dtype.bits >= 32 else float32).sum(axis, keepdims)
    return (total / (x.size // total.size)).to(dtype)


def product(x: Tile, axis: Axis, keepdims: bool) -> Tile:
    axes, total = _axes(x, axis), _widened(x)
    for at in axes:
        total = reduce(operator.mul, total, at, keepdims=True)
    return _reduced(total, x, axes, keepdims)


def cumsum(x: Tile, axis: int | None = None, reverse: bool = False) -> Tile:
    """Without an axis, over all elements in row-major order."""
    require_tile(x)
    total = _summable(x.flatten() if axis is None else x)
    at = as_axis(axis or 0, total.ndim)
    if total.shape[at] != 1:
        total = make(
            f"tile.scan add {total.name} dim({ir_axis(total.shape, at)}){' reverse' * bool(reverse)}",
            total.kind,
        )
    return _widened(total)


def _combined(op: str, combine: Callable[..., Any], given: Any, axis: int, flags: str) -> list[Tile]:
    several = isinstance(given, tuple | list)
    for tile in given if several and given else [given]:
        require_tile(tile)
    shape = broadcast_shapes(*(tile.shape for tile in (given if several else [given])))
    tiles = [converted(tile, Kind(shape, tile.dtype)) for tile in (given if several else [given])]
    axis = as_axis(axis, len(shape))
    if shape[axis] == 1:
        return tiles
    builder = current()
    scalars = [Kind((), tile.dtype) for tile in tiles]
    with builder.inside() as body:
        sides = [tuple(Tile(builder.fresh_name(), kind) for kind in scalars) for _ in range(2)]
        arguments = ", ".join(f"({', '.join(tile.name for tile in side)})" for side in sides)
        result = combine(*sides) if several else [combine(*(side[0] for side in sides))]
        if not isinstance(result, tuple | list) or len(result) != len(tiles):
            raise error(f"the combiner must give {len(tiles)} values")
        emit_effect(
            f"tile.yield {', '.join(converted(*pair).name for pair in zip(result, scalars, strict=True))}"
        )
    reduced = (*shape[:axis], 1, *shape[axis + 1 :])
    kinds = [Kind(shape if op == "scan" else reduced, tile.dtype) for tile in tiles]
    types = ", ".join(kind.ir if long_extents(kind.shape) else f"tensor<{kind.ir}>" for kind in kinds)
    head = f"tile.custom_{op} {', '.join(tile.name for tile in tiles)} dim({ir_axis(shape, axis)}){flags}"
    names = builder.emit(f"{head} : {types} {arguments} {body}", len(tiles))
    pairs = zip(names, kinds, strict=True)
    return [
        Tile(name, kind) if long_extents(kind.shape) else make(f"tile.extract {name}[]", kind)
        for name, kind in pairs
    ]


def reduce(combine: Callable[..., Any], x: Any, axis: int = -1, keepdims: bool = False) -> Any:
    """Of a tile or a tuple of them, by an associative `combine(earlier, later)` of scalars or tuples."""
    totals = _combined("reduce", combine, x, axis, "")
    totals = [_reduced(total, total, _axes(total, axis), keepdims) for total in totals]
    return tuple(totals) if isinstance(x, tuple | list) else totals[0]


def scan(combine: Callable[..., Any], x: Any, axis: int = -1, reverse: bool = False) -> Any:
    """As `reduce`, but gives each element's result so far."""
    totals = _combined("scan", combine, x, axis, " reverse" * bool(reverse))
    return tuple(totals) if isinstance(x, tuple | list) else totals[0]


def _ordered(op: str, x: Tile, axis: int, descending: bool) -> Tile:
    require_tile(x)
    axis, keys = as_axis(axis, x.ndim), _signed(x)
    kind = keys.kind if op == "sort" else Kind(x.shape, int32)
    if x.shape[axis] == 1:
        return keys if op == "sort" else converted(0, kind)
    return make(
        f"tile.{op} {keys.name} dim({ir_axis(x.shape, axis)}){' descending' * bool(descending)}", kind
    )


def sort(x: Tile, axis: int = -1, descending: bool = False) -> Tile:
    """NaN is the greatest."""
    return _like(_ordered("sort", x, axis, descending), x)


def argsort(x: Tile, axis: int = -1, descending: bool = False) -> Tile:
    """Stable. The positions are int32."""
    return _ordered("argsort", x, axis, descending)


def topk(x: Tile, k: int, axis: int = -1, largest: bool = True) -> tuple[Tile, Tile]:
    """The values, in order, and their positions as int32."""
    require_tile(x)
    axis, keys, k = as_axis(axis, x.ndim), _signed(x), integers.constant(k, "k")
    if not 1 <= k <= x.shape[axis]:
        raise error(f"k must be from 1 to {x.shape[axis]}, but is {k}")
    kinds = [Kind((*x.shape[:axis], k, *x.shape[axis + 1 :]), dtype) for dtype in (keys.dtype, int32)]
    types = ", ".join(ir_type(kind.shape, kind.element) for kind in kinds)
    names = current().emit(
        f"tile.topk {full_rank(keys)} dim({axis}){' smallest' * (not largest)} : {types}", 2
    )
    values, positions = map(from_full_rank, names, kinds)
    return _like(values, x), positions
