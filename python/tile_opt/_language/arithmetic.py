"""Operators and functions on each element."""

import functools
import operator

from tile_opt._dtypes import bool_, float32, int32, int64
from tile_opt._language import integers
from tile_opt._language.builder import current, emit, emit_effect, error
from tile_opt._language.conversions import converted, fast_math_flags
from tile_opt._language.promotion import Kind, broadcast_shapes, floating, promote
from tile_opt._language.tile import Operand, Tile, kind_of, make

# For floats, signed integers, unsigned integers and booleans.
_OPS = {
    "add": ("arith.addf", "arith.addi", "arith.addi", "arith.ori"),
    "sub": ("arith.subf", "arith.subi", "arith.subi", None),
    "mul": ("arith.mulf", "arith.muli", "arith.muli", "arith.andi"),
    "truediv": ("arith.divf", None, None, None),
    "floordiv": (None, "arith.floordivsi", "arith.divui", None),
    "mod": ("arith.remf", "arith.remsi", "arith.remui", None),
    "pow": ("math.powf", "math.ipowi", "math.ipowi", None),
    "and_": (None, "arith.andi", "arith.andi", "arith.andi"),
    "or_": (None, "arith.ori", "arith.ori", "arith.ori"),
    "xor": (None, "arith.xori", "arith.xori", "arith.xori"),
    "lshift": (None, "arith.shli", "arith.shli", None),
    "rshift": (None, "arith.shrsi", "arith.shrui", None),
    "maximum": ("arith.maximumf", "arith.maxsi", "arith.maxui", "arith.ori"),
    "minimum": ("arith.minimumf", "arith.minsi", "arith.minui", "arith.andi"),
    "atan2": ("math.atan2", None, None, None),
    "copysign": ("math.copysign", None, None, None),
}
_SKIPPING_NAN = {"arith.maximumf": "arith.maxnumf", "arith.minimumf": "arith.minnumf"}
_ON_FLOATS = ("truediv", "atan2", "copysign")
_LOGICAL = ("and_", "or_", "xor", "maximum", "minimum")
_UNFIT_FOR_WRAPPING = ("maximum", "minimum", "floordiv", "mod")
# Up to here, a power is written as products.
_LARGEST_SPELLED_POWER = 8


def _is_narrow_float(kind: Kind) -> bool:
    return kind.dtype.is_floating_point and kind.dtype.bits < 32


def _apply(name: str, a: Operand, b: Operand, kind: Kind) -> Tile:
    op = _OPS[name][("float", "int", "uint", "bool").index(kind.dtype.kind)]
    if not op:
        raise error(f"'{name.rstrip('_')}' does not take {kind.dtype}")
    flags = fast_math_flags() if kind.dtype.is_floating_point else ""
    if op in ("arith.addf", "arith.subf") and any(isinstance(x, Tile) and x.is_mma for x in (a, b)):
        flags = flags or " fastmath<reassoc>"
    op = _SKIPPING_NAN.get(op, op) if current().fast_math else op
    return make(f"{op} {converted(a, kind).name}, {converted(b, kind).name}{flags}", kind)


def _floored_remainder(x: Tile, y: Tile, kind: Kind) -> Tile:
    """Unlike `x - x // y * y`, this has a range that the compiler can work out."""
    rest = _apply("mod", x, y, kind)
    return where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


def _compute(name: str, a: Operand, b: Operand, kind: Kind) -> Tile:
    is_float = kind.dtype.is_floating_point
    if name == "pow" and not isinstance(b, Tile) and b in range(1, _LARGEST_SPELLED_POWER + 1):
        return functools.reduce(operator.mul, [converted(a, kind)] * int(b))
    if name == "mod" and kind.dtype.kind == "int":
        if isinstance(b, int) and b > 0 and b.bit_count() == 1:
            return converted(a, kind) & (int(b) - 1)
        return _floored_remainder(converted(a, kind), converted(b, kind), kind)
    if name in ("mod", "floordiv") and is_float:
        x, y = converted(a, kind), converted(b, kind)
        rest = _floored_remainder(x, y, kind)
        return rest if name == "mod" else where(y == 0, x / y, unary("roundeven", (x - rest) / y))
    return _apply(name, a, b, kind)


def would_wrap(kind: Kind, *operands: Operand) -> bool:
    """Whether a number among them may not fit the integer type that it is to take."""
    dtype = kind.dtype
    if kind.weak or dtype.is_floating_point or dtype.bits == 64:
        return False
    least = -(1 << dtype.bits - 1) if dtype.kind == "int" else 0
    # Masks compare int32 tiles with extents and counters, and should stay narrow.
    is_trusted = dtype is int32 and not current().has_large_integers
    return any(
        x.dtype.bits > dtype.bits and not (is_trusted and x.kind.weak)
        if isinstance(x, Tile)
        else not 0 <= x - least < 1 << dtype.bits
        for x in operands
    )


def binary(name: str, a: Operand, b: Operand) -> Tile:
    kind = promote(kind_of(a), kind_of(b))
    if name in _ON_FLOATS or (name == "pow" and kind.weak and not isinstance(b, Tile) and b < 0):
        kind = floating(kind)
    elif kind.weak and kind.dtype is bool_ and name not in _LOGICAL:
        kind = kind._replace(dtype=int64)
    # As in PyTorch, a scalar is not first rounded to a narrow tile's type.
    is_exact = all(kind_of(x).dtype is kind.dtype for x in (a, b)) and name not in ("mod", "floordiv", "pow")
    inner = kind._replace(dtype=float32) if _is_narrow_float(kind) and not is_exact else kind
    if name in _UNFIT_FOR_WRAPPING and would_wrap(kind, a, b):
        inner = kind._replace(dtype=int64)
    if name == "pow" and kind.weak and kind.dtype is int64 and isinstance(b, Tile):
        emit_effect(f'cf.assert {(b >= 0).name}, "an integer has a negative exponent; make the base a float"')
    result = converted(_compute(name, a, b, inner), kind)
    if not kind.shape and name not in ("atan2", "copysign") and result is not a:
        integers.record(result, name, a, b)
    return result


def compare(name: str, a: Operand, b: Operand) -> Tile:
    kind = promote(kind_of(a), kind_of(b))
    if would_wrap(kind, a, b):
        kind = kind._replace(dtype=int64)
    if kind.dtype.is_floating_point:
        op = f"cmpf {'une' if name == 'ne' else f'o{name}'}"
    else:
        op = f"cmpi {'' if name in ('eq', 'ne') else 's' if kind.dtype.kind == 'int' else 'u'}{name}"
    text = f"arith.{op}, {converted(a, kind).name}, {converted(b, kind).name} : {kind.ir}"
    result = Tile(emit(text), kind._replace(dtype=bool_))
    if not kind.shape:
        integers.record(result, name, a, b)
    return result


def where(condition: Operand, x: Operand, y: Operand) -> Tile:
    """`x` where the condition holds, and `y` elsewhere."""
    kind = promote(kind_of(x), kind_of(y))
    shape = broadcast_shapes(kind.shape, kind_of(condition).shape)
    if shape and kind.weak:
        kind = Kind(shape, {"float": float32, "int": int32}.get(kind.dtype.kind, bool_))
        kind = kind._replace(dtype=int64) if would_wrap(kind, x, y) else kind
    kind = kind._replace(shape=shape)
    chooser = converted(condition, Kind(shape, bool_))
    operands = ", ".join(tile.name for tile in (chooser, converted(x, kind), converted(y, kind)))
    types = kind.ir if chooser.size == 1 else f"{chooser.kind.ir}, {kind.ir}"
    return Tile(emit(f"arith.select {operands} : {types}"), kind)


def negative(x: Tile) -> Tile:
    return make(f"arith.negf {x.name}", x.kind) if x.dtype.is_floating_point else 0 - x


def absolute(x: Tile) -> Tile:
    if x.dtype.is_floating_point:
        return make(f"math.absf {x.name}", x.kind)
    return binary("maximum", x, -x) if x.dtype.kind == "int" else x


def unary(name: str, x: Operand) -> Tile:
    """An op of the math dialect. Integers become floats first."""
    kind = floating(kind_of(x))
    return make(f"math.{name} {converted(x, kind).name}{fast_math_flags()}", kind)


def fma(x: Operand, y: Operand, z: Operand) -> Tile:
    """`x * y + z`, rounded once."""
    kind = floating(promote(kind_of(x), kind_of(y), kind_of(z)))
    return make(f"math.fma {', '.join(converted(v, kind).name for v in (x, y, z))}{fast_math_flags()}", kind)


def mulhi(x: Operand, y: Operand) -> Tile:
    """The upper half of the full product of two integers."""
    kind = promote(kind_of(x), kind_of(y))._replace(weak=False)
    op = "mului_extended" if kind.dtype.kind == "uint" else "mulsi_extended"
    text = f"arith.{op} {converted(x, kind).name}, {converted(y, kind).name} : {kind.ir}"
    return Tile(current().emit(text, 2)[1], kind)
