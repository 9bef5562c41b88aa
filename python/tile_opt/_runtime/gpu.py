"""Runs a program on a GPU, through the standalone module that the compiler writes for it."""

import functools
import sys
import types
from collections.abc import Hashable, Sequence
from typing import Any

from tile_opt._compiler import request
from tile_opt._options import Options
from tile_opt._runtime.program import Program
from tile_opt._runtime.recording import Recording, record

_MOST_RECORDINGS = 256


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


def for_call_without_tensors(options: Options) -> int | None:
    """PyTorch's current GPU, unless there is none or the call is for another chip."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_available():
        return None
    gpu: int = torch.cuda.current_device()
    return gpu if options.target in (None, best_target(gpu)) else None


@functools.cache
def _load(text: str) -> Any:
    """Loaded kernels are never unloaded, since a CUDA graph may hold them."""
    module = types.ModuleType("tile_opt.launcher")
    exec(compile(text, "<tile-opt launcher>", "exec"), module.__dict__)
    return module


class Launcher:
    """For calls that differ only in addresses and scalars. Scalars that come again get a recording."""

    def __init__(self, program: Program, options: Options, gpu: int, passed: Sequence[int]) -> None:
        target = options.target or best_target(gpu)
        self._gpu, self._passed = gpu, passed
        self._module = _load(program.emit("python", [target], options))
        name = self._module.__all__[0]
        self._function = getattr(self._module, name)
        self._host_code = getattr(self._module, f"_on_{target}_{name}")
        cuda = self._module.torch._C
        self._current_gpu, self._current_stream = cuda._cuda_getDevice, cuda._cuda_getCurrentRawStream
        self._sessions = self._module._sessions
        self._can_record = True
        # None for those seen once: most scalars that do not come again at once never will.
        self._recordings: dict[Hashable, Recording | None] = {}

    def run(self, values: Sequence[object], addresses: list[int], scalars: Hashable) -> None:
        gpu = self._gpu
        recording, session = self._recordings.get(scalars), self._sessions.by_device.get(gpu)
        if recording and session and self._current_gpu() == gpu and recording.accepts(addresses):
            recording.replay(session, self._current_stream(gpu), addresses)
            return
        self._function(*[values[at] for at in self._passed])
        if scalars not in self._recordings:
            if len(self._recordings) >= _MOST_RECORDINGS:
                self._recordings.clear()
            self._recordings[scalars] = None
        elif session and self._can_record and not recording:
            recording = record(self._module, self._host_code, session, values, self._passed)
            self._recordings[scalars], self._can_record = recording, recording is not None
