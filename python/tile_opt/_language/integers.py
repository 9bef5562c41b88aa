"""What is known of integer scalars while a kernel is traced."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from tile_opt._language.builder import current, error
from tile_opt._language.promotion import Number, as_number
from tile_opt._language.tile import Operand, Tile, describe

# Beyond this, a product is not multiplied out.
_MOST_FACTORS = 16
# The run-time scalars of a product, each under a name that equal computations share.
Factors = tuple[str, ...]


class Form(NamedTuple):
    """A polynomial, by which a slice's start cancels from its end."""

    coefficients: dict[Factors, int]
    scalars: dict[str, Tile]

    def plus(self, other: "Form", times: int) -> "Form":
        sums = dict(self.coefficients)
        for factors, coefficient in other.coefficients.items():
            sums[factors] = sums.get(factors, 0) + times * coefficient
        return Form({factors: n for factors, n in sums.items() if n}, self.scalars | other.scalars)

    def times(self, other: "Form") -> "Form":
        product = Form({}, self.scalars)
        for left, coefficient in self.coefficients.items():
            row = {tuple(sorted(left + right)): n for right, n in other.coefficients.items()}
            product = product.plus(Form(row, other.scalars), coefficient)
        return product


def _opaque(name: str, scalar: Tile) -> Form:
    return Form({(name,): 1}, {name: scalar})


def form_of(value: Operand) -> Form:
    if isinstance(value, Tile):
        return value.form or _opaque(value.name, value)
    return Form({(): int(value)}, {})


def _power(base: Number, exponent: Number) -> Number:
    """Python would work at a huge integer without end."""
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent >= 64:
        raise error(f"{base} ** {exponent} does not fit in 64 bits")
    result: Number = base**exponent
    return result


def record(result: Tile, name: str, a: Operand, b: Operand) -> None:
    """Notes what follows about the scalar that an operator gave."""
    specializers = [x.specialize if isinstance(x, Tile) else lambda x=x: x for x in (a, b)]
    left, right = specializers
    if left and right:
        spelled: dict[str, Callable[..., Number]] = {"maximum": max, "minimum": min, "pow": _power}
        compute = spelled.get(name) or getattr(operator, name)
        result.specialize = lambda: compute(left(), right())
    if result.dtype.kind not in ("int", "uint"):
        return
    if name in ("add", "sub"):
        result.form = form_of(a).plus(form_of(b), 1 if name == "add" else -1)
    elif name == "mul" and math.prod(sum(map(len, form_of(x).coefficients)) for x in (a, b)) <= _MOST_FACTORS:
        result.form = form_of(a).times(form_of(b))
    else:
        operands = tuple(sorted(form_of(x).coefficients.items()) for x in (a, b))
        names = current().computations
        result.form = _opaque(names.setdefault(repr((name, result.dtype, operands)), result.name), result)


def _evaluate(form: Form, what: str) -> int:
    def value(name: str) -> int:
        specialize = form.scalars[name].specialize
        if not specialize:
            raise error(
                f"{what} must be a constant, but depends on a run-time value; "
                "a parameter is a constant if it is keyword-only"
            )
        return int(specialize())

    return sum(n * math.prod(map(value, factors)) for factors, n in form.coefficients.items())


def require_integer(value: object, what: str) -> Operand:
    if isinstance(value, Tile) and not value.shape and value.dtype.kind in ("int", "uint"):
        return value
    number = as_number(value)
    if not isinstance(number, int):
        raise error(f"{what} must be an integer, but is {describe(value)}")
    return int(number)


def constant(value: object, what: str) -> int:
    """A scalar that follows from tensors' extents counts: the kernel is then specialised on those."""
    known = _evaluate(form_of(require_integer(value, what)), what)
    if abs(known) >= 2**53:
        raise error(f"{what} is too large: {known}")
    return known


def distance(start: Operand, stop: Operand) -> int:
    return _evaluate(form_of(stop).plus(form_of(start), -1), "a slice's length")
