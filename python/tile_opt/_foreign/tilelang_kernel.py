"""TileLang's kernels, compiled by TileLang and nvcc, with the simulator as their GPU."""

import contextlib
import functools
import importlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import tilelang
import torch
from tilelang import tvm
from tilelang.autotuner.param import AutotuneResult
from tilelang.autotuner.tuner import _PASS_CONFIGS_KEY, AutoTuner
from tilelang.contrib import nvcc
from tilelang.engine.param import KernelParam
from tilelang.profiler import Profiler
from tilelang.transform.pass_config import normalize_pass_configs

from tile_opt._errors import LaunchError, UsageError
from tile_opt._foreign.device import Device, active_device
from tile_opt._foreign.tilelang_host import HostRun
from tile_opt._foreign.timing import do_bench
from tile_opt._runtime.arguments import refuse


def _target(chip: str) -> Any:
    return tvm.target.Target({"kind": "cuda", "arch": chip})


def _torch_dtype(buffer: Any) -> Any:
    return KernelParam.from_buffer(buffer).torch_dtype()


def _bind(run: HostRun, buffer: Any, tensor: Any) -> None:
    """Gives the symbols in the buffer's shape and strides their values, and checks the rest."""
    name = buffer.name
    if not isinstance(tensor, torch.Tensor):
        raise refuse(name, f"must be a tensor, but is {type(tensor).__name__}")
    packing = max(1, 8 * tensor.element_size() // buffer.dtype.bits) if buffer.dtype.bits in (4, 2) else 1
    if packing == 1 and tensor.dtype != _torch_dtype(buffer):
        raise refuse(name, f"must be {buffer.dtype}, but is {tensor.dtype}")
    if not buffer.strides and not tensor.is_contiguous():
        raise refuse(name, "must be contiguous")
    shape = [*tensor.shape[:-1], *(n * packing for n in tensor.shape[-1:])]
    strides = [*(n * packing for n in tensor.stride()[:-1]), *tensor.stride()[-1:]]
    if len(shape) != len(buffer.shape) or not all(map(run.unify, buffer.shape, shape)):
        raise refuse(name, f"must have the shape {list(buffer.shape)}, but has {shape}")
    if not all(
        run.unify(wanted, n) or extent <= 1
        for wanted, n, extent in zip(buffer.strides, strides, shape, strict=False)
    ):
        raise refuse(name, f"must have the strides {list(buffer.strides)}, but has {strides}")
    run.add_tensor(buffer, tensor)


class _Kernel:
    """Stands for a `JITKernel`."""

    latency = ref_latency = math.nan
    config: Mapping[str, Any] | None = None

    def __init__(
        self,
        func: Any,
        out_idx: Sequence[int] | int | None = None,
        pass_configs: Mapping[str, Any] | None = None,
        compile_flags: list[str] | str | None = None,
        **_: object,
    ) -> None:
        self.prim_func, self._flags = func, compile_flags
        outputs = [out_idx] if isinstance(out_idx, int) else out_idx or []
        self.out_idx = [at % len(func.params) for at in outputs]
        self.pass_configs = {**normalize_pass_configs(pass_configs), "tl.emit_line_directives": 2}
        self._lowered = functools.cache(self._lower)
        self._ptx = functools.cache(self._compile)

    def _lower(self, chip: str) -> Any:
        target = _target(chip)
        with tvm.transform.PassContext(opt_level=3, config=self.pass_configs), target:
            return tilelang.lower(self.prim_func, target=target)

    def _compile(self, chip: str) -> str:
        flags = [
            *nvcc.default_compile_options(self.pass_configs.get("tl.device_compile_flags")),
            *nvcc.default_compile_options(self._flags),
            *["--use_fast_math"] * bool(self.pass_configs.get("tl.enable_fast_math")),
        ]
        return bytes(nvcc.compile_cuda(self._lowered(chip).kernel_source, "ptx", chip, flags)).decode()

    def get_kernel_source(self, *_: object, **__: object) -> str:
        return str(self._lowered(active_device().chip).kernel_source)

    kernel_source = property(get_kernel_source)

    @property
    def params(self) -> list[Any]:
        buffers = self.prim_func.buffer_map
        return [
            KernelParam.from_buffer(buffers[each]) if each in buffers else KernelParam.from_var(each)
            for each in self.prim_func.params
        ]

    def get_profiler(self, tensor_supply_type: Any = tilelang.TensorSupplyType.Auto) -> Any:
        return Profiler(self.params, self.out_idx, tensor_supply_type, self)

    def fits(self) -> bool:
        functions = self._lowered(active_device().chip).device_mod.functions.values()
        needs = [int(function.attrs.get("dyn_shared_memory_buf", 0)) for function in functions]
        return max(needs, default=0) <= active_device().shared_bytes

    def __call__(self, *values: Any) -> Any:
        artifact, ptx = self._lowered(active_device().chip), self._ptx(active_device().chip)
        parameters, buffers = list(self.prim_func.params), self.prim_func.buffer_map
        inputs = [parameter for at, parameter in enumerate(parameters) if at not in self.out_idx]
        if len(values) != len(inputs):
            raise LaunchError(f"the kernel takes {len(inputs)} arguments, but got {len(values)}")
        run = HostRun(active_device(), ptx, artifact.device_mod)
        pairs = list(zip(inputs, values, strict=True))
        run.values |= {parameter.name: value for parameter, value in pairs if parameter not in buffers}
        for parameter, value in pairs:
            if parameter in buffers and value is None:
                run.values[buffers[parameter].data.name] = 0
            elif parameter in buffers:
                _bind(run, buffers[parameter], value)
        results = []
        for buffer in (buffers[parameters[at]] for at in self.out_idx):
            shape = [run.evaluate(extent) for extent in buffer.shape]
            if buffer.dtype.bits == 4:
                shape[-1] //= 2
            results.append(torch.empty(shape, dtype=_torch_dtype(buffer)))
            run.add_tensor(buffer, results[-1])
        run.run(artifact.host_mod)
        return results[0] if len(results) == 1 else results or None


def _take_first_that_fits(tuner: Any, *_: object, **__: object) -> Any:
    """In place of tuning, whose winners would be kept for real GPUs too."""
    values, keywords = tuner._kernel_parameters or ((), ())
    configs = tuner.configs(*values, **dict(keywords)) if callable(tuner.configs) else tuner.configs
    given = {*list(tuner._function_parameters or ())[: len(values)], *dict(keywords)}
    # As in TileLang, a call that gives a tunable argument is not tuned.
    candidates = [{}] if configs and given & configs[0].keys() else configs
    compile_with, _elaborate = tuner._ensure_jit_functions()
    failure = None
    for config in candidates:
        arguments = {name: value for name, value in config.items() if name != "pass_configs"}
        try:
            kernel = compile_with(**arguments, **{_PASS_CONFIGS_KEY: config.get("pass_configs")})
            if kernel.fits():
                kernel.config = config
                return AutotuneResult(
                    math.nan, config, math.nan, kernel.kernel_source, kernel.prim_func, kernel
                )
        except Exception as error:
            failure = error
    raise failure or UsageError("none of the configs fits the chip's shared memory")


@contextlib.contextmanager
def intercept(device: Device) -> Iterator[None]:
    with (
        # As an attribute, `tilelang.jit` is the decorator.
        mock.patch.object(importlib.import_module("tilelang.jit"), "cached", _Kernel),
        mock.patch("tilelang.backend.target.auto_detect_target", lambda: _target(device.chip)),
        mock.patch.object(AutoTuner, "run", _take_first_that_fits),
        mock.patch("tilelang.profiler.do_bench", do_bench),
        mock.patch("tilelang.profiler.bench.do_bench", do_bench),
    ):
        yield
