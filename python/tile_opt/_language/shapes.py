"""Makes tiles, and rearranges them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from tile_opt._dtypes import DType, float32, int32, int64
from tile_opt._language import arithmetic, integers
from tile_opt._language.builder import emit, error
from tile_opt._language.conversions import as_index, as_tile, converted, from_full_rank, full_rank
from tile_opt._language.promotion import Kind, Shape, as_dtype, ir_type, long_extents, promote
from tile_opt._language.tile import Operand, Tile, kind_of, make, require_tile


def unpacked(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """Of `f(a, b)` or `f((a, b))`."""
    return arguments[0] if len(arguments) == 1 and isinstance(arguments[0], tuple | list) else arguments


def as_shape(given: object) -> Shape:
    shape = tuple(integers.constant(extent, "a tile's extent") for extent in unpacked((given,)))
    if any(extent < 1 for extent in shape):
        raise error(f"a tile's extents must be positive, but are {shape}")
    return shape


def as_axis(given: object, rank: int) -> int:
    axis = integers.constant(given, "an axis")
    if not -rank <= axis < rank:
        raise error(f"there is no axis {axis} among {rank}")
    return axis % rank


def ir_axis(shape: Shape, axis: int) -> int:
    return len(long_extents(shape[:axis]))


def _default_integer(*numbers: Operand) -> DType:
    return int64 if arithmetic.would_wrap(Kind((), int32), *numbers) else int32


def full(shape: object, value: Operand, dtype: object = None) -> Tile:
    """Without a type, Python's floats give float32 and its integers int32, or int64 if they need it."""
    own = kind_of(value)
    default = own.dtype
    if own.weak and default.kind != "bool":
        default = float32 if default.is_floating_point else _default_integer(value)
    return converted(value, Kind(as_shape(shape), default if dtype is None else as_dtype(dtype)))


def broadcast_to(x: Operand, shape: object) -> Tile:
    return full(shape, x)


def arange(start: Operand, stop: Operand | None = None, step: int = 1, dtype: object = None) -> Tile:
    """The ends may be run-time values, a constant distance apart."""
    ends = (0, start) if stop is None else (start, stop)
    first, last = (integers.require_integer(end, "an end of the range") for end in ends)
    step = integers.constant(step, "the step")
    wanted = _default_integer(first, last) if dtype is None else as_dtype(dtype)
    kind = Kind(
        as_shape(len(range(0, integers.distance(first, last), step))), int64 if wanted is int64 else int32
    )
    if kind.shape == (1,):
        return converted(first, Kind((1,), wanted))
    if step == 1:
        return make(f"tile.iota dim(0) from {as_index(first)}", kind).to(wanted)
    return (make("tile.iota dim(0)", kind) * step + converted(first, Kind((), kind.dtype))).to(wanted)


def reshape(x: Tile, extents: Iterable[object]) -> Tile:
    given = [integers.constant(extent, "a tile's extent") for extent in extents]
    known = -math.prod(given)
    shape = as_shape([x.size // known if extent == -1 and known > 0 else extent for extent in given])
    if math.prod(shape) != x.size:
        raise error(f"{x.kind} cannot take the shape {tuple(given)}")
    x, kind = x.to(x.dtype), Kind(shape, x.dtype)
    return Tile(x.name, kind) if kind.ir == x.kind.ir else make(f"tile.reshape {x.name}", kind)


def permute(x: Tile, axes: Iterable[object]) -> Tile:
    order = [as_axis(axis, x.ndim) for axis in axes]
    if sorted(order) != list(range(x.ndim)):
        raise error(f"the order {tuple(order)} must list each of {x.ndim} axes once")
    kind = x.kind._replace(shape=tuple(x.shape[axis] for axis in order))
    moved = [ir_axis(x.shape, axis) for axis in order if x.shape[axis] != 1]
    return Tile(x.name, kind) if moved == sorted(moved) else make(f"tile.permute {x.name} by {moved}", kind)


def take_along_axis(x: Tile, indices: Tile, axis: int = -1) -> Tile:
    """A gather within a tile. An index outside the axis gives zero."""
    require_tile(x)
    require_tile(indices)
    axis = as_axis(axis, x.ndim)
    if indices.ndim != x.ndim or indices.dtype.kind not in ("int", "uint"):
        raise error(f"the indices must be integers with {x.ndim} axes, but are {indices.kind}")
    kind = Kind((*x.shape[:axis], indices.shape[axis], *x.shape[axis + 1 :]), x.dtype)
    places = converted(indices, Kind(kind.shape, int64 if indices.dtype.kind == "uint" else indices.dtype))
    text = f"tile.take {full_rank(x)}[{full_rank(places)}] dim({axis}) : {ir_type(kind.shape, x.dtype.ir)}"
    return from_full_rank(emit(text), kind)


def _take(x: Tile, indices: Tile, axis: int) -> Tile:
    line = reshape(indices, [-1 if other == axis else 1 for other in range(x.ndim)])
    return take_along_axis(x, line, axis)


def concatenate(tiles: Sequence[Tile], axis: int = 0) -> Tile:
    if not isinstance(tiles, Sequence | Tile) or not tiles or not all(kind_of(tile).shape for tile in tiles):
        raise error("only one or more tiles with axes can be joined")
    axis = as_axis(axis, tiles[0].ndim)
    dtype = promote(*(Kind((1,), tile.dtype) for tile in tiles)).dtype
    if len({(tile.ndim, tile.shape[:axis], tile.shape[axis + 1 :]) for tile in tiles}) > 1:
        raise error(f"the shapes {', '.join(str(tile.shape) for tile in tiles)} differ outside axis {axis}")
    lengths = [tile.shape[axis] for tile in tiles]
    parts = [full_rank(tile.to(dtype)) for tile in tiles]
    kind = Kind((*tiles[0].shape[:axis], sum(lengths), *tiles[0].shape[axis + 1 :]), dtype)
    return from_full_rank(
        emit(f"tile.concat {', '.join(parts)} dim({axis}) : {ir_type(kind.shape, dtype.ir)}"), kind
    )


def stack(tiles: Sequence[Operand], axis: int = 0) -> Tile:
    parts = [as_tile(tile) for tile in tiles]
    axis = as_axis(axis, parts[0].ndim + 1) if parts else 0
    return concatenate([reshape(part, (*part.shape[:axis], 1, *part.shape[axis:])) for part in parts], axis)


def expanded_key(key: object, rank: int) -> list[Any]:
    """With `...` spelled out, so that it has one item for each axis, and any `None`."""
    items = list(key) if isinstance(key, tuple) else [key]
    given = sum(item is not None and item is not ... for item in items)
    ellipses = [at for at, item in enumerate(items) if item is ...]
    if given > rank or len(ellipses) > 1:
        raise error(f"there are too many indices for {rank} axes")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * (rank - given), *items[at + 1 :]]


def _part(x: Tile, axis: int, start: Operand, length: int) -> Tile:
    if length == x.shape[axis]:
        return x
    kind = Kind((*x.shape[:axis], length, *x.shape[axis + 1 :]), x.dtype)
    offsets = ", ".join(as_index(start) if at == axis else "0" for at, n in enumerate(x.shape) if n != 1)
    if not long_extents(kind.shape):
        return make(f"tile.extract {x.name}[{offsets}]", kind)
    kept = tuple(extent for extent, whole in zip(kind.shape, x.shape, strict=True) if whole != 1)
    part = emit(f"tile.slice {x.name}[{offsets}] : {ir_type(kept, x.dtype.ir)}")
    return Tile(from_full_rank(part, Kind(kept, x.dtype)).name, kind)


def _sliced(x: Tile, axis: int, item: slice) -> Tile:
    if isinstance(item.start, Tile) and not item.start.specialize and item.step is None:
        stop = integers.require_integer(item.stop, "the end of a slice that starts at run time")
        return _part(x, axis, item.start, as_shape(integers.distance(item.start, stop))[0])
    positions = range(*item.indices(x.shape[axis]))
    [length] = as_shape(len(positions))
    if positions.step == 1 or length == 1:
        return _part(x, axis, positions.start, length)
    return _take(x, arange(positions.start, positions.stop, positions.step), axis)


def _from_the_start(index: Tile, extent: int) -> Tile:
    """A negative index of a tile counts from its end."""
    if index.dtype.kind != "int":
        return index
    wide = index if index.dtype.bits >= 32 else index.to(int32)
    return arithmetic.where(wide < 0, wide + extent, wide)


def subscript(x: Tile, key: object) -> Tile:
    items = expanded_key(key, x.ndim)
    if any(isinstance(item, Tile) and item.shape for item in items):
        if sum(item is not None and not isinstance(item, slice) for item in items) > 1:
            raise error("a tile takes a tile of indices only beside slices; see t.take_along_axis")
    shape: list[int] = []
    axis = 0
    for item in items:
        if item is None:
            shape.append(1)
            continue
        if isinstance(item, slice):
            x = _sliced(x, axis, item)
            shape.append(x.shape[axis])
        elif isinstance(item, Tile) and item.shape:
            x = _take(x, _from_the_start(item, x.shape[axis]), axis)
            shape.extend(item.shape)
        else:
            at = integers.require_integer(item, "an index")
            if not isinstance(at, Tile) and not -x.shape[axis] <= at < x.shape[axis]:
                raise error(f"index {at} lies outside axis {axis} of {x.kind}")
            x = _part(
                x, axis, _from_the_start(at, x.shape[axis]) if isinstance(at, Tile) else at % x.shape[axis], 1
            )
        axis += 1
    return reshape(x, shape)
