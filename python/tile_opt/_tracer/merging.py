"""Variables whose value depends on the path that a run takes. They become the results of `scf` ops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tile_opt._language.builder import current
from tile_opt._language.conversions import converted
from tile_opt._language.dialects import Handle
from tile_opt._language.promotion import Kind, as_number, promote
from tile_opt._language.tile import Tile, describe, kind_of
from tile_opt._runtime.guards import fingerprint


@dataclass(frozen=True)
class Unbound:
    """Stands for a variable that cannot be read. That is an error only if it is."""

    reason: str


class _Unused:
    """What a variable holds on a path that never reads it."""


UNUSED = _Unused()


@dataclass(frozen=True)
class Varying:
    """A part of a variable that an op carries: a number, a tile, or a value of a dialect's type."""

    kind: Kind | str

    @property
    def ir(self) -> str:
        return self.kind if isinstance(self.kind, str) else self.kind.ir

    def named(self, name: str) -> object:
        return Handle(name, self.kind) if isinstance(self.kind, str) else Tile(name, self.kind)


def _varying(value: object) -> Varying | None:
    if isinstance(value, Handle):
        return Varying(value.ir)
    if isinstance(value, Tile) or as_number(value) is not None:
        return Varying(kind_of(value))
    return value if isinstance(value, Varying) else None


def _rebuild(like: Any, items: list[object]) -> object:
    return getattr(type(like), "_make", type(like))(items)


def loosened(value: object) -> object:
    """The pattern that a value fits, with all its numbers free to vary."""
    if isinstance(value, tuple | list):
        return _rebuild(value, [loosened(item) for item in value])
    return _varying(value) or value


def same(a: object, b: object) -> bool:
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return type(a) is type(b) and len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return same([*a.items()], [*b.items()])
    return a is b or (
        not isinstance(a, Tile) and not isinstance(b, Tile) and fingerprint(a) == fingerprint(b)
    )


def join(a: object, b: object) -> object:
    """A pattern that both fit: their common structure, with `Varying` where they differ."""
    if a is UNUSED or b is UNUSED:
        other = b if a is UNUSED else a
        # A constant can stay one; a value of one block cannot leave it by itself.
        return (
            other if not any(isinstance(leaf, Tile | Handle) for leaf in _leaves(other)) else loosened(other)
        )
    if isinstance(a, Unbound) or isinstance(b, Unbound):
        return a if isinstance(a, Unbound) else b
    if same(a, b):
        return a
    if (
        isinstance(a, tuple | list)
        and isinstance(b, tuple | list)
        and type(a) is type(b)
        and len(a) == len(b)
    ):
        items = list(map(join, a, b))
        return next((item for item in items if isinstance(item, Unbound)), None) or _rebuild(a, items)
    x, y = _varying(a), _varying(b)
    if x and y and isinstance(x.kind, Kind) and isinstance(y.kind, Kind):
        if x.kind.shape == y.kind.shape or () in (x.kind.shape, y.kind.shape):
            return Varying(promote(x.kind, y.kind))
    elif x and x == y:
        return x
    one, two = (str(part.kind) if part else describe(value) for part, value in ((x, a), (y, b)))
    return Unbound(f"is {one} on one run-time path, and {'another' if one == two else two} on the other")


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def types_of(patterns: Sequence[object]) -> list[str]:
    return [leaf.ir for leaf in _leaves(patterns) if isinstance(leaf, Varying)]


def operands_for(pattern: object, value: Any) -> list[str]:
    """The value's varying parts, converted as the pattern needs them."""
    if isinstance(pattern, tuple | list):
        items = [UNUSED] * len(pattern) if value is UNUSED else value
        return [name for pair in zip(pattern, items, strict=True) for name in operands_for(*pair)]
    if not isinstance(pattern, Varying):
        return []
    if isinstance(pattern.kind, str):
        return [value.name]
    return [converted(0 if value is UNUSED else value, pattern.kind).name]


def filled(pattern: object, names: Iterator[str]) -> Any:
    if isinstance(pattern, tuple | list):
        return _rebuild(pattern, [filled(item, names) for item in pattern])
    return pattern.named(next(names)) if isinstance(pattern, Varying) else pattern


def fresh_arguments(patterns: Sequence[object]) -> list[str]:
    return [current().fresh_name() for _ in types_of(patterns)]
