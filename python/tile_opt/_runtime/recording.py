"""Runs a module's host code once without addresses, and keeps what it would launch.

Calls that differ only in where their tensors lie then need none of its checks and arithmetic.
"""

import functools
import operator
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tile_opt._runtime.arguments import BEST_ALIGNMENT, row_major_strides


class _Unknown:
    """An address or a tensor map. Host code may pass it on, but any other use is a TypeError."""

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("the host code compares an address")


@dataclass
class _Tensor:
    """Stands in for `_Tensor` of backends/python/support.py."""

    recorder: "_Recorder"
    layout: Any
    address: _Unknown

    def apart_from(self, other: "_Tensor") -> None:
        self.recorder.exclusive.append((self, other))

    def clear(self) -> None:
        if not any(self is workspace for workspace in self.recorder.workspaces):
            raise TypeError("the host code clears an argument")
        self.recorder.steps.append((None, 0, (self.address,)))


class _Recorder:
    """Stands in for `_Session` of backends/python/support.py."""

    def __init__(self, module: Any, session: Any, addresses: int) -> None:
        self._module, self.index, self.device = module, session.index, session.device
        self.launchers = [functools.partial(self._launch, at) for at in range(len(session.launchers))]
        self.addresses = [_Unknown() for _ in range(addresses)]
        self.alignments: list[tuple[_Unknown, int]] = []
        self.exclusive: list[tuple[_Tensor, _Tensor]] = []
        self.workspaces: list[_Tensor] = []
        self.maps: list[tuple[_Unknown, object, _Tensor]] = []
        # The kernel, its blocks and its parameters. Without a kernel, the step clears its one parameter.
        self.steps: list[tuple[int | None, int, tuple[object, ...]]] = []

    def argument(self, spec: Any, placed: tuple[int, Any], device: int) -> _Tensor:
        place, value = placed
        layout = self._module._layout(spec, value.dtype, value.shape, value.stride())
        # A call's key tells lesser alignments apart.
        if spec.align > BEST_ALIGNMENT and layout.span_bytes:
            self.alignments.append((self.addresses[place], spec.align))
        return _Tensor(self, layout, self.addresses[place])

    def workspace(self, spec: Any, *shape: int) -> _Tensor:
        shape = tuple(map(operator.index, shape))
        layout = self._module._layout(spec, spec.dtypes[0], shape, row_major_strides(shape))
        self.workspaces.append(_Tensor(self, layout, _Unknown()))
        return self.workspaces[-1]

    def tensor_map(self, spec: object, tensor: _Tensor) -> _Unknown:
        if not tensor.layout.span_bytes:
            raise TypeError("the map of an empty tensor needs memory of its own")
        self.maps.append((_Unknown(), spec, tensor))
        return self.maps[-1][0]

    def _launch(self, kernel: int, stream: int, blocks: int, *parameters: object) -> None:
        if operator.index(blocks):
            self.steps.append((kernel, blocks, parameters))


def _picker(places: Sequence[int]) -> Callable[[Any], Sequence[Any]]:
    """`itemgetter` gives a tuple only for two places or more."""
    return operator.itemgetter(*places) if len(places) > 1 else lambda values: [values[at] for at in places]


class Recording:
    """Nothing in it changes or belongs to a thread.

    Parameters are picked from a list of the call's addresses, its workspaces' addresses, its tensor maps and
    the constants, in that order.
    """

    def __init__(self, recorder: _Recorder, torch: Any) -> None:
        unknowns = [
            *recorder.addresses,
            *(workspace.address for workspace in recorder.workspaces),
            *(encoded for encoded, _, _ in recorder.maps),
        ]
        places = {id(unknown): place for place, unknown in enumerate(unknowns)}
        self._constants: list[object] = []

        def place(value: object) -> int:
            if isinstance(value, _Unknown):
                return places[id(value)]
            self._constants.append(value)
            return len(unknowns) + len(self._constants) - 1

        self._alignments = [(place(address), align) for address, align in recorder.alignments]
        self._overlaps = [
            (place(one.address), place(other.address), *one.layout.overlaps(other.layout))
            for one, other in recorder.exclusive
        ]
        self._workspace_bytes = [workspace.layout.span_bytes for workspace in recorder.workspaces]
        self._allocate = functools.partial(
            torch.empty, dtype=torch.uint8, device=torch.device("cuda", recorder.index)
        )
        self._maps = [(spec, place(tensor.address), tensor.layout) for _, spec, tensor in recorder.maps]
        self._steps = [
            (kernel, blocks, _picker([place(value) for value in parameters]))
            for kernel, blocks, parameters in recorder.steps
        ]

    def accepts(self, addresses: Sequence[int]) -> bool:
        """Whether the host code would not refuse them."""
        for one, other, least, most in self._overlaps:
            if least <= addresses[other] - addresses[one] <= most:
                return False
        return not (self._alignments and any(addresses[at] % align for at, align in self._alignments))

    def replay(self, session: Any, stream: int, addresses: list[int]) -> None:
        values: list[Any] = addresses.copy()
        # PyTorch's allocator reuses memory in stream order, so these need only outlive the launch calls.
        workspaces = {}
        for size in self._workspace_bytes:
            workspace = workspaces[len(values)] = self._allocate(size)
            values.append(workspace.data_ptr())
        for spec, at, layout in self._maps:
            values.append(session.encode(spec, values[at], layout))
        values += self._constants
        for kernel, blocks, pick in self._steps:
            if kernel is None:
                pick(workspaces)[0].zero_()
            else:
                session.launchers[kernel](stream, blocks, *pick(values))


def record(
    module: Any, host_code: Any, session: Any, values: Sequence[object], passed: Sequence[int]
) -> Recording | None:
    """Of a call that has just run, on those of `values` that are `passed`. None if it cannot be replayed."""
    tensors = [at for at, value in enumerate(values) if isinstance(value, module.torch.Tensor)]
    recorder = _Recorder(module, session, len(tensors))
    arguments = [(tensors.index(at), values[at]) if at in tensors else values[at] for at in passed]
    try:
        types.FunctionType(host_code.__code__, vars(module) | {"_Tensor": recorder.argument})(
            recorder, 0, *arguments
        )
    except TypeError:
        return None
    return Recording(recorder, module.torch)
