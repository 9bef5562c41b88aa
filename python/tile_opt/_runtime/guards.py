"""What a trace read from outside the kernel. Its result holds only while all of that stays the same."""

import numbers
from collections.abc import Callable, Hashable, Mapping, MutableSequence
from typing import Any

import numpy as np

from tile_opt._runtime.arguments import is_torch_tensor

MISSING = object()
_CONTAINERS = (list, dict, set, tuple, np.ndarray)


def fingerprint(value: object) -> Hashable:
    """Equal only for values that trace alike: 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if isinstance(value, dict):
        return dict, fingerprint(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return type(value), *map(fingerprint, value)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, numbers.Number | np.bool_):
        return type(value), repr(value)
    if is_torch_tensor(value):
        return _Identity(value)
    return value if isinstance(value, Hashable) else _Identity(value)


def _contents(value: Any) -> Hashable:
    if isinstance(value, _CONTAINERS):
        return fingerprint(value)
    if is_torch_tensor(value):
        return fingerprint(value.tolist())
    if isinstance(value, Mapping | MutableSequence):
        return fingerprint(dict(value) if isinstance(value, Mapping) else list(value))
    return fingerprint(getattr(value, "__dict__", None))


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


class Guards:
    def __init__(self) -> None:
        self._reads: dict[Hashable, tuple[Callable[[Any, Any, object], object], object, str, object]] = {}
        self._contents: dict[int, tuple[object, Hashable]] = {}

    def read(self, get: Callable[[Any, Any, object], object], owner: object, name: str) -> Any:
        """`get(owner, name, MISSING)`, as `getattr` and `dict.get` are called."""
        value = get(owner, name, MISSING)
        if (id(owner), name) not in self._reads:
            self._reads[id(owner), name] = (get, owner, name, value)
            if isinstance(value, _CONTAINERS):
                self.watch(value)
        return value

    def watch(self, value: object) -> None:
        """For an object that code which is not traced may look into."""
        self._contents.setdefault(id(value), (value, _contents(value)))

    def hold(self) -> bool:
        for get, owner, name, value in self._reads.values():
            now = get(owner, name, MISSING)
            if now is not value and fingerprint(now) != fingerprint(value):
                return False
        watched = self._contents
        return not watched or all(_contents(value) == before for value, before in watched.values())
