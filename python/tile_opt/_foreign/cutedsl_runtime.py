"""A CUDA runtime for CuTe DSL's host code, whose GPU is the simulator."""

import contextlib
import ctypes
import importlib.util
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cutlass.cute.testing
import cutlass.testing
from cutlass.base_dsl.compiler import Compiler
from cutlass.base_dsl.jit_executor import JitExecutor
from cutlass.cutlass_dsl import CuTeDSL
from cutlass.cutlass_dsl.cuda_jit_executor import CudaDialectJitCompiledFunction
from cutlass.utils import HardwareInfo

from tile_opt._errors import UsageError
from tile_opt._foreign.device import Device, active_device
from tile_opt._foreign.parameters import declared_parameters, encode_tensor_map, read_arguments
from tile_opt._foreign.timing import do_bench

_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4
_UNKNOWN_ERROR = 999
_TYPES = {"!llvm.ptr": ctypes.c_void_p, "i32": ctypes.c_int32, "i64": ctypes.c_int64}
_RUNTIME_FUNCTION = re.compile(
    r"llvm\.func @(_cu\w+|cuda_dialect_(?:init_library_once|assert_success))\(([^%)]*)\)(?: -> i32|\n)"
)
_Dim3 = ctypes.c_uint32 * 3


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int32), ("gap", ctypes.c_int32), ("value", ctypes.c_uint32 * 16))


class _Config(ctypes.Structure):
    _fields_ = (
        ("grid", _Dim3),
        ("block", _Dim3),
        ("shared_bytes", ctypes.c_size_t),
        ("stream", ctypes.c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("count", ctypes.c_uint32),
    )


# An exception cannot pass through the compiled host code, so it waits here.
_failures: list[BaseException] = []


class _Runtime:
    """For one compiled module. Its methods have the names of the functions that they stand for."""

    def __init__(self, ptx: str) -> None:
        self._ptx = ptx
        # A kernel's handle is its position here, plus one.
        self._kernels: list[str] = []

    def cuda_dialect_init_library_once(self, _: int, initialize: int, load: int, __: int) -> None:
        if not self._kernels:
            library = ctypes.byref(ctypes.c_void_p())
            ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(initialize)(library)
            ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)(load)(library, 0)

    def cudaGetDevice(self, result: int) -> None:
        ctypes.c_int32.from_address(result).value = 0

    def cudaDeviceGetAttribute(self, result: int, attribute: int, _: int) -> None:
        device = active_device()
        known = {
            16: device.sms,
            75: device.capability // 10,
            76: device.capability % 10,
            97: device.shared_bytes,
        }
        if attribute not in known:
            raise UsageError(f"the simulated GPU has no attribute {attribute}")
        ctypes.c_int32.from_address(result).value = known[attribute]

    def cuKernelGetAttribute(self, result: int, attribute: int, *_: int) -> None:
        """Only static shared memory is asked for, to set a limit that the simulator checks by itself."""
        if attribute != 1:
            raise UsageError(f"a simulated kernel has no attribute {attribute}")
        ctypes.c_int32.from_address(result).value = 0

    def cudaLibraryLoadData(self, result: int, *_: int) -> None:
        """The PTX is known already."""
        ctypes.c_void_p.from_address(result).value = id(self)

    def cudaFuncSetAttribute(self, *_: int) -> None:
        """Limits are checked at a launch."""

    cudaSetDevice = cudaKernelSetAttributeForDevice = cudaFuncSetAttribute

    cuTensorMapEncodeTiled = cuTensorMapEncodeIm2col = staticmethod(encode_tensor_map)

    def cuda_dialect_assert_success(self, _: int) -> None:
        """The real one ends the process, before the failure can be raised."""

    def cudaOccupancyMaxActiveBlocksPerMultiprocessor(self, result: int, *_: int) -> None:
        ctypes.c_int32.from_address(result).value = 1

    def cudaLibraryGetKernel(self, result: int, _: int, name: int) -> None:
        self._kernels.append(ctypes.string_at(name).decode())
        ctypes.c_void_p.from_address(result).value = len(self._kernels)

    def cudaLaunchKernelEx(self, config_address: int, handle: int, arguments: int) -> None:
        config, kernel = _Config.from_address(config_address), self._kernels[handle - 1]
        attributes = {each.id: each.value[:3] for each in config.attributes[: config.count]}
        active_device().launch(
            self._ptx,
            kernel,
            read_arguments(declared_parameters(self._ptx)[kernel], arguments),
            {},
            grid=list(config.grid),
            block=list(config.block),
            cluster=attributes.get(_CLUSTER_DIMENSION),
            shared_bytes=config.shared_bytes,
            cooperative=bool(attributes.get(_COOPERATIVE, [0])[0]),
        )

    def callback(self, name: str) -> Callable[..., int]:
        def call(*arguments: int) -> int:
            try:
                if not hasattr(self, name):
                    raise UsageError(f"t.simulate does not provide {name}")
                if not _failures:
                    getattr(self, name)(*arguments)
            except BaseException as failure:
                _failures.append(failure)
            return _UNKNOWN_ERROR * bool(_failures)

        return call


def _compile_and_jit(
    compiler: Any,
    module: Any,
    pipeline: str,
    shared_libs: list[str],
    return_module: bool = False,
    **options: Any,
) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        pipeline = re.sub(r"dump-ptx-path='[^']*'", "", pipeline)
        pipeline = pipeline.replace("cute-to-nvvm{", f"cute-to-nvvm{{dump-ptx-path='{folder}/kernel' ")
        compiled = compiler.compile(module, pipeline, **options)
        runtime = _Runtime("".join(path.read_text().rstrip("\0") for path in Path(folder).glob("*.ptx")))
    engine = compiler.execution_engine.ExecutionEngine(compiled, shared_libs=shared_libs)
    # The engine outlives this call, and so must what it calls.
    engine.callbacks = []
    for name, types in _RUNTIME_FUNCTION.findall(str(compiled)):
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, *(_TYPES[each] for each in types.split(", ") if each))
        engine.callbacks.append(prototype(runtime.callback(name.lstrip("_"))))
        engine.raw_register_runtime(name, ctypes.cast(engine.callbacks[-1], ctypes.c_void_p))
    return (engine, compiled) if return_module else engine


def _raising_failures(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: object, **keywords: object) -> Any:
        try:
            return function(*arguments, **keywords)
        finally:
            if _failures:
                first = _failures[0]
                _failures.clear()
                raise first from None

    return call


def _benchmark(
    callable: Callable[..., object],
    *,
    kernel_arguments: Any = None,
    workspace_generator: Any = None,
    **_: object,
) -> object:
    given = kernel_arguments or workspace_generator()
    return do_bench(lambda: callable(*given.args, **given.kwargs))


def _tvm_ffi_patches() -> Iterator[tuple[object, str, object]]:
    """A function compiled with --enable-tvm-ffi checks its tensors' device, and takes its stream from it."""
    if not importlib.util.find_spec("tvm_ffi"):
        return
    import tvm_ffi
    from cutlass._mlir.dialects import llvm
    from cutlass.base_dsl.tvm_ffi_builder.tvm_ffi_builder import TVMFFIFunctionBuilder
    from cutlass.cutlass_dsl import tvm_ffi_provider

    decode = TVMFFIFunctionBuilder.decode_param_tensor

    def decode_on_cpu(builder: Any, block: object, parameter: Any, *rest: object) -> Any:
        with mock.patch.object(parameter, "dlpack_device_type", tvm_ffi.DLDeviceType.kDLCPU):
            return decode(builder, block, parameter, *rest)

    def function_of(compiled: Any) -> Any:
        address = compiled.engine.raw_lookup(f"__tvm_ffi_{compiled.function_name}")
        return tvm_ffi.Function.__from_mlir_packed_safe_call__(address, keep_alive_object=compiled.engine)

    yield tvm_ffi_provider.TVMFFIJitCompiledFunctionBase, "_create_tvm_ffi_function", function_of
    yield TVMFFIFunctionBuilder, "decode_param_tensor", decode_on_cpu
    yield TVMFFIFunctionBuilder, "find_env_stream", lambda builder, _: llvm.mlir_zero(builder.ptr_type)
    for each in (
        tvm_ffi_provider.TVMFFIJitCompiledFunction,
        tvm_ffi_provider.TVMFFIJitCompiledFunctionWithKwargs,
    ):
        yield each, "__call__", _raising_failures(each.__call__)


@contextlib.contextmanager
def intercept(device: Device) -> Iterator[None]:
    compiled = CudaDialectJitCompiledFunction
    load = _raising_failures(compiled._load_cuda_library)
    settings = {"_arch": device.chip, "lineinfo": True, "no_cache": True, "disable_file_caching": True}
    with contextlib.ExitStack() as stack:
        for owner, name, value in (
            *((CuTeDSL._get_dsl().envar, *setting) for setting in settings.items()),
            *_tvm_ffi_patches(),
            (Compiler, "compile_and_jit", _compile_and_jit),
            (JitExecutor, "run_compiled_program", _raising_failures(JitExecutor.run_compiled_program)),
            (compiled, "num_devices", 1),
            *((module, "benchmark", _benchmark) for module in (cutlass.testing, cutlass.cute.testing)),
            # The real runtime has no library to unload later.
            (compiled, "_load_cuda_library", lambda function: load(function)[:0]),
            (HardwareInfo, "__init__", lambda *_, **__: None),
            (HardwareInfo, "get_device_multiprocessor_count", lambda _: device.sms),
            (HardwareInfo, "get_max_active_clusters", lambda _, size, *__: max(1, device.sms // size)),
        ):
            stack.enter_context(mock.patch.object(owner, name, value))
        yield
