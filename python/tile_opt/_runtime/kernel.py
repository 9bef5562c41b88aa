"""What every kernel can do, whether it was written in Python or loaded as IR."""

import abc
import functools
import os
import sys
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tile_opt._errors import LaunchError
from tile_opt._options import Options, current_options
from tile_opt._runtime import gpu, simulator
from tile_opt._runtime.arguments import BEST_ALIGNMENT, Argument, common_gpu, describe
from tile_opt._runtime.guards import fingerprint
from tile_opt._runtime.program import Program

_MOST_REMEMBERED_CALLS = 4096
# A PyTorch op can take only plain data, so it names its kernel by a position here.
KERNELS: list["weakref.ref[Kernel]"] = []
_PLAIN = (int, bool, str, type(None))


@dataclass(frozen=True)
class Specialization:
    # None if there is nothing to do.
    program: Program | None
    # The positions of the tensors that it writes, and of the arguments that it takes.
    written: tuple[int, ...]
    passed: tuple[int, ...]
    is_current: Callable[[], bool] = lambda: True


class _Launch(NamedTuple):
    run: Callable[..., None]
    fitted: Specialization


def _call_key(values: tuple[Any, ...], keywords: Mapping[str, object], tensor_type: type) -> Hashable:
    """Equal only for calls that take the same launcher. It holds whole shapes, which is cheapest."""
    key: list[object] = [current_options()]
    addresses = []
    for value in values:
        if isinstance(value, tensor_type):
            tensor: Any = value
            address = tensor.data_ptr()
            addresses.append(address)
            key += (
                tensor.dtype,
                tensor.shape,
                tensor.stride(),
                tensor.get_device(),
                address % BEST_ALIGNMENT,
                tensor.is_neg(),
            )
        else:
            key.append(type(value))
    if len(set(addresses)) < len(addresses):
        key += map(addresses.index, addresses)
    for name, value in keywords.items():
        key += name, type(value), value if type(value) in _PLAIN else fingerprint(value)
    return tuple(key)


class Kernel(abc.ABC):
    """Call it on CUDA tensors to run it on their GPU, or on CPU tensors or NumPy arrays to simulate it."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        self.__name__ = name
        # Of the tensors and run-time scalars.
        self._names = tuple(names)
        self._launches: dict[Hashable, _Launch] = {}
        self._handle = len(KERNELS)
        KERNELS.append(weakref.ref(self))

    @abc.abstractmethod
    def _specialize(
        self, arguments: Sequence[Argument | None], constants: Mapping[str, object]
    ) -> Specialization: ...

    @abc.abstractmethod
    def may_write(self) -> list[bool]:
        """For each positional parameter, whatever the arguments."""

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
        device = common_gpu(self._names, arguments)
        return self._specialize(arguments, constants), device

    def _runner(self, fitted: Specialization, options: Options, device: int | None) -> Callable[..., None]:
        if not fitted.program:
            return lambda: None
        if device is not None:
            return gpu.launcher(fitted.program, options, device)
        names = [self._names[at] for at in fitted.passed]
        written = [fitted.passed.index(at) for at in fitted.written]
        return functools.partial(simulator.simulate, fitted.program, options, names, written)

    def prepare(self, /, *values: object, **constants: object) -> None:
        """Compiles what a call on these arguments would run."""
        fitted, device = self._fit(*self._bind(values, constants))
        if device is not None:
            self._runner(fitted, current_options(), device)
        elif fitted.program:
            self.ptx(*values, **constants)

    def __call__(self, /, *values: Any, **keywords: object) -> Any:
        torch = sys.modules.get("torch")
        if torch and torch.compiler.is_compiling():
            from tile_opt._runtime.torch_op import call_as_op

            return call_as_op(self, values, keywords)
        if len(values) != len(self._names):
            values, keywords = self._bind(values, keywords)  # type: ignore[assignment]
        try:
            key = torch and _call_key(values, keywords, torch.Tensor)
        except RuntimeError:
            # A tensor without plain storage, which is refused by name below.
            key = None
        launch = self._launches.get(key)
        if not launch or not launch.fitted.is_current():
            fitted, device = self._fit(*self._bind(values, keywords))
            launch = _Launch(self._runner(fitted, current_options(), device), fitted)
            if device is not None:
                if len(self._launches) == _MOST_REMEMBERED_CALLS:
                    self._launches.clear()
                self._launches[key] = launch
        run, fitted = launch
        run(*(values if len(fitted.passed) == len(values) else [values[at] for at in fitted.passed]))
        if torch:
            torch.autograd.graph.increment_version(
                [values[at] for at in fitted.written if isinstance(values[at], torch.Tensor)]
            )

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
