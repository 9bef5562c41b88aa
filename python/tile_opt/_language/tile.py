"""A run-time value: a tile in registers, or a scalar."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tile_opt._dtypes import DType
from tile_opt._language.builder import current, emit, error
from tile_opt._language.promotion import Kind, Number, Shape, as_dtype, as_number, kind_of_number

Axis = int | tuple[int, ...] | None


def _binary(name: str, reflected: bool = False) -> Callable[[Tile, Operand], Tile]:
    return lambda a, b: arithmetic.binary(name, b, a) if reflected else arithmetic.binary(name, a, b)


def _comparison(name: str) -> Callable[[Tile, Any], Any]:
    return lambda a, b: arithmetic.compare(name, a, b)


class Tile:
    """Immutable. It has NumPy's operators, broadcasting and methods, and PyTorch's type promotion."""

    # NumPy's scalars then leave their operators to ours.
    __array_ufunc__ = None

    def __init__(self, name: str, kind: Kind) -> None:
        self._name = name
        self._block = current().block
        self.kind = kind
        # It comes straight from `@`, so what is added to it may join the MMA's own sum.
        self.is_mma = False
        # As the step of a range, it needs no code for counting down.
        self.is_positive = False
        # Of an integer scalar: itself as a polynomial of others, by which a slice's length is found.
        self.form: integers.Form | None = None
        # Of a scalar that follows from tensors' extents alone: specialises the kernel on those, and gives it.
        self.specialize: Callable[[], Number] | None = None

    @property
    def name(self) -> str:
        if not current().sees(self._block):
            raise error("this value was computed in a branch, loop or grid that has ended")
        return self._name

    @property
    def shape(self) -> Shape:
        return self.kind.shape

    @property
    def dtype(self) -> DType:
        return self.kind.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Tile:
        return shapes.permute(self, range(self.ndim)[::-1])

    def __repr__(self) -> str:
        return f"<{self.kind}>"

    def __index__(self) -> int:
        return integers.constant(self, "this")

    def _refuse_constant(self) -> NoReturn:
        raise error(f"Python needs a constant here, but this is {self.kind}, known only at run time")

    def __bool__(self) -> bool:
        return bool(self.specialize()) if self.specialize else self._refuse_constant()

    def __float__(self) -> float:
        return float(self.specialize()) if self.specialize else self._refuse_constant()

    def __len__(self) -> int:
        if not self.shape:
            raise error("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tile]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: object) -> Tile:
        return shapes.subscript(self, key)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise error("a tile cannot be changed; make a new one with t.where, or use t.shared")

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", True)
    __truediv__, __rtruediv__ = _binary("truediv"), _binary("truediv", True)
    __floordiv__, __rfloordiv__ = _binary("floordiv"), _binary("floordiv", True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", True)
    __and__, __rand__ = _binary("and_"), _binary("and_", True)
    __or__, __ror__ = _binary("or_"), _binary("or_", True)
    __xor__, __rxor__ = _binary("xor"), _binary("xor", True)
    __lshift__, __rlshift__ = _binary("lshift"), _binary("lshift", True)
    __rshift__, __rrshift__ = _binary("rshift"), _binary("rshift", True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "le", "gt", "ge"))

    def __eq__(self, other: Any) -> Any:
        return arithmetic.compare("eq", self, other)

    def __ne__(self, other: Any) -> Any:
        return arithmetic.compare("ne", self, other)

    def __hash__(self) -> NoReturn:
        self._refuse_constant()

    def __matmul__(self, other: Tile) -> Tile:
        return mmas.dot(self, other)

    def __neg__(self) -> Tile:
        return arithmetic.negative(self)

    def __pos__(self) -> Tile:
        return self

    def __invert__(self) -> Tile:
        return self ^ (True if self.dtype.kind == "bool" else -1)

    def __abs__(self) -> Tile:
        return arithmetic.absolute(self)

    def to(self, dtype: object) -> Tile:
        return conversions.converted(self, Kind(self.shape, as_dtype(dtype)))

    astype = to

    def view(self, dtype: object) -> Tile:
        """The same bits as another type. The last extent scales with the widths."""
        return conversions.bitcast(self, as_dtype(dtype))

    def reshape(self, *shape: Any) -> Tile:
        return shapes.reshape(self, shapes.unpacked(shape))

    def flatten(self) -> Tile:
        return self.reshape(-1)

    def permute(self, *axes: Any) -> Tile:
        return shapes.permute(self, shapes.unpacked(axes))

    def transpose(self, *axes: Any) -> Tile:
        return self.permute(*axes) if axes else self.T

    def sum(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return lines.reduce_by("add", self, axis, keepdims)

    def prod(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return lines.product(self, axis, keepdims)

    def max(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return lines.reduce_by("max", self, axis, keepdims)

    def min(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return lines.reduce_by("min", self, axis, keepdims)

    def argmax(self, axis: int | None = None, keepdims: bool = False) -> Tile:
        return lines.reduce_by("argmax", self, axis, keepdims)

    def argmin(self, axis: int | None = None, keepdims: bool = False) -> Tile:
        return lines.reduce_by("argmin", self, axis, keepdims)

    def any(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return self.to(bool).max(axis, keepdims)

    def all(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return self.to(bool).min(axis, keepdims)

    def mean(self, axis: Axis = None, keepdims: bool = False) -> Tile:
        return lines.mean(self, axis, keepdims)

    def cumsum(self, axis: int | None = None, reverse: bool = False) -> Tile:
        return lines.cumsum(self, axis, reverse)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tile:
        raised = self if min is None else arithmetic.binary("maximum", self, min)
        return raised if max is None else arithmetic.binary("minimum", raised, max)


Operand = Tile | Number


def make(text: str, kind: Kind) -> Tile:
    """The result of an op that is written up to its type."""
    return Tile(emit(f"{text} : {kind.ir}"), kind)


def kind_of(operand: object) -> Kind:
    if isinstance(operand, Tile):
        return operand.kind
    number = as_number(operand)
    if number is None:
        raise error(f"expected a tile or a number, but got {describe(operand)}{_loading_advice(operand)}")
    return kind_of_number(number)


def require_tile(value: object) -> None:
    if not isinstance(value, Tile):
        raise error(f"expected a tile, but got {describe(value)}{_loading_advice(value)}")


def _loading_advice(value: object) -> str:
    return "; load a tile from it, as in X[i : i + 128]" if hasattr(value, "at") else ""


def describe(value: object) -> str:
    return str(value.kind) if isinstance(value, Tile) else f"a {type(value).__name__}"


from tile_opt._language import arithmetic, conversions, integers, lines, mmas, shapes  # noqa: E402
