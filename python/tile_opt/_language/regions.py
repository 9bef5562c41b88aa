"""What a `for` or `with` statement can open: grids, loops, roles and per-thread code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tile_opt._language import integers
from tile_opt._language.builder import current, error
from tile_opt._language.conversions import as_index
from tile_opt._language.tile import Operand, Tile

_LONGEST_STATIC_RANGE = 2**16
_TRITON_NAMES = {
    "num_warps": "t.grid(..., warps=)",
    "num_ctas": "t.grid(..., cluster=)",
    "num_stages": "t.range(..., stages=)",
}


def attribute_text(pins: Mapping[str, object]) -> str:
    """The attributes of docs/scheduling.md, as keywords without their `tile.`."""
    for name, value in pins.items():
        if not isinstance(value, int) or not name.isascii() or not name.isidentifier():
            raise error(f"'{name}' must be an integer or a bool, but is {value!r}")
        integers.constant(int(value), f"'{name}'")
    return "{" + ", ".join(f"tile.{name} = {str(value).lower()}" for name, value in pins.items()) + "}"


@dataclass(frozen=True)
class Grid:
    bounds: Sequence[Operand]
    steps: Sequence[Operand]
    clauses: str
    # Whether the loop's target takes one origin, not a tuple.
    is_flat: bool

    def __iter__(self) -> Any:
        raise error("a grid stands directly after the 'in' of a 'for' statement")

    def header(self, origins: Sequence[str]) -> str:
        bounds, steps = (", ".join(map(as_index, values)) for values in (self.bounds, self.steps))
        return f"tile.grid ({', '.join(origins)}) to ({bounds}) step ({steps}) {self.clauses}"


def grid(to: Any, step: Any = 1, warps: int = 4, cluster: int | None = None, **pins: int) -> Any:
    """`for i, j in t.grid(...)` launches a kernel. Its body runs once for each tile, in any order."""
    # The first thing that a kernel without its decorator calls.
    current()
    for name in (name for name in pins if name in _TRITON_NAMES):
        raise error(f"Triton's '{name}' is {_TRITON_NAMES[name]} here")
    is_flat = not isinstance(to, tuple | list)
    bounds = [integers.require_integer(bound, "a grid's bound") for bound in ([to] if is_flat else to)]
    given = step if isinstance(step, tuple | list) else [step] * len(bounds)
    if len(given) != len(bounds):
        raise error(f"this grid has {len(bounds)} bounds but {len(given)} steps")
    clauses = f"warps({integers.constant(warps, 'the number of warps')})"
    if cluster is not None:
        clauses += f" cluster({integers.constant(cluster, 'the size of a cluster')})"
    if pins:
        clauses += f" attributes {attribute_text(pins)}"
    return Grid(bounds, [integers.require_integer(each, "a grid's step") for each in given], clauses, is_flat)


@dataclass(frozen=True)
class Range:
    start: Operand
    stop: Operand
    step: Operand
    stages: int | None = None

    def known(self) -> range | None:
        values = [value for value in (self.start, self.stop, self.step) if not isinstance(value, Tile)]
        return range(*map(int, values)) if len(values) == 3 else None

    def __iter__(self) -> Any:
        return iter(range(*(integers.constant(x, "this range") for x in (self.start, self.stop, self.step))))


def loop_range(*bounds: Operand, stages: int | None = None) -> Any:
    """Python's `range`, with the depth to which the loop's loads run ahead."""
    if not 1 <= len(bounds) <= 3:
        raise error(f"range takes 1 to 3 arguments, but got {len(bounds)}")
    given = [integers.require_integer(bound, "an argument of range") for bound in bounds]
    start, stop, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    return Range(start, stop, step, stages)


def static_range(*bounds: int) -> tuple[int, ...]:
    """A range whose loop is always unrolled."""
    counters = range(*bounds)
    if counters[_LONGEST_STATIC_RANGE:]:
        raise error(f"a static range has at most {_LONGEST_STATIC_RANGE} items; loop over a range")
    return tuple(counters)


@dataclass(frozen=True)
class Scope:
    header: str
    # Whether its block takes the thread's number.
    numbers_threads: bool = False


def role(first: int, end: int, registers: int | None = None) -> Any:
    """`with t.role(0, 4):` runs on those warps alone. Adjacent roles run side by side."""
    first, end = (integers.constant(warp, "a role's warp") for warp in (first, end))
    budget = (
        "" if registers is None else f" registers({integers.constant(registers, 'a number of registers')})"
    )
    return Scope(f"tile.role warps({first} to {end}){budget}")


def per_thread() -> Any:
    """`with t.per_thread() as thread:` holds scalar code that each thread runs for itself."""
    return Scope("tile.per_thread", numbers_threads=True)
