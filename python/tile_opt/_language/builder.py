"""The function being written, as IR text, and the place in the user's source that is writing it."""

import contextlib
import contextvars
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tile_opt._errors import CompileError, Diagnostic, UsageError


class Place(NamedTuple):
    file: str
    line: int
    column: int


@dataclass(eq=False)
class Block:
    parent: "Block | None"
    lines: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "{\n" + "\n".join(self.lines) + "\n}"


def quoted(text: str) -> str:
    """An IR string literal."""
    data = text.encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data) + '"'


class Builder:
    def __init__(self, place: Place, fast_math: bool, plugins: tuple[str, ...]) -> None:
        self.entry = self.block = Block(None)
        # The innermost call last.
        self.places = [place]
        self.fast_math = fast_math
        self.plugins = plugins
        self.in_grid = False
        # Whether an argument or an extent needs more than 32 bits.
        self.has_large_integers = False
        # The first integer scalar that each computation gave.
        self.computations: dict[str, str] = {}
        # With those that were written and then taken back.
        self.op_count = 0
        self._numbers = itertools.count()

    def fresh_name(self) -> str:
        return f"%{next(self._numbers)}"

    @property
    def location(self) -> str:
        sites = [f"{quoted(file)}:{line}:{column}" for file, line, column in self.places]
        text = sites[0]
        for site in sites[1:]:
            text = f"callsite({site} at {text})"
        return f"loc({text})"

    def emit(self, text: str, results: int) -> list[str]:
        self.op_count += 1
        names = [self.fresh_name() for _ in range(results)]
        self.block.lines.append(f"{', '.join(names)}{' = ' if names else ''}{text} {self.location}")
        return names

    @contextlib.contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        """Writes into a new block below the current one, or goes back into a given one."""
        outer, self.block = self.block, block or Block(self.block)
        try:
            yield self.block
        finally:
            self.block = outer

    def sees(self, block: Block) -> bool:
        around: Block | None = self.block
        while around and around is not block:
            around = around.parent
        return around is block


_current = contextvars.ContextVar[Builder]("tile_opt.builder")


@contextlib.contextmanager
def building(builder: Builder) -> Iterator[None]:
    token = _current.set(builder)
    try:
        yield
    finally:
        _current.reset(token)


def is_building() -> bool:
    return _current.get(None) is not None


def current() -> Builder:
    builder = _current.get(None)
    if builder is None:
        raise UsageError("this works only inside a function that is marked with @t.jit")
    return builder


def emit(text: str) -> str:
    """An op with one result."""
    return current().emit(text, 1)[0]


def emit_effect(text: str) -> None:
    current().emit(text, 0)


def error(message: str) -> CompileError:
    """At the place that is being traced."""
    *callers, place = current().places
    # A recursion names each of its calls once.
    notes = tuple(Diagnostic("note", "called from", *caller) for caller in dict.fromkeys(reversed(callers)))
    return CompileError(diagnostics=[Diagnostic("error", message, *place, notes=notes)])
