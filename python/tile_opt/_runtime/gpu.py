"""Runs a program on a GPU, through the standalone module that the compiler writes for it."""

import copy
import functools
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tile_opt._compiler import request
from tile_opt._options import Options
from tile_opt._runtime.program import Program

_MOST_REPEATS = 256


@functools.cache
def best_target(gpu: int) -> str:
    import torch

    properties = torch.cuda.get_device_properties(gpu)
    capability = 10 * properties.major + properties.minor
    target: str = request(
        "target",
        {"capability": capability, "sharedBytes": properties.shared_memory_per_block_optin},
        cached=True,
    )
    return target


@functools.cache
def _load(text: str) -> Any:
    """Loaded kernels are never unloaded, since a CUDA graph may hold them."""
    module = types.ModuleType("tile_opt.launcher")
    exec(compile(text, "<tile-opt launcher>", "exec"), module.__dict__)
    return module


class _NeedsMemory(Exception):
    """Each call gets fresh workspaces, so its launches cannot be kept."""


class _NoTemporaries(list[object]):
    def append(self, tensor: object) -> None:
        raise _NeedsMemory


class Launcher:
    """A call with the very same addresses and scalars as an earlier one only repeats that one's launches."""

    def __init__(self, program: Program, options: Options, gpu: int) -> None:
        target = options.target or best_target(gpu)
        self._gpu, self._module = gpu, _load(program.emit("python", [target], options))
        name = self._module.__all__[0]
        self.run: Callable[..., None] = getattr(self._module, name)
        self._host_part = getattr(self._module, f"_on_{target}_{name}")
        self._can_repeat = True
        # None for those seen once: most calls that do not repeat never will.
        self._repeats: dict[Hashable, list[tuple[Any, int]] | None] = {}

    def _record(self, session: Any, values: Sequence[object]) -> list[tuple[Any, int]] | None:
        launches = []

        def keep(shared: Any, stream: int, blocks: int, *parameters: object) -> None:
            if blocks:
                own = self._module._Launcher(shared.kernel, shared.handle)
                own.pack(blocks, parameters)
                launches.append((own, blocks))

        recorder = copy.copy(session)
        recorder.launchers = [functools.partial(keep, launcher) for launcher in session.launchers]
        recorder.temporaries = _NoTemporaries()
        try:
            self._host_part(recorder, 0, *values)
        except _NeedsMemory:
            self._can_repeat = False
            return None
        return launches

    def repeat(self, identity: Hashable, values: Sequence[object]) -> None:
        module, gpu = self._module, self._gpu
        launches, session = self._repeats.get(identity), module._sessions.by_device.get(gpu)
        if launches is None or not session or module.torch._C._cuda_getDevice() != gpu:
            self.run(*values)
            if self._can_repeat and session:
                if len(self._repeats) == _MOST_REPEATS:
                    self._repeats.clear()
                self._repeats[identity] = self._record(session, values) if identity in self._repeats else None
            return
        stream = module.torch._C._cuda_getCurrentRawStream(gpu)
        for launcher, blocks in launches:
            launcher.start(stream, blocks)
