"""What is known of integer scalars while a kernel is traced."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from tile_opt._language.builder import error
from tile_opt._language.promotion import Number, as_number
from tile_opt._language.tile import Operand, Tile, describe


class Form(NamedTuple):
    offset: int
    # Each scalar and its coefficient, by its name.
    terms: dict[str, tuple[Tile, int]]

    def plus(self, other: "Form", times: int) -> "Form":
        terms = dict(self.terms)
        for name, (tile, coefficient) in other.terms.items():
            terms[name] = (tile, terms.get(name, (tile, 0))[1] + times * coefficient)
        return Form(self.offset + times * other.offset, {k: term for k, term in terms.items() if term[1]})


def form_of(value: Operand) -> Form:
    if isinstance(value, Tile):
        return value.form or Form(0, {value.name: (value, 1)})
    return Form(int(value), {})


def record(result: Tile, name: str, a: Operand, b: Operand) -> None:
    """Notes what follows about the scalar that an operator gave."""
    specializers = [x.specialize if isinstance(x, Tile) else lambda x=x: x for x in (a, b)]
    left, right = specializers
    if left and right:
        extremes: dict[str, Callable[..., Number]] = {"maximum": max, "minimum": min}
        compute = extremes.get(name) or getattr(operator, name)
        result.specialize = lambda: compute(left(), right())
    if result.dtype.kind not in ("int", "uint"):
        return
    if name in ("add", "sub"):
        result.form = form_of(a).plus(form_of(b), 1 if name == "add" else -1)
    elif name == "mul":
        for factor, other in ((a, b), (b, a)):
            if not isinstance(factor, Tile):
                result.form = Form(0, {}).plus(form_of(other), int(factor))


def _evaluate(form: Form, what: str) -> int:
    total = form.offset
    for tile, coefficient in form.terms.values():
        if not tile.specialize:
            raise error(
                f"{what} must be a constant, but depends on a run-time value; "
                "a parameter is a constant if it is keyword-only"
            )
        total += coefficient * int(tile.specialize())
    return total


def require_integer(value: object, what: str) -> Operand:
    if isinstance(value, Tile) and not value.shape and value.dtype.kind in ("int", "uint"):
        return value
    number = as_number(value)
    if not isinstance(number, int):
        raise error(f"{what} must be an integer, but is {describe(value)}")
    return int(number)


def constant(value: object, what: str) -> int:
    """A scalar that follows from tensors' extents counts: the kernel is then specialised on those."""
    return _evaluate(form_of(require_integer(value, what)), what)


def distance(start: Operand, stop: Operand) -> int:
    return _evaluate(form_of(stop).plus(form_of(start), -1), "a slice's length")
