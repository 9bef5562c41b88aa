"""The variables of one call."""

import ast
import builtins
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CellType, FunctionType
from typing import Any

from tile_opt._errors import Error
from tile_opt._language.buffers import EmptySlice
from tile_opt._language.builder import Block, current, error
from tile_opt._runtime.guards import MISSING, Guards
from tile_opt._tracer.merging import UNUSED, Unbound
from tile_opt._tracer.source import Source

# `continue`, `break` and `return` set the first one, two or three of these. Under a run-time condition
# they are run-time values, like any variable.
SKIP, BREAK, RETURN = FLAGS = "$skip", "$break", "$return"
RESULT = "$result"


@dataclass
class Trace:
    """What all the frames of a kernel share."""

    guards: Guards = field(default_factory=Guards)
    # By id, each mutable object that the kernel made, with where it did.
    containers: dict[int, tuple[object, Block, "Frame"]] = field(default_factory=dict)
    mutations: int = 0


def cell_contents(cell: CellType, _: str, default: object) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return default


class Frame:
    def __init__(
        self, trace: Trace, source: Source, outer: "Frame | FunctionType", variables: dict[str, Any]
    ) -> None:
        self.trace, self.source, self.outer = trace, source, outer
        self.variables = variables | dict.fromkeys(FLAGS, False) | {RESULT: UNUSED}

    def lookup(self, name: str) -> Any:
        value = self.variables.get(name, MISSING)
        if isinstance(value, Unbound):
            raise error(f"{'the result' if name == RESULT else repr(name)} {value.reason}")
        if value is not MISSING and value is not UNUSED:
            return value
        if isinstance(self.outer, Frame):
            return self.outer.lookup(name)
        code, read = self.outer.__code__, self.trace.guards.read
        if name in code.co_freevars and self.outer.__closure__:
            value = read(cell_contents, self.outer.__closure__[code.co_freevars.index(name)], name)
        elif name not in (*code.co_varnames, *code.co_cellvars):
            value = read(dict.get, self.outer.__globals__, name)
            value = getattr(builtins, name, MISSING) if value is MISSING else value
        if value is MISSING or value is UNUSED:
            raise error(f"'{name}' is not defined")
        return value

    @contextlib.contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Ops and errors belong to this node meanwhile, Python's own exceptions included."""
        places = current().places
        outer, places[-1] = places[-1], self.source.place_of(node)
        try:
            yield
        except (Error, EmptySlice):
            raise
        except Exception as cause:
            raise error(f"{type(cause).__name__}: {cause}") from cause
        finally:
            places[-1] = outer

    def made(self, container: Any) -> Any:
        self.trace.containers[id(container)] = (container, current().block, self)
        return container

    def exposed(self, value: Any) -> Any:
        """Python itself is about to look into this object, which may come from outside the kernel."""
        is_plain = type(value).__module__.partition(".")[0] in ("tile_opt", "builtins")
        if not is_plain and not isinstance(value, type | tuple) and id(value) not in self.trace.containers:
            self.trace.guards.watch(value)
        return value

    def may_mutate(self, container: object) -> bool:
        """Python changes a list once, however often, or seldom, the run-time block around the change runs."""
        self.trace.mutations += 1
        _, block, _ = self.trace.containers.get(id(container), (None, None, None))
        return block is current().block
