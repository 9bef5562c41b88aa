"""What every kernel can do, whether it was written in Python or loaded as IR."""

import abc
import itertools
import numbers
import os
import sys
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from tile_opt._errors import LaunchError
from tile_opt._options import current_options
from tile_opt._runtime import gpu, simulator
from tile_opt._runtime.arguments import BEST_ALIGNMENT, Argument, TensorView, common_gpu, describe, is_large
from tile_opt._runtime.guards import fingerprint
from tile_opt._runtime.program import Program

_MOST_REMEMBERED_CALLS = 4096
# A PyTorch op can take only plain data, so it names its kernel by a key here. That is a string,
# since `torch.compile` makes an integer symbolic once it has seen two.
KERNELS: "weakref.WeakValueDictionary[str, Launchable]" = weakref.WeakValueDictionary()
_handles = itertools.count()
_PLAIN = (int, bool, str, type(None))


@dataclass(frozen=True)
class Specialization:
    # None if there is nothing to do.
    program: Program | None
    # The positions of the tensors that it writes, and of the arguments that it takes.
    written: tuple[int, ...]
    passed: tuple[int, ...]
    is_current: Callable[[], bool] = lambda: True


def _split_call(
    values: tuple[Any, ...], keywords: Mapping[str, object], tensor_type: Any
) -> tuple[Hashable, list[int], Hashable]:
    """A key, the tensors' addresses and the scalars. Calls with equal keys have the same launcher."""
    key: list[object] = [current_options()]
    addresses: list[int] = []
    scalars: list[object] = []
    for value in values:
        kind = type(value)
        if kind is int:
            key.append(is_large(value))
            scalars.append(value)
        elif kind is float:
            key.append(kind)
            # 0.0 equals -0.0.
            scalars.append(value or repr(value))
        elif isinstance(value, tensor_type):
            address = value.data_ptr()
            addresses.append(address)
            key += (
                value.dtype,
                value.shape,
                value.stride(),
                value.get_device(),
                address % BEST_ALIGNMENT,
                value.is_neg(),
            )
        else:
            key.append((kind, isinstance(value, numbers.Integral) and is_large(int(value))))
            scalars.append(repr(value) if isinstance(value, numbers.Number | np.generic) else None)
    if len(set(addresses)) < len(addresses):
        key.append(tuple(map(addresses.index, addresses)))
    for name, value in keywords.items():
        key += name, type(value), value if type(value) in _PLAIN else fingerprint(value)
    return tuple(key), addresses, tuple(scalars)


class Launchable(abc.ABC):
    """What `torch.compile` sees as one op: a kernel, tuned or not."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        self.__name__ = name
        # Of the tensors and run-time scalars.
        self._names = tuple(names)
        self._handle = str(next(_handles))
        KERNELS[self._handle] = self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getitem__(self, grid: object) -> NoReturn:
        raise LaunchError(f"'{self.__name__}' takes its grid from its own t.grid; call it without [...]")

    @abc.abstractmethod
    def __call__(self, /, *values: Any, **keywords: object) -> Any: ...

    @abc.abstractmethod
    def may_write(self) -> list[bool]:
        """For each positional parameter, whatever the arguments."""


class Kernel(Launchable):
    """Call it on CUDA tensors to run it on their GPU, or on CPU tensors or NumPy arrays to simulate it."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        Launchable.__init__(self, name, names)
        self._launches: dict[Hashable, tuple[gpu.Launcher, Specialization]] = {}

    @abc.abstractmethod
    def _specialize(
        self, arguments: Sequence[Argument | None], constants: Mapping[str, object]
    ) -> Specialization: ...

    def _bind(
        self, values: tuple[object, ...], keywords: Mapping[str, object]
    ) -> tuple[tuple[object, ...], Mapping[str, object]]:
        """The tensors and run-time scalars, and the constants."""
        return values, keywords

    def _fit(
        self, values: Sequence[object], constants: Mapping[str, object]
    ) -> tuple[Specialization, int | None]:
        if len(values) != len(self._names):
            takes = f"{len(self._names)} arguments ({', '.join(self._names)})"
            raise LaunchError(f"'{self.__name__}' takes {takes}, but got {len(values)}")
        pairs = zip(self._names, values, strict=True)
        arguments = [None if value is None else describe(name, value) for name, value in pairs]
        if any(isinstance(argument, TensorView) for argument in arguments):
            device = common_gpu(self._names, arguments)
        else:
            device = gpu.for_call_without_tensors(current_options())
        return self._specialize(arguments, constants), device

    def prepare(self, /, *values: object, **constants: object) -> None:
        """Compiles what a call on these arguments would run."""
        fitted, device = self._fit(*self._bind(values, constants))
        if fitted.program:
            self._emit("ptx" if device is None else "python", values, constants)

    def _first_call(
        self, values: tuple[Any, ...], keywords: Mapping[str, object]
    ) -> tuple[gpu.Launcher | None, Specialization]:
        """It has no launcher if it has been simulated, or has nothing to do."""
        fitted, device = self._fit(*self._bind(values, keywords))
        if fitted.program and device is not None:
            return gpu.Launcher(fitted.program, current_options(), device, fitted.passed), fitted
        if fitted.program:
            names = [self._names[at] for at in fitted.passed]
            written = [fitted.passed.index(at) for at in fitted.written]
            passed = [values[at] for at in fitted.passed]
            simulator.simulate(fitted.program, current_options(), names, written, *passed)
        return None, fitted

    def _run(self, values: tuple[Any, ...], keywords: Mapping[str, object]) -> Specialization:
        """A call with all its positional arguments, of which PyTorch is not told."""
        torch = sys.modules.get("torch")
        try:
            key, addresses, scalars = _split_call(values, keywords, torch.Tensor if torch else ())
        except RuntimeError:
            # A tensor without plain storage, which the first call refuses by name.
            key, addresses, scalars = None, [], None
        known = self._launches.get(key)
        if known and known[1].is_current():
            known[0].run(values, addresses, scalars)
            return known[1]
        launcher, fitted = self._first_call(values, keywords)
        if launcher:
            launcher.run(values, addresses, scalars)
            if len(self._launches) >= _MOST_REMEMBERED_CALLS:
                self._launches.clear()
            if key is not None:
                self._launches[key] = launcher, fitted
        return fitted

    def __call__(self, /, *values: Any, **keywords: object) -> Any:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_compiling():
            from tile_opt._runtime.torch_op import call_as_op

            return call_as_op(self, values, keywords)
        if len(values) != len(self._names):
            values, keywords = self._bind(values, keywords)  # type: ignore[assignment]
        for at in self._run(values, keywords).written:
            if torch and isinstance(values[at], torch.Tensor):
                torch._C._increment_version((values[at],))

    def _program_for(
        self, values: tuple[object, ...], keywords: Mapping[str, object]
    ) -> tuple[Program, int | None]:
        fitted, device = self._fit(*self._bind(values, keywords))
        if not fitted.program:
            raise LaunchError(f"'{self.__name__}' has nothing to do for these empty tensors")
        return fitted.program, device

    def _emit(self, backend: str, values: tuple[object, ...], constants: Mapping[str, object]) -> str:
        program, device = self._program_for(values, constants)
        options = current_options()
        target = options.target or (None if device is None else gpu.best_target(device))
        return program.emit(backend, [target] if target else [], options)

    def ir(self, /, *values: object, **constants: object) -> str:
        """The IR that a call on these arguments compiles."""
        text: str = self._program_for(values, constants)[0].ask("print", current_options())
        return text

    def ptx(self, /, *values: object, **constants: object) -> str:
        """The PTX that a call on these arguments runs."""
        return self._emit("ptx", values, constants)

    def explain(self, /, *values: object, **constants: object) -> str:
        """The schedule that the compiler chose for these arguments, and what bounds its speed."""
        return self._emit("schedule", values, constants)

    def export(self, path: str | os.PathLike[str], /, *values: object, **constants: object) -> None:
        """Writes a module that needs only PyTorch and the driver, for arguments like these."""
        Path(path).write_text(self._emit("python", values, constants))
