"""Branches and loops on run-time values."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from tile_opt._dtypes import bool_, int64
from tile_opt._language.buffers import Buffer
from tile_opt._language.builder import Block, current, emit_effect, error
from tile_opt._language.conversions import converted
from tile_opt._language.promotion import Kind
from tile_opt._language.regions import Range, attribute_text
from tile_opt._language.shapes import reshape
from tile_opt._language.tile import Tile
from tile_opt._tracer.frame import SKIP, Frame
from tile_opt._tracer.merging import (
    UNUSED,
    Unbound,
    filled,
    fresh_arguments,
    join,
    loosened,
    operands_for,
    same,
    types_of,
)

INDEX = Kind((), int64, weak=True)
Step = Callable[[], object]


def truth(value: object) -> bool | Tile:
    if isinstance(value, Buffer):
        raise error("a tensor is no condition; load an element, as in X[0], or test 'X is not None'")
    if not isinstance(value, Tile):
        return bool(value)
    if value.size != 1:
        raise error(f"a condition must be a scalar, but is {value.kind}; use .any(), .all() or t.where")
    return converted(reshape(value, ()) if value.shape else value, Kind((), bool_, weak=True))


def _yield(op: str, patterns: list[object], values: list[object]) -> None:
    operands = operands_for(patterns, values)
    emit_effect(f"{op} {', '.join(operands)} : {', '.join(types_of(patterns))}" if operands else op)


def branch(frame: Frame, condition: object, if_true: Step, if_false: Step) -> Any:
    """Runs one of two steps, and gives its result."""
    chooser = truth(condition)
    if not isinstance(chooser, Tile):
        return if_true() if chooser else if_false()
    builder, before = current(), frame.variables
    sides: list[tuple[Block, dict[str, Any]]] = []
    for step in (if_true, if_false):
        frame.variables = dict(before)
        with builder.inside() as block:
            result = step()
        sides.append((block, frame.variables | {"$value": result}))
    names = list(sides[0][1] | sides[1][1])
    unset = Unbound("is assigned on only one side of a run-time branch; give it a value before")
    values = [
        [side.get(name, UNUSED if side[SKIP] is True else unset) for name in names] for _, side in sides
    ]
    patterns = list(map(join, *values))
    for (block, _), own in zip(sides, values, strict=True):
        with builder.inside(block):
            _yield("scf.yield", patterns, own)
    types = types_of(patterns)
    header = f"scf.if {chooser.name}" + (f" -> ({', '.join(types)})" if types else "")
    results = iter(builder.emit(f"{header} {sides[0][0]} else {sides[1][0]}", len(types)))
    frame.variables = {
        name: _refilled(frame, pattern, results, before.get(name))
        for name, pattern in zip(names, patterns, strict=True)
    }
    result = frame.variables.pop("$value")
    if isinstance(result, Unbound):
        raise error(f"this {result.reason}")
    return result


def _refilled(frame: Frame, pattern: object, names: Any, before: object) -> object:
    if pattern is before or not types_of([pattern]):
        return pattern
    value = filled(pattern, names)
    return frame.made(value) if isinstance(value, list) else value


class Carried:
    """The variables that a loop assigns. Their types are widened until the body gives what it takes."""

    def __init__(self, frame: Frame, names: Iterable[str], first_set_inside: Collection[str] = ()) -> None:
        """`first_set_inside` may be read after the loop, which is then known to run."""
        self._frame, self._before = frame, frame.variables
        self._names = [name for name in names if name in self._before or name in first_set_inside]
        self._initial = [self._before.get(name, UNUSED) for name in self._names]
        self._initial = [
            UNUSED if isinstance(value, Unbound) and name in first_set_inside else value
            for name, value in zip(self._names, self._initial, strict=True)
        ]
        self._patterns = [loosened(value) for value in self._initial]

    @property
    def types(self) -> list[str]:
        return types_of(self._patterns)

    def enter(self, names: list[str] | None = None) -> list[str]:
        """Sets the variables to a block's arguments or an op's results."""
        names = fresh_arguments(self._patterns) if names is None else names
        source = iter(names)
        pairs = zip(self._names, self._patterns, strict=True)
        self._frame.variables = self._before | {
            name: _refilled(self._frame, pattern, source, None) for name, pattern in pairs
        }
        return names

    def hand_on(self, op: str) -> bool:
        """Ends the block, unless the types had to change; the loop must then be traced again."""
        values = [self._frame.variables.get(name, UNUSED) for name in self._names]
        patterns = [
            old if new is UNUSED else join(old, new) for old, new in zip(self._patterns, values, strict=True)
        ]
        is_stable = same(patterns, self._patterns)
        self._patterns = patterns
        if is_stable:
            _yield(op, patterns, values)
        return is_stable

    def bindings(self, arguments: list[str]) -> str:
        initial = operands_for(self._patterns, self._initial)
        return ", ".join(f"{argument} = {value}" for argument, value in zip(arguments, initial, strict=True))

    def finish(self, text: str) -> None:
        inner = self._frame.variables.keys() - self._before.keys() - set(self._names)
        self.enter(current().emit(text, len(self.types)))
        reason = Unbound("is assigned only inside a loop that may not run; give it a value before")
        self._frame.variables |= dict.fromkeys(inner, reason)


def counted_loop(bounds: Range, carried: Carried, body: Callable[[Tile], object]) -> None:
    builder = current()
    start, stop, step = bounds.start, bounds.stop, bounds.step
    ascends = step.is_positive if isinstance(step, Tile) else step > 0
    if not isinstance(step, Tile) and step == 0:
        raise error("the step of a range must not be zero")
    # An scf.for only counts up.
    counted = (start, stop, step) if ascends else (0, -((start - stop) // step), 1)
    lower, upper, by = (converted(value, INDEX).name for value in counted)
    while True:
        counter = builder.fresh_name()
        with builder.inside() as block:
            arguments = carried.enter()
            body(Tile(counter, INDEX) if ascends else start + Tile(counter, INDEX) * step)
            if carried.hand_on("scf.yield"):
                break
    header = f"scf.for {counter} = {lower} to {upper} step {by}"
    if arguments:
        header += f" iter_args({carried.bindings(arguments)}) -> ({', '.join(carried.types)})"
    pins = "" if bounds.stages is None else f" {attribute_text({'stages': bounds.stages})}"
    carried.finish(f"{header} {block}{pins}")


def while_loop(carried: Carried, test: Step, body: Step) -> None:
    builder = current()
    while True:
        with builder.inside() as before:
            tested = carried.enter()
            condition = converted(truth(test()), Kind((), bool_)).name
            if not carried.hand_on(f"scf.condition({condition})"):
                continue
        with builder.inside() as after:
            arguments = carried.enter()
            body()
            if carried.hand_on("scf.yield"):
                break
    types = ", ".join(carried.types)
    if arguments:
        typed = (f"{name}: {ir}" for name, ir in zip(arguments, carried.types, strict=True))
        after.lines.insert(0, f"^bb0({', '.join(typed)}):")
    bindings = f"({carried.bindings(tested)}) " if tested else ""
    carried.finish(f"scf.while {bindings}: ({types}) -> ({types}) {before} do {after}")
