"""Compilers take seconds to import, so each is patched only if the program imports it."""

import contextlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, package: str, action: Callable[[], None]) -> None:
        self._package, self._action, self._is_searching = package, action, False

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != self._package or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_act(module: object) -> None:
                execute(module)
                if self in sys.meta_path:
                    self._action()

            loader.exec_module = execute_and_act
        return spec


@contextlib.contextmanager
def once_imported(package: str, action: Callable[[], None]) -> Iterator[None]:
    """Acts now if the package has been imported, or else when that happens inside the block."""
    if package in sys.modules:
        action()
    finder = _Finder(package, action)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
