"""From a Python function and the arguments of a call to a function in IR."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tile_opt._dtypes import DType
from tile_opt._language.buffers import Buffer, EmptySlice
from tile_opt._language.builder import Builder, building, error, quoted
from tile_opt._language.promotion import kind_of_number
from tile_opt._language.tile import Tile
from tile_opt._runtime.arguments import Argument, TensorView, has_large_integers, row_major_strides
from tile_opt._runtime.guards import Guards
from tile_opt._tracer.control import INDEX
from tile_opt._tracer.expressions import Helper
from tile_opt._tracer.frame import Trace
from tile_opt._tracer.interpreter import Interpreter
from tile_opt._tracer.source import only_read_parameters


class TensorClass(NamedTuple):
    """What every call specialises on."""

    dtype: DType
    rank: int
    # For each axis whether its stride is 1; None if the tensor is row-major.
    unit_strides: tuple[bool, ...] | None
    alignment: int

    @staticmethod
    def of(view: TensorView) -> "TensorClass":
        dense = row_major_strides(view.shape)
        axes = list(zip(view.shape, view.strides, dense, strict=True))
        if 0 in view.shape or all(extent == 1 or stride == wanted for extent, stride, wanted in axes):
            return TensorClass(view.dtype, len(axes), None, view.alignment(dense))
        # A launcher takes the stride of an axis with one element for zero.
        strides = [0 if extent == 1 else stride for extent, stride, _ in axes]
        return TensorClass(
            view.dtype, len(axes), tuple(stride == 1 for stride in strides), view.alignment(strides)
        )


@dataclass(frozen=True)
class Traced:
    # None if there is nothing to do.
    text: str | None
    # The positions of the call's arguments that the function takes, and of those that it writes.
    passed: tuple[int, ...]
    written: tuple[int, ...]
    # The extents that it is specialised on, by argument and axis.
    extents: Mapping[tuple[int, int], int]
    guards: Guards

    def suits(self, arguments: Sequence[Argument | None]) -> bool:
        shapes = [argument.shape if isinstance(argument, TensorView) else () for argument in arguments]
        return (
            all(shapes[at][axis] == extent for (at, axis), extent in self.extents.items())
            and self.guards.hold()
        )


def first_equals(arguments: Sequence[Argument | None]) -> tuple[int, ...]:
    """For each argument, the first that is the same view. They become one, for work in place."""
    return tuple(
        arguments.index(view) if isinstance(view, TensorView) and view.span_bytes else at
        for at, view in enumerate(arguments)
    )


def _tensor(
    builder: Builder, name: str, at: int, view: TensorView, extents: dict[tuple[int, int], int]
) -> Buffer:
    unit_strides = TensorClass.of(view).unit_strides

    def ir() -> str:
        shape = "".join(f"{extents.get((at, axis), '?')}x" for axis in range(len(view.shape)))
        layout = unit_strides and f", strided<[{', '.join('1' if unit else '?' for unit in unit_strides)}]>"
        return f"memref<{shape}{view.dtype.ir_in_memory}{layout or ''}>"

    def extent(axis: int, value: str) -> Tile:
        tile = Tile(value, INDEX)
        tile.specialize = lambda: extents.setdefault((at, axis), view.shape[axis])
        return tile

    values = builder.emit(f"tile.shape {name}", len(view.shape)) if view.shape else []
    return Buffer(name, view.dtype, [extent(*pair) for pair in enumerate(values)], ir)


def _declaration(value: Buffer | Tile, argument: Argument | None) -> str:
    if isinstance(value, Tile):
        return f"{value.name}: {value.kind.ir}"
    assert isinstance(argument, TensorView)
    return f"{value.name}: {value.ir()} {{tile.align = {TensorClass.of(argument).alignment}}}"


def trace(
    kernel: Helper,
    names: Sequence[str],
    arguments: Sequence[Argument | None],
    constants: Mapping[str, object],
    plugins: tuple[str, ...],
) -> Traced:
    source, function = kernel.source, kernel.function
    builder, state = Builder(source.place_of(source.tree), kernel.fast_math, plugins), Trace()
    builder.has_large_integers = has_large_integers(arguments)
    extents: dict[tuple[int, int], int] = {}
    values: list[object] = []
    parameters: dict[int, Buffer | Tile] = {}
    with building(builder):
        for at, (argument, first) in enumerate(zip(arguments, first_equals(arguments), strict=True)):
            name = f"%{names[at]}" if re.fullmatch(r"[A-Za-z_]\w*", names[at], re.ASCII) else f"%arg.{at}"
            if isinstance(argument, TensorView) and first == at:
                parameters[at] = _tensor(builder, name, at, argument, extents)
            elif argument is not None and not isinstance(argument, TensorView):
                parameters[at] = Tile(name, kind_of_number(argument))
            values.append(parameters.get(first))
        bound = inspect.signature(function).bind(*values, **constants)
        bound.apply_defaults()
        try:
            result = Interpreter(state, source, function, dict(bound.arguments)).run()
        except EmptySlice:
            views = {at: view for at, view in enumerate(arguments) if isinstance(view, TensorView)}
            only_read = only_read_parameters(source.tree)
            if any(view.span_bytes for at, view in views.items() if names[at] not in only_read):
                raise error("a ':' here takes an axis of extent 0, but a tile cannot be empty") from None
            # All that the kernel could write is empty too.
            shapes = {(at, axis): n for at, view in views.items() for axis, n in enumerate(view.shape)}
            return Traced(None, (), (), shapes, state.guards)
        if result is not None:
            raise error("a kernel that is called from the host returns nothing; write its result to a tensor")
        if not any("tile.grid" in line for line in builder.entry.lines):
            raise error(f"'{function.__name__}' launches no grid, so only another kernel can call it")
        declared = [_declaration(value, arguments[at]) for at, value in parameters.items()]
        builder.emit("return", 0)
        head = f"func.func @{quoted(function.__name__)}({', '.join(declared)})"
        text = f"{head} {builder.entry} {builder.location}\n"
    written = tuple(at for at, value in parameters.items() if isinstance(value, Buffer) and value.is_written)
    return Traced(text, tuple(parameters), written, extents, state.guards)
