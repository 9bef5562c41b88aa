"""Runs an operator of kernels/: evaluates its costs, and compiles the cheapest variant alone."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from tile_opt._compiler import request
from tile_opt._options import Options, Setting, current_options
from tile_opt._runtime.arguments import Argument
from tile_opt._runtime.gpu import best_target
from tile_opt._runtime.kernel import Kernel, Specialization
from tile_opt._runtime.loaded import LoadedKernel, read_text
from tile_opt._runtime.program import Program
from tile_opt.ops._formulas import Formulas

_MOST_REMEMBERED_SIZES = 4096


class _Variant(LoadedKernel):
    """Each of its tensors states an alignment, so one program serves all calls."""

    def _specialize(
        self, arguments: Sequence[Argument | None], constants: Mapping[str, object]
    ) -> Specialization:
        return replace(super()._specialize(arguments, constants), program=self._program)


class Operator:
    """One operator with its parameters, on one device."""

    def __init__(
        self,
        name: str,
        parameters: tuple[tuple[str, Setting], ...],
        gpu: int,
        options: Options,
        tuning: str | None,
    ) -> None:
        target = options.target or (best_target(gpu) if gpu >= 0 else None)
        self.name = name
        self._identity = {"name": name, "parameters": dict(parameters), "target": target}
        saved = {"file": tuning, "text": read_text(tuning)} if tuning else None
        choice = request("operatorChoice", self._identity | {"tuning": saved}, cached=True)
        self.variants: list[dict[str, Any]] = choice["variants"]
        self.size_sources: dict[str, list[Any]] = choice["sizes"]
        # An argument and its axis, or a scalar and None.
        self.size_axes = [(name, axis[0] if axis else None) for name, *axis in self.size_sources.values()]
        self.constants: dict[str, float] = choice["constants"]
        self.multiprocessors: int = (
            torch.cuda.get_device_properties(gpu).multi_processor_count
            if gpu >= 0
            else options.sms or choice["simulatedMultiprocessors"]
        )
        self._costs = Formulas([variant["cost"] for variant in self.variants])
        self.choose = functools.lru_cache(_MOST_REMEMBERED_SIZES)(self._choose)
        self.kernel = functools.cache(self._kernel)

    def variables(self, sizes: Sequence[int]) -> dict[str, float]:
        named = dict(zip(self.size_sources, sizes, strict=True))
        return {**self.constants, "multiprocessors": self.multiprocessors, **named}

    def costs(self, sizes: Sequence[int]) -> list[float]:
        return self._costs(self.variables(sizes))

    def _choose(self, sizes: tuple[int, ...]) -> int:
        costs = self.costs(sizes)
        return costs.index(min(costs))

    def _kernel(self, position: int) -> Kernel:
        variant = self.variants[position] | {"cost": 0}
        text = request("operatorSource", self._identity | {"variants": [variant]}, cached=True)
        return _Variant(Program(text, "<source>"))


_operator = functools.cache(Operator)


@dataclass(slots=True)
class Launch:
    operator: Operator
    arguments: Mapping[str, Any]

    @property
    def sizes(self) -> tuple[int, ...]:
        given = self.arguments
        return tuple(
            [
                given[name] if axis is None else given[name].shape[axis]
                for name, axis in self.operator.size_axes
            ]
        )

    @property
    def chosen(self) -> int:
        return self.operator.choose(self.sizes)

    def bound(self, variant: int | None = None) -> tuple[Kernel, list[Any]]:
        kernel = self.operator.kernel(self.chosen if variant is None else variant)
        return kernel, [self.arguments[name] for name in kernel._names]

    def run(self, variant: int | None = None) -> None:
        kernel, values = self.bound(variant)
        # Results are fresh tensors, whose version counters nothing has read.
        kernel._run(tuple(values), {})


# Not a context variable, since autograd runs a GPU's backward pass on a thread of its own.
_handlers: list[Callable[[Launch], None]] = [Launch.run]


@contextlib.contextmanager
def intercepted(handler: Callable[[Launch], None]) -> Iterator[None]:
    """Hands every launch of the process to `handler`. Benchmarks and tests try other variants this way."""
    _handlers.append(handler)
    try:
        yield
    finally:
        _handlers.pop()


def launch(name: str, parameters: Mapping[str, Setting], /, **arguments: object) -> None:
    """Arguments go by the names in kernels/operators. Those that these parameters do without are left out."""
    for value in arguments.values():
        if isinstance(value, torch.Tensor):
            gpu = value.get_device()
            break
    found = _operator(name, tuple(parameters.items()), gpu, current_options(), os.environ.get("TILE_TUNING"))
    _handlers[-1](Launch(found, arguments))
