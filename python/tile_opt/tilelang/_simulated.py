"""What a TileLang script asks of its GPU, answered for the simulator."""

import contextlib
import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from tilelang.autotuner import param, tuner
from tilelang.backend import target as targets
from tvm.target import Target

from tile_opt._errors import Error
from tile_opt._foreign import fake_cuda
from tile_opt._foreign.device import Device
from tile_opt._options import current_options, options

_SMS = 4


def _untimed(
    fn: Callable[[], object], *_: object, quantiles: Sequence[float] | None = None, **__: object
) -> Any:
    """The simulator has no clock. The function runs once, for its checks."""
    fn()
    return [math.nan] * len(quantiles) if quantiles and len(quantiles) > 1 else math.nan


def _first_that_passes(self: Any, *_: object, **__: object) -> Any:
    """Stands for `AutoTuner.run`: with nothing to time, the first config that compiles and is right wins."""
    compile_config, _elaborate = self._ensure_jit_functions()
    arguments, keywords = self._kernel_parameters or ((), {})
    configs = self.configs(*arguments, **dict(keywords)) if callable(self.configs) else self.configs
    given = {*dict(keywords), *list(self._function_parameters or ())[: len(arguments)]}
    if configs and given & configs[0].keys():
        kernel = compile_config()
        return param.AutotuneResult(func=kernel.prim_func, kernel=kernel)
    failure: Exception = Error("the autotuner has no configs")
    for config in configs:
        settings = {name: value for name, value in config.items() if name != "pass_configs"}
        try:
            kernel = compile_config(**settings, **{tuner._PASS_CONFIGS_KEY: config.get("pass_configs")})
            latency, reference = self._benchmark_target(kernel, 0, 1, 1.0, tuner._BenchmarkWorkerState())
        except (Error, AssertionError) as error:
            failure = error
            continue
        kernel.update_tuner_result(latency, config, reference)
        return param.AutotuneResult(latency, config, reference, func=kernel.prim_func, kernel=kernel)
    raise failure


@contextlib.contextmanager
def _replaced_everywhere(original: object, replacement: object) -> Iterator[None]:
    """In each of TileLang's modules that has imported it."""
    name = getattr(original, "__name__", "")
    with contextlib.ExitStack() as stack:
        for module_name, module in list(sys.modules.items()):
            if module_name.partition(".")[0] == "tilelang" and vars(module).get(name) is original:
                stack.enter_context(mock.patch.object(module, name, replacement))
        yield


@contextlib.contextmanager
def simulated_gpu(target: str) -> Iterator[None]:
    device = Device(target, current_options().sms or _SMS, {})
    devices = importlib.import_module("tilelang.utils.device")
    replacements = {
        importlib.import_module("tilelang.profiler.bench").do_bench: _untimed,
        devices.get_current_device: lambda: "cpu",
        devices.device_synchronize: lambda device=None: None,
        targets.auto_detect_target: functools.partial(dict, kind="cuda", arch=device.chip),
    }
    with contextlib.ExitStack() as stack:
        stack.enter_context(options(target=target, sms=device.sms))
        stack.enter_context(Target({"kind": "cuda", "arch": device.chip}))
        stack.enter_context(fake_cuda.intercept(device))
        stack.enter_context(mock.patch.object(tuner.AutoTuner, "run", _first_that_passes))
        for original, replacement in replacements.items():
            stack.enter_context(_replaced_everywhere(original, replacement))
        yield
