"""NumPy's broadcasting and PyTorch's type promotion."""

import functools
import numbers
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tile_opt._dtypes import DType, bool_, dtype_named, find_dtype, float32, float64, int64
from tile_opt._language.builder import error

Shape = tuple[int, ...]
Number = bool | int | float


class Kind(NamedTuple):
    """The type of a value."""

    shape: Shape
    dtype: DType
    # A Python number, known or not, takes the type of whatever it meets.
    weak: bool = False

    @property
    def element(self) -> str:
        # The compiler proves ranges and alignments of `index` values.
        return "index" if self.weak and self.dtype is int64 else self.dtype.ir

    @property
    def ir(self) -> str:
        """Axes of extent 1 are left out, so a tile of one element is a scalar."""
        return ir_type(long_extents(self.shape), self.element)

    def __str__(self) -> str:
        article = "an" if str(self.dtype).startswith("int") else "a"
        return (
            f"{article} {self.dtype} tile of shape {self.shape}"
            if self.shape
            else f"a scalar of {self.dtype}"
        )


def long_extents(shape: Iterable[int]) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def ir_type(shape: Shape, element: str) -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>" if shape else element


def as_number(value: object) -> Number | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return None


def kind_of_number(number: Number) -> Kind:
    return Kind(
        (), bool_ if isinstance(number, bool) else int64 if isinstance(number, int) else float64, True
    )


def as_dtype(given: object) -> DType:
    builtins: dict[object, DType] = {bool: bool_, int: int64, float: float32}
    dtype = find_dtype(given) or (builtins.get(given) if isinstance(given, type) else None)
    if not dtype:
        raise error(f"{given!r} is not an element type that kernels have")
    return dtype


def broadcast_shapes(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise error(f"the shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def category(dtype: DType) -> int:
    return {"bool": 0, "uint": 1, "int": 1, "float": 2}[dtype.kind]


def promote_types(a: DType, b: DType) -> DType:
    if category(a) != category(b):
        return max(a, b, key=category)
    if a is b or (a.kind == b.kind and a.bits != b.bits):
        return a if a.bits > b.bits else b
    if a.is_floating_point:
        return float32
    signed, unsigned = (a, b) if a.kind == "int" else (b, a)
    return dtype_named(f"int{max(signed.bits, 2 * unsigned.bits)}") or int64


def promote(*kinds: Kind) -> Kind:
    """Tiles decide over scalars, and those over Python's numbers, within a category."""
    shape = broadcast_shapes(*(kind.shape for kind in kinds))
    result: DType | None = None
    for rank in (2, 1, 0):
        dtypes = [kind.dtype for kind in kinds if (2 if kind.shape else int(not kind.weak)) == rank]
        if not dtypes:
            continue
        dtype = functools.reduce(promote_types, dtypes)
        if result is None:
            result = dtype
        elif category(dtype) > category(result):
            result = float32 if rank == 0 and dtype.is_floating_point else dtype
    assert result
    return Kind(shape, result, all(kind.weak for kind in kinds))


def floating(kind: Kind) -> Kind:
    return kind if kind.dtype.is_floating_point else kind._replace(dtype=float64 if kind.weak else float32)
