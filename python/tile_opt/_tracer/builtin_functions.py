"""Python's own functions, where an argument is a run-time value."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tile_opt._dtypes import float64
from tile_opt._language import functions
from tile_opt._language.arithmetic import binary
from tile_opt._language.buffers import Buffer
from tile_opt._language.builder import error
from tile_opt._language.conversions import converted
from tile_opt._language.promotion import Kind
from tile_opt._language.regions import Range, loop_range
from tile_opt._language.tile import Tile
from tile_opt._tracer.control import INDEX, truth


def _scalar(x: Tile, kind: Kind) -> Tile:
    if x.size != 1:
        raise error(f"expected a scalar, but got {x.kind}; convert a tile with .to(dtype)")
    result = converted(x.reshape(()) if x.shape else x, kind)
    if specialize := x.specialize:
        result.specialize = lambda: int(specialize()) if kind is INDEX else float(specialize())
    return result


def _extreme(name: str) -> Callable[..., Any]:
    def extreme(*values: Any) -> Any:
        return functools.reduce(lambda a, b: binary(name, a, b), values[0] if len(values) == 1 else values)

    return extreme


def _rounded(rounding: Callable[[Tile], Tile]) -> Callable[[Tile], Tile]:
    return lambda x: _scalar(rounding(x), INDEX)


def _is_instance(value: object, classes: Any) -> bool:
    if isinstance(value, Tile) and value.kind.weak:
        return isinstance({"bool": False, "int": 0, "float": 0.0}[value.dtype.kind], classes) or isinstance(
            value, classes
        )
    return isinstance(value, classes)


def _reversed(items: Any) -> object:
    if not isinstance(items, Range):
        return items[::-1] if isinstance(items, range) else reversed(items)
    last = items.start + (functions.cdiv(items.stop - items.start, items.step) - 1) * items.step
    return Range(last, items.start - items.step, -items.step, items.stages)


_REPLACEMENTS: dict[object, Callable[..., Any]] = {
    range: loop_range,
    len: lambda x: x.shape[0] if isinstance(x, Buffer) else len(x),
    int: lambda x: _scalar(x, INDEX),
    float: lambda x: _scalar(x, Kind((), float64, weak=True)),
    bool: truth,
    isinstance: _is_instance,
    max: _extreme("maximum"),
    min: _extreme("minimum"),
    divmod: lambda a, b: (a // b, a % b),
    round: _rounded(functions.round),
    **{
        getattr(math, name): getattr(functions, name)
        for name in vars(math)
        if name in vars(functions) and name[0] != "_"
    },
    **{getattr(math, name): _rounded(getattr(functions, name)) for name in ("floor", "ceil", "trunc")},
    math.prod: math.prod,
}


def _is_run_time(value: object) -> bool:
    return (
        any(map(_is_run_time, value)) if isinstance(value, tuple | list) else isinstance(value, Tile | Buffer)
    )


def replacement_for(function: Any, arguments: list[Any]) -> Any:
    if function is print:
        return functions.print
    if function is reversed:
        return _reversed
    if isinstance(function, np.ufunc) and _is_run_time(arguments):
        name = function.__name__
        own = f"t.{name}" if name in vars(functions) else "tile_opt's functions and operators"
        raise error(f"NumPy's '{name}' cannot take a run-time value; use {own}")
    is_builtin = isinstance(function, type | type(len))
    return _REPLACEMENTS.get(function, function) if is_builtin and _is_run_time(arguments) else function
