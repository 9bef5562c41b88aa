"""Makes TileLang's own entry points compile with tile-opt."""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from tile_opt._options import current_options, options, restored
from tile_opt.tilelang._installed import require_tilelang
from tile_opt.tilelang._kernel import DEFAULT_CHIP, CompiledProgram, compile, target_of_gpu


def _stand_in_class(make: Callable[..., CompiledProgram]) -> type:
    """For scripts that call `tilelang.JITKernel` themselves."""

    class Maker(type):
        def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
            return make(*arguments, **keywords)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, CompiledProgram)

    return Maker("JITKernel", (), {})


@contextlib.contextmanager
def routed(target: str | None = None, *, simulate: bool = False) -> Iterator[None]:
    """Meanwhile `tilelang.jit`, `tilelang.compile` and the autotuner use tile-opt.

    With `simulate`, with no GPU, or with a `target` that is not the GPU's, the simulator stands in for it:
    PyTorch makes CPU tensors where CUDA ones are asked for.
    """
    require_tilelang()
    import tilelang

    own = target_of_gpu()
    is_simulated = simulate or not own or target not in (None, own)
    with contextlib.ExitStack() as stack:
        stack.enter_context(options(target=target))
        if is_simulated:
            from tile_opt.tilelang._simulated import simulated_gpu

            stack.enter_context(simulated_gpu(target or own or DEFAULT_CHIP))
        settings = current_options()

        def compile_instead(*arguments: Any, **keywords: Any) -> CompiledProgram:
            kernel = compile(*arguments, **keywords)
            if not is_simulated:
                # The autotuner compiles in threads of its own, and times only what has compiled.
                with restored(settings):
                    kernel.prepare()
            return kernel

        # As an attribute, `tilelang.jit` is the decorator.
        stack.enter_context(
            mock.patch.object(importlib.import_module("tilelang.jit"), "cached", compile_instead)
        )
        stack.enter_context(mock.patch.object(tilelang, "JITKernel", _stand_in_class(compile_instead)))
        # Its cache holds kernels that TileLang compiled.
        stack.enter_context(mock.patch.object(tilelang.env, "is_autotune_cache_disabled", lambda: True))
        yield
