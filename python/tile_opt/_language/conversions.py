"""Brings numbers and tiles to a given type and shape."""

import math

import numpy as np

from tile_opt._dtypes import DType, float32, int32, int64
from tile_opt._language import integers
from tile_opt._language.builder import current, emit, error
from tile_opt._language.promotion import Kind, Number, Shape, as_number, ir_type, long_extents
from tile_opt._language.tile import Operand, Tile, kind_of, make


def _literal(number: Number, dtype: DType) -> str:
    if dtype.kind == "bool":
        return "1" if number else "0"
    if not dtype.is_floating_point:
        if not math.isfinite(number):
            raise error(f"{number} is not a value of {dtype}")
        half = 1 << dtype.bits - 1
        return str((int(number) + half) % (2 * half) - half)
    with np.errstate(over="ignore"):
        value = np.array(float(number), dtype.name)
    return f"{float(value):.17e}" if np.isfinite(value) else f"0x{int(value.view(f'u{dtype.itemsize}')):X}"


def _constant(number: Number, kind: Kind) -> Tile:
    if kind.dtype.is_floating_point and kind.dtype.bits < 32:
        return converted(_constant(number, Kind((), float32)), kind)
    literal = _literal(number, kind.dtype)
    return make(f"arith.constant {f'dense<{literal}>' if long_extents(kind.shape) else literal}", kind)


def _cast(tile: Tile, dtype: DType, weak: bool = False) -> Tile:
    source, result = tile.kind, Kind(tile.shape, dtype, weak)
    if source.element == result.element:
        return Tile(tile.name, result)
    unsigned = source.dtype.kind in ("uint", "bool")
    if dtype.kind == "bool":
        truth: Tile = tile != 0
        return Tile(truth.name, result)
    if "index" in (source.element, result.element):
        if source.dtype.is_floating_point or dtype.is_floating_point:
            return _cast(_cast(tile, int64), dtype, weak)
        op = "index_castui" if unsigned else "index_cast"
    elif source.dtype.is_floating_point and dtype.is_floating_point:
        if source.dtype.bits == dtype.bits:
            return _cast(_cast(tile, float32), dtype)
        op = "extf" if dtype.bits > source.dtype.bits else "truncf"
    elif source.dtype.is_floating_point:
        # NumPy wraps what a narrow integer cannot hold, where the instruction would saturate.
        if dtype.bits < 32:
            return _cast(_cast(tile, int32), dtype)
        op = "fptoui" if dtype.kind == "uint" else "fptosi"
    elif dtype.is_floating_point:
        op = "uitofp" if unsigned else "sitofp"
    else:
        op = "trunci" if dtype.bits < source.dtype.bits else "extui" if unsigned else "extsi"
    return Tile(emit(f"arith.{op} {tile.name} : {source.ir} to {result.ir}"), result)


def _broadcast(tile: Tile, shape: Shape) -> Tile:
    own = (1,) * (len(shape) - tile.ndim) + tile.shape
    if len(own) > len(shape) or any(
        extent not in (1, wanted) for extent, wanted in zip(own, shape, strict=True)
    ):
        raise error(f"{tile.kind} does not broadcast to the shape {shape}")
    kind = tile.kind._replace(shape=shape)
    if own == shape:
        return Tile(tile.name, kind)
    if tile.size == 1:
        return make(f"tile.splat {tile.name}", kind)
    name = tile.name
    for axis, extent in enumerate(shape):
        if own[axis] != extent:
            own = (*own[:axis], extent, *own[axis + 1 :])
            result = ir_type(long_extents(own), kind.element)
            name = emit(f"tile.broadcast {name} dim({len(long_extents(own[:axis]))}) : {result}")
    return Tile(name, kind)


def converted(operand: Operand, kind: Kind) -> Tile:
    if not isinstance(operand, Tile):
        kind_of(operand)
        return _constant(as_number(operand) or operand, kind)
    if operand.kind == kind:
        return operand
    result = _broadcast(_cast(operand, kind.dtype, kind.weak), kind.shape)
    if not kind.shape and {operand.dtype.kind, kind.dtype.kind} <= {"int", "uint"} and kind.dtype.bits >= 32:
        result.form, result.specialize = integers.form_of(operand), operand.specialize
    return result


def as_tile(operand: Operand) -> Tile:
    return converted(operand, kind_of(operand))


def as_index(operand: Operand) -> str:
    """As an op takes an offset or a bound."""
    if not isinstance(operand, Tile) and 0 <= operand < 2**31:
        return str(int(operand))
    return converted(operand, Kind(kind_of(operand).shape, int64, weak=True)).name


def bitcast(tile: Tile, dtype: DType) -> Tile:
    if dtype.bits == tile.dtype.bits:
        source, kind = _cast(tile, tile.dtype), Kind(tile.shape, dtype)
        if source.kind.element == kind.element:
            return Tile(source.name, kind)
        return Tile(emit(f"arith.bitcast {source.name} : {source.kind.ir} to {kind.ir}"), kind)
    if not tile.shape or 1 in (dtype.bits, tile.dtype.bits) or tile.shape[-1] * tile.dtype.bits % dtype.bits:
        raise error(f"the rows of {tile.kind} cannot be viewed as {dtype}")
    shape = (*tile.shape[:-1], tile.shape[-1] * tile.dtype.bits // dtype.bits)
    return from_full_rank(
        emit(f"tile.bitcast {full_rank(tile)} : {ir_type(shape, dtype.ir)}"), Kind(shape, dtype)
    )


def full_rank(tile: Tile) -> str:
    """The tile as an IR tensor that has its axes of extent 1 too."""
    if 1 not in tile.shape:
        return tile.name
    op = "splat" if tile.size == 1 else "reshape"
    return emit(f"tile.{op} {tile.name} : {ir_type(tile.shape, tile.dtype.ir)}")


def from_full_rank(name: str, kind: Kind) -> Tile:
    if not long_extents(kind.shape):
        return make(f"tile.extract {name}[{', '.join('0' for _ in kind.shape)}]", kind)
    return make(f"tile.reshape {name}", kind) if 1 in kind.shape else Tile(name, kind)


def fast_math_flags() -> str:
    """Infinities and NaN keep their meaning, since masks rely on them."""
    return " fastmath<reassoc,nsz,arcp,contract,afn>" if current().fast_math else ""
