"""The rest of the functions that kernels call, under NumPy's names."""

from collections.abc import Callable
from typing import Any

from tile_opt._dtypes import float32, int8, int32, int64
from tile_opt._language import integers
from tile_opt._language.arithmetic import binary, unary
from tile_opt._language.builder import current, emit, emit_effect, error, is_building, quoted
from tile_opt._language.conversions import as_tile, converted, from_full_rank, full_rank
from tile_opt._language.promotion import Kind, as_dtype, broadcast_shapes, floating, ir_type
from tile_opt._language.shapes import full
from tile_opt._language.tile import Operand, Tile, kind_of, make, require_tile


def _math(name: str) -> Callable[[Operand], Tile]:
    return lambda x: unary(name, x)


def _rounding(name: str) -> Callable[[Operand], Tile]:
    return lambda x: unary(name, x) if kind_of(x).dtype.is_floating_point else as_tile(x)


def _of_two(name: str) -> Callable[[Operand, Operand], Tile]:
    return lambda x, y: binary(name, x, y)


def _method(name: str) -> Callable[..., Tile]:
    return lambda x, *args, **keywords: getattr(as_tile(x), name)(*args, **keywords)


exp, exp2, expm1 = map(_math, ("exp", "exp2", "expm1"))
log, log2, log10, log1p = map(_math, ("log", "log2", "log10", "log1p"))
sqrt, rsqrt, cbrt, erf, erfc = map(_math, ("sqrt", "rsqrt", "cbrt", "erf", "erfc"))
sin, cos, tan, asin, acos, atan = map(_math, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(_math, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
floor, ceil, trunc, round = map(_rounding, ("floor", "ceil", "trunc", "roundeven"))
maximum, minimum, pow, atan2, copysign = map(_of_two, ("maximum", "minimum", "pow", "atan2", "copysign"))
sum, prod, mean, max, min = map(_method, ("sum", "prod", "mean", "max", "min"))
argmax, argmin, any, all = map(_method, ("argmax", "argmin", "any", "all"))
abs, clip, reshape, transpose = map(_method, ("__abs__", "clip", "reshape", "transpose"))


def sigmoid(x: Operand) -> Tile:
    kind = floating(kind_of(x))
    wide = converted(x, kind if kind.dtype.bits >= 32 else kind._replace(dtype=float32))
    return converted(1 / (1 + exp(-wide)), kind)


def isnan(x: Operand) -> Tile:
    differs: Tile = as_tile(x) != x
    return differs


def isinf(x: Operand) -> Tile:
    equals: Tile = abs(x) == float("inf")
    return equals


def isfinite(x: Operand) -> Tile:
    return ~(isnan(x) | isinf(x))


def zeros(shape: object, dtype: object = float32) -> Tile:
    return full(shape, 0, dtype)


def ones(shape: object, dtype: object = float32) -> Tile:
    return full(shape, 1, dtype)


def full_like(x: Tile, value: Operand, dtype: object = None) -> Tile:
    if not hasattr(x, "shape"):
        require_tile(x)
    return full(x.shape, value, dtype or x.dtype)


def zeros_like(x: Tile, dtype: object = None) -> Tile:
    return full_like(x, 0, dtype)


def ones_like(x: Tile, dtype: object = None) -> Tile:
    return full_like(x, 1, dtype)


def cdiv(a: Any, b: Any) -> Any:
    """The quotient, rounded up. It works outside kernels too."""
    # Negation wraps in an unsigned type, and at the least value of a signed one.
    if [x for x in (a, b) if isinstance(x, Tile) and not x.kind.weak]:
        return a // b + (a % b != 0)
    return -(-a // b)


def next_power_of_2(n: Any) -> int:
    """It works outside kernels too."""
    whole: int = integers.constant(n, "this number") if is_building() else n
    return 1 << (whole - 1).bit_length() if whole > 1 else 1


def _random(seed: Operand, offsets: Operand, kind: Kind) -> Tile:
    key = converted(integers.require_integer(seed, "the seed"), Kind((), int64))
    counters = as_tile(offsets)
    if counters.dtype.is_floating_point:
        raise error(f"the offsets must be integers, but are {counters.kind}")
    counters = counters if counters.dtype.bits >= 32 else counters.to(int32)
    return make(f"tile.random {key.name}, {counters.name}", kind)


def rand(seed: Operand, offsets: Operand) -> Tile:
    """One float32 in [0, 1) for each offset, which depends on nothing but that and the seed."""
    return _random(seed, offsets, Kind(kind_of(offsets).shape, float32))


def randint(seed: Operand, offsets: Operand) -> Tile:
    """As `rand`, but 32 random bits, as int32."""
    return _random(seed, offsets, Kind(kind_of(offsets).shape, int32))


def stochastic_round(x: Tile, bits: Tile, dtype: object) -> Tile:
    """Rounds to a narrow float without bias, by the bits of `randint`."""
    require_tile(x)
    noise = converted(bits, Kind(x.shape, int32))
    return make(f"tile.stochastic_round {x.to(float32).name}, {noise.name}", Kind(x.shape, as_dtype(dtype)))


def unpack_int4(x: Tile) -> Tile:
    """Two int8 from each byte along the last axis, low half first; from 0 to 15 if the bytes are uint8."""
    require_tile(x)
    if x.dtype.bits != 8 or x.dtype.is_floating_point or not x.shape:
        raise error(f"expected a tile of int8 or uint8, but got {x.kind}")
    kind = Kind((*x.shape[:-1], 2 * x.shape[-1]), int8)
    sign = "unsigned" if x.dtype.kind == "uint" else "signed"
    return from_full_rank(emit(f"tile.unpack {sign} {full_rank(x)} : {ir_type(kind.shape, 'i8')}"), kind)


def num_sms() -> Tile:
    """The device's number of SMs, for sizing a grid."""
    builder = current()
    with builder.inside(builder.entry):
        count = make("tile.multiprocessors", Kind((), int64, weak=True))
    count.is_positive = True
    return count


def print(*values: object) -> None:
    """Prints from the running kernel. Constants make the label."""
    label = " ".join(str(value) for value in values if not isinstance(value, Tile))
    emit_effect(", ".join([f"tile.print {quoted(label)}", *(v.name for v in values if isinstance(v, Tile))]))


def inline_ptx(text: str, *inputs: Operand, dtype: object, pack: int = 1) -> Any:
    """Runs PTX on each element. `$0` and up are the results, and then come the inputs.

    A tuple of types gives a tuple of results. With `pack`, each register holds that many elements.
    """
    tiles = [as_tile(value) for value in inputs]
    shape = broadcast_shapes(*(tile.shape for tile in tiles))
    operands = ", ".join(converted(tile, Kind(shape, tile.dtype)).name for tile in tiles)
    kinds = [Kind(shape, as_dtype(each)) for each in (dtype if isinstance(dtype, tuple) else [dtype])]
    types = ", ".join(kind.ir for kind in kinds)
    names = current().emit(
        f"tile.inline_ptx {quoted(text)}({operands}) pack({int(pack)}) : {types}", len(kinds)
    )
    results = tuple(Tile(name, kind) for name, kind in zip(names, kinds, strict=True))
    return results if isinstance(dtype, tuple) else results[0]


def grid_sync() -> None:
    """Waits for all the CTAs of the grid, which must all fit on the device at once."""
    emit_effect("tile.grid_sync")
