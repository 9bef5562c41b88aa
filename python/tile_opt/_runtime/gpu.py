"""Runs a program on a GPU, through the standalone module that the compiler writes for it."""

import functools
import types
from collections.abc import Callable

from tile_opt._compiler import request
from tile_opt._options import Options
from tile_opt._runtime.program import Program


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
def _load(text: str) -> Callable[..., None]:
    """Loaded kernels are never unloaded, since a CUDA graph may hold them."""
    module = types.ModuleType("tile_opt.launcher")
    exec(compile(text, "<tile-opt launcher>", "exec"), module.__dict__)
    function: Callable[..., None] = getattr(module, module.__all__[0])
    return function


def launcher(program: Program, options: Options, gpu: int) -> Callable[..., None]:
    return _load(program.emit("python", [options.target or best_target(gpu)], options))
