"""The meaning of kernels/cost/formula.ts."""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def _overlap(a: float, b: float, share: float) -> float:
    larger, smaller = max(a, b), min(a, b)
    return larger + share * smaller * smaller / (larger + 1)


# `sum` would round otherwise than the other launchers.
_OPERATIONS: dict[str, Callable[[list[float]], float]] = {
    "add": functools.partial(functools.reduce, operator.add),
    "mul": functools.partial(functools.reduce, operator.mul),
    "div": lambda x: x[0] / x[1],
    "max": max,
    "min": min,
    "floor": lambda x: float(math.trunc(x[0])),
    "atMost": lambda x: x[2] if x[0] <= x[1] else x[3],
    "overlap": lambda x: _overlap(*x),
}


class Formulas:
    """Call it on the variables for the value of each. Their many common parts are worked out once."""

    def __init__(self, formulas: Sequence[Any]) -> None:
        # Each number, name, or operation with the positions of its operands.
        self._positions: dict[Any, int] = {}
        self._results = [self._position(formula) for formula in formulas]

    def _position(self, formula: Any) -> int:
        part = (formula[0], tuple(map(self._position, formula[1:]))) if isinstance(formula, list) else formula
        return self._positions.setdefault(part, len(self._positions))

    def __call__(self, variables: Mapping[str, float]) -> list[float]:
        values: list[float] = []
        for part in self._positions:
            if isinstance(part, tuple):
                values.append(_OPERATIONS[part[0]]([values[at] for at in part[1]]))
            else:
                values.append(float(variables[part] if isinstance(part, str) else part))
        return [values[at] for at in self._results]
