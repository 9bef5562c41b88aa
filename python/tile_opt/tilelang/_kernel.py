"""`compile`, and the kernel that it gives, which stands for TileLang's `JITKernel`."""

import math
import os
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from tile_opt._compiler import request
from tile_opt._errors import LaunchError, UsageError
from tile_opt._options import Options, current_options, restored
from tile_opt._runtime import gpu
from tile_opt._runtime.arguments import BEST_ALIGNMENT, refuse
from tile_opt._runtime.loaded import LoadedKernel
from tile_opt._runtime.program import Program
from tile_opt.tilelang._installed import require_tilelang

DEFAULT_CHIP = "sm_90a"
_H100_SMS = 132
_MOST_REMEMBERED_SHAPES = 1024


def chip_of(target: object) -> str | None:
    """Our name for one of ours or TileLang's. None leaves the choice to the tensors."""
    text = str(target)
    if arch := re.search(r"\bsm_(\d+)", text):
        return f"sm_{arch[1]}{'a' if int(arch[1]) >= 90 else ''}"
    if target is None or re.search(r"\b(auto|cuda|cutedsl)\b", text):
        return None
    raise UsageError(f"tile-opt compiles only for NVIDIA GPUs, but the target is '{text}'")


class _Converted(NamedTuple):
    tree: str
    # For each of the kernel's arguments: the position of a parameter, or a symbol of some shape or stride.
    arguments: Sequence[Any]
    program: Program
    kernel: LoadedKernel


def _sms_to_tile_for(options: Options) -> int:
    """Tile sizes are chosen anew only for Hopper, and 0 keeps the program's."""
    import torch

    own = target_of_gpu()
    if (options.target or own or DEFAULT_CHIP) != "sm_90a":
        return 0
    if options.sms or own != "sm_90a":
        return options.sms or _H100_SMS
    return int(torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count)


def _convert(func: Any, fast_math: bool, sms: int, aliases: Mapping[int, int]) -> _Converted:
    from tile_opt.tilelang._printer import print_program

    printed = print_program(func, fast_math, aliases)
    program = Program(request("tilelang", {"text": printed.text, "sms": sms}, cached=True), "<tilelang>")
    return _Converted(printed.text, printed.arguments, program, LoadedKernel(program))


@dataclass(frozen=True)
class _CallPlan:
    """What follows from the shapes of a call's arguments."""

    kernel: LoadedKernel
    # The position, shape and type of each.
    outputs: Sequence[tuple[int, Sequence[int], Any]]
    # For each argument of the compiled function, a function of all the parameters' values.
    passed: Sequence[Callable[[Mapping[int, Any]], Any]]


class CompiledProgram:
    """Call it on CUDA tensors to run it on their GPU, or on CPU tensors to simulate it."""

    def __init__(self, func: Any, out_idx: Sequence[int], chip: str | None, fast_math: bool) -> None:
        from tilelang.engine.param import KernelParam

        self.prim_func, self.out_idx, self._chip = func, list(out_idx), chip
        self.params = [
            KernelParam.from_buffer(func.buffer_map[p]) if p in func.buffer_map else KernelParam.from_var(p)
            for p in func.params
        ]
        self.latency: float | None = None
        self.config: Mapping[str, Any] | None = None
        self.ref_latency: float | None = None
        self._fast_math, self._sms = fast_math, _sms_to_tile_for(self._options())
        self._plain = _convert(func, fast_math, self._sms, {})
        self._inputs = [at for at in range(len(self.params)) if at not in self.out_idx]
        self._plans: dict[Hashable, _CallPlan] = {}

    def _options(self) -> Options:
        options = current_options()
        return options._replace(target=self._chip) if self._chip else options

    def _plan(self, given: dict[int, Any], views: Sequence[Hashable]) -> _CallPlan:
        from tile_opt.tilelang._arguments import as_passed, output_shape, solve_call, torch_dtype

        func = self.prim_func
        symbols = solve_call(func, given)
        buffers = [func.buffer_map.get(parameter) for parameter in func.params]

        def source_of(argument: Any) -> Callable[[Mapping[int, Any]], Any]:
            if not isinstance(argument, int):
                value = symbols.value(argument)
                return lambda _: value
            buffer = buffers[argument]
            if argument in given and given[argument] is None:
                name = (func.params[argument] if buffer is None else buffer).name
                raise refuse(name, "is None, but the kernel uses it")
            view = None if buffer is None else as_passed(buffer)
            return (lambda values: view(values[argument])) if view else lambda values: values[argument]

        outputs = [(at, output_shape(symbols, buffers[at]), torch_dtype(buffers[at])) for at in self.out_idx]
        firsts = [self._inputs[views.index(view)] for view in views]
        aliases = {
            at: first
            for at, first in zip(self._inputs, firsts, strict=True)
            if at != first and buffers[at] is not None and given[at] is not None
        }
        converted = _convert(func, self._fast_math, self._sms, aliases) if aliases else self._plain
        return _CallPlan(converted.kernel, outputs, [source_of(argument) for argument in converted.arguments])

    def __call__(self, *values: Any) -> Any:
        import torch

        if len(values) != len(self._inputs):
            raise LaunchError(f"the kernel takes {len(self._inputs)} arguments, but got {len(values)}")
        given = dict(zip(self._inputs, values, strict=True))
        kinds = [
            (v.shape, v.stride(), v.dtype)
            if isinstance(v, torch.Tensor)
            else v
            if type(v) is int
            else type(v)
            for v in values
        ]
        views = [
            (v.data_ptr(), kind) if isinstance(v, torch.Tensor) else None
            for v, kind in zip(values, kinds, strict=True)
        ]
        # A tensor that is passed twice becomes one argument, so that it may be updated in place.
        key = (*kinds, *map(views.index, views))
        plan = self._plans.get(key)
        if not plan:
            if len(self._plans) == _MOST_REMEMBERED_SHAPES:
                self._plans.clear()
            plan = self._plans[key] = self._plan(given, views)
        if plan.outputs:
            devices = (value.device for value in values if isinstance(value, torch.Tensor))
            device = next(devices, None) or ("cuda" if torch.cuda.is_available() else "cpu")
            for at, shape, dtype in plan.outputs:
                given[at] = torch.empty(shape, dtype=dtype, device=device)
        with restored(self._options()):
            plan.kernel(*[source(given) for source in plan.passed])
        results = [given[at] for at in self.out_idx]
        return results[0] if len(results) == 1 else results or None

    @property
    def target(self) -> Any:
        from tvm.target import Target

        return Target({"kind": "cuda", "arch": self._options().target or target_of_gpu() or DEFAULT_CHIP})

    @property
    def adapter(self) -> "CompiledProgram":
        return self

    @property
    def torch_function(self) -> "CompiledProgram":
        return self

    def _emit(self, backend: str) -> str:
        """For tensors whose addresses and run-time extents are multiples of 16."""
        from tile_opt._dtypes import dtype_of_ir

        def alignment(declared: Mapping[str, Any]) -> int:
            dtype = dtype_of_ir(declared["type"])
            if declared["kind"] != "tensor" or not dtype:
                return 0
            strides = declared["strides"][:-1] if "strides" in declared else declared["shape"][1:][-1:]
            return math.gcd(BEST_ALIGNMENT, *(dtype.itemsize * (stride or 0) for stride in strides))

        options = self._options()
        target = options.target or target_of_gpu()
        declared = self._plain.program.ask("signature", Options())["arguments"]
        program = replace(self._plain.program, alignments=tuple(map(alignment, declared)))
        return program.emit(backend, [target] if target else [], options)

    def prepare(self) -> None:
        """Compiles to a cubin now, and not at the first call."""
        self._emit("python")

    def tree(self) -> str:
        """The program in the `tilelang` dialect."""
        return self._plain.tree

    def ir(self) -> str:
        """The program in the tile language."""
        text: str = self._plain.program.ask("print", current_options())
        return text

    def explain(self) -> str:
        """The schedule that the compiler chose, and what bounds its speed."""
        return self._emit("schedule")

    def get_kernel_source(self, kernel_only: bool = True) -> str:
        """PTX, where TileLang has CUDA."""
        return self._emit("ptx")

    @property
    def kernel_source(self) -> str:
        return self.get_kernel_source()

    def get_host_source(self) -> str:
        """The launcher, in Python."""
        return self._emit("python")

    def show_source(self, which: str = "kernel") -> None:
        print(self.get_host_source() if which == "host" else self.get_kernel_source())

    def export_ptx(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.get_kernel_source())

    def get_profiler(self, tensor_supply_type: Any = None) -> Any:
        from tilelang import TensorSupplyType
        from tilelang.profiler import Profiler

        supply = TensorSupplyType.Auto if tensor_supply_type is None else tensor_supply_type
        return Profiler(self.params, self.out_idx, supply).with_default_adapter(self)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return self.get_profiler().run_once(func)

    def update_tuner_result(
        self, latency: float, config: Mapping[str, Any], ref_latency: float | None
    ) -> "CompiledProgram":
        self.latency, self.config, self.ref_latency = latency, config, ref_latency
        return self

    def get_tuner_result(self) -> dict[str, Any]:
        if self.latency is None:
            raise UsageError("this kernel has not been tuned")
        return {"latency": self.latency, "config": self.config, "ref_latency": self.ref_latency}


def target_of_gpu() -> str | None:
    import torch

    return gpu.best_target(torch.cuda.current_device()) if torch.cuda.is_available() else None


def _output_positions(out_idx: Sequence[int] | int | None, func: Any) -> list[int]:
    given = [out_idx] if isinstance(out_idx, int) else list(out_idx or ())
    count = len(func.params)
    for at in given:
        if not -count <= at < count or func.params[at % count] not in func.buffer_map:
            raise UsageError(f"out_idx {at} names no tensor among the program's {count} parameters")
    return [int(at) % count for at in given]


def compile(
    func: Any = None,
    out_idx: Sequence[int] | int | None = None,
    execution_backend: str | None = None,
    target: object = None,
    target_host: object = None,
    verbose: bool | None = None,
    pass_configs: Mapping[Any, Any] | None = None,
    compile_flags: Sequence[str] | str | None = None,
) -> CompiledProgram:
    """`tilelang.compile`, for a `PrimFunc`. Of the pass configs and flags, only fast math has an effect."""
    require_tilelang()
    import tilelang

    if not isinstance(func, tilelang.tvm.tirx.PrimFunc):
        raise UsageError(f"compile takes a TileLang PrimFunc, but got {type(func).__name__}")
    own = func.attrs or {}
    configs = {**own.get("tilelang_pass_configs", {}), **(pass_configs or {})}
    configs = {getattr(name, "value", name): value for name, value in configs.items()}
    flags = [own.get("tilelang_compile_flags"), compile_flags, configs.get("tl.device_compile_flags")]
    fast_math = bool(configs.get("tl.enable_fast_math")) or "use_fast_math" in str(flags)
    outputs = _output_positions(own.get("tilelang_out_idx") if out_idx is None else out_idx, func)
    return CompiledProgram(func, outputs, chip_of(target), fast_math)
