from __future__ import annotations

import base64
import ctypes
import functools
import math
import numbers
import operator
import struct
import threading
import zlib
from builtins import bytearray as _bytearray
from builtins import sum as _sum
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import torch

_MAX_EXTENT = 2**31 - 1
_MAP_BYTES = 128
_MAX_DYNAMIC_SHARED_BYTES = 8
_PROMOTE_128_BYTES = 2
_STAND_IN_BYTES = 16
# A CUlaunchConfig up to its stream, the rest of it, and a CUlaunchAttribute that holds an int.
_LAUNCH_SHAPE = struct.Struct("<7I4xQ")
_LAUNCH_ATTRIBUTES = struct.Struct("<QI4x")
_LAUNCH_ATTRIBUTE = struct.Struct("<i4xi60x")


class _Kernel(NamedTuple):
    name: str
    threads: int
    shared_bytes: int
    # A struct format that puts each parameter in a slot of _MAP_BYTES.
    slots: str
    # The CUlaunchAttributeID of each launch attribute that is set to 1.
    attributes: tuple[int, ...] = ()


class _Program(NamedTuple):
    target: str
    capability: int
    # Whether the code runs on all "later" chips, on those of its "family", or on one "chip".
    portability: str
    kernels: tuple[_Kernel, ...]
    # Gives a kernel's PTX, its cubin and its symbol in both.
    code: Callable[[str], tuple[bytes, bytes, str]]

    def is_in_family(self, capability: int) -> bool:
        return self.capability // 10 == capability // 10

    def runs_on(self, capability: int) -> bool:
        if self.portability == "chip":
            return self.capability == capability
        return self.capability <= capability and (
            self.portability == "later" or self.is_in_family(capability)
        )


# Filled in at the end of the module.
_PROGRAMS: tuple[_Program, ...] = ()
_OPS: tuple[tuple[str, Callable[..., None], str, tuple[str, ...]], ...] = ()
_RENAMED: dict[str, Callable[..., None]] = {}


class _TensorSpec:
    """What an argument must be; without strides, row-major. Not a tuple, so that it hashes quickly."""

    def __init__(
        self,
        name: str,
        dtypes: tuple[torch.dtype | None, ...],
        rank: int,
        fixed_extents: tuple[tuple[int, int], ...],
        strides: tuple[int | None, ...] | None,
        align: int,
        written: bool,
    ) -> None:
        self.name, self.dtypes, self.rank = name, dtypes, rank
        self.fixed_extents, self.strides, self.align, self.written = fixed_extents, strides, align, written


def _dtypes(*names: str) -> tuple[torch.dtype | None, ...]:
    return tuple(getattr(torch, name, None) for name in names)


@functools.cache
def _driver() -> ctypes.CDLL:
    """Calls declare no argument types, which is faster, so anything wider than an int is a c_void_p."""
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise RuntimeError(f"the CUDA driver was not found: {error}") from None


def _check(status: int, action: str) -> None:
    if status:
        text = ctypes.c_char_p(b"unknown")
        _driver().cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"{action} failed: {(text.value or b'unknown').decode()} (CUDA error {status})")


def _refuse(name: str, problem: str, error: type[Exception] = ValueError) -> NoReturn:
    raise error(f"argument '{name}' {problem}")


def _embedded(*packed: str) -> Callable[[str], tuple[bytes, bytes, str]]:
    ptx, cubin = (zlib.decompress(base64.b64decode(text)) for text in packed)
    return lambda name: (ptx, cubin, name)


class _Device:
    """A GPU's primary context, with the kernels of the best target that it runs."""

    def __init__(self, index: int) -> None:
        properties = torch.cuda.get_device_properties(index)
        capability = 10 * properties.major + properties.minor
        shared_bytes = getattr(properties, "shared_memory_per_block_optin", math.inf)
        fitting = [
            choice
            for choice, program in enumerate(_PROGRAMS)
            if program.runs_on(capability)
            and all(kernel.shared_bytes <= shared_bytes for kernel in program.kernels)
        ]
        if not fitting:
            built = ", ".join(program.target for program in _PROGRAMS)
            raise RuntimeError(
                f"kernels built for {built} cannot run on the {properties.name} (sm_{capability})"
            )
        self.index = index
        self.capability: int = capability
        self.choice = fitting[0]
        self.program = _PROGRAMS[self.choice]
        self.multiprocessors: int = properties.multi_processor_count
        self.context = ctypes.c_void_p()
        driver, device = _driver(), ctypes.c_int()
        _check(driver.cuInit(0), "cuInit")
        _check(driver.cuDeviceGet(ctypes.byref(device), index), "cuDeviceGet")
        _check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(self.context), device), "opening the GPU")
        _check(driver.cuCtxPushCurrent_v2(self.context), "opening the GPU")
        try:
            self.handles = self._load() if self.program.kernels else []
        finally:
            driver.cuCtxPopCurrent_v2(None)

    def _load(self) -> list[ctypes.c_void_p]:
        driver = _driver()
        tries_cubin = self.program.is_in_family(self.capability)
        modules: dict[bytes, ctypes.c_void_p] = {}
        handles = [ctypes.c_void_p() for _ in self.program.kernels]
        for handle, kernel in zip(handles, self.program.kernels, strict=True):
            ptx, cubin, symbol = self.program.code(kernel.name)
            module = modules.setdefault(cubin, ctypes.c_void_p())
            # A chip of another family, or a driver that refuses the cubin, compiles the PTX.
            if not module and not (tries_cubin and driver.cuModuleLoadData(ctypes.byref(module), cubin) == 0):
                _check(driver.cuModuleLoadData(ctypes.byref(module), ptx), "loading the PTX")
            status = driver.cuModuleGetFunction(ctypes.byref(handle), module, symbol.encode())
            _check(status, f"loading {kernel.name}")
            status = driver.cuFuncSetAttribute(handle, _MAX_DYNAMIC_SHARED_BYTES, kernel.shared_bytes)
            _check(status, f"reserving shared memory for {kernel.name}")
        return handles


_device = functools.lru_cache(maxsize=None)(_Device)


class _Launcher:
    """One thread's parameter buffer for one kernel."""

    def __init__(self, kernel: _Kernel, handle: ctypes.c_void_p) -> None:
        self.name, self.threads, self.shared_bytes, slots, attributes = kernel
        self.handle = handle
        self.slots = struct.Struct(slots)
        self.buffer = ctypes.create_string_buffer(self.slots.size + 1)
        starts = range(
            ctypes.addressof(self.buffer), ctypes.addressof(self.buffer) + self.slots.size, _MAP_BYTES
        )
        self.pointers = (ctypes.c_void_p * (len(starts) + 1))(*starts)
        self.launch = _driver().cuLaunchKernelEx
        self.attributes = ctypes.create_string_buffer(
            b"".join(_LAUNCH_ATTRIBUTE.pack(attribute, 1) for attribute in attributes)
        )
        self.config_end = _LAUNCH_ATTRIBUTES.pack(ctypes.addressof(self.attributes), len(attributes))

    def __call__(self, stream: int, blocks: int, *parameters: object) -> None:
        if not 0 < blocks <= _MAX_EXTENT:
            if blocks:
                raise ValueError(f"the grid of '{self.name}' has more than {_MAX_EXTENT} blocks")
            return
        self.slots.pack_into(self.buffer, 0, *parameters)
        shape = _LAUNCH_SHAPE.pack(blocks, 1, 1, self.threads, 1, 1, self.shared_bytes, stream)
        status = self.launch(shape + self.config_end, self.handle, self.pointers, None)
        if status:
            _check(status, f"launching {self.name}")


class _Layout:
    """The shape and strides that kernels see."""

    def __init__(
        self,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        item_bytes: int,
        span_bytes: int,
        has_gaps: bool,
    ) -> None:
        self.shape, self.strides, self.item_bytes = shape, strides, item_bytes
        self.span_bytes, self.has_gaps = span_bytes, has_gaps
        # Views with gaps may interleave without sharing an element, so only their first byte is certain.
        self.certain_bytes = 1 if has_gaps else span_bytes

    def overlaps(self, other: _Layout) -> tuple[int, int]:
        """The least and the greatest distance from this one's address to the other's at which they do."""
        if self.span_bytes and other.span_bytes:
            return 1 - other.certain_bytes, self.certain_bytes - 1
        return 1, 0


@functools.lru_cache(maxsize=4096)
def _layout(spec: _TensorSpec, dtype: torch.dtype, shape: tuple[int, ...], given: tuple[int, ...]) -> _Layout:
    """Checks all but the address. The stride of an axis with one element is arbitrary, so it is replaced."""
    name = spec.name
    if dtype not in spec.dtypes:
        _refuse(name, f"must have dtype {spec.dtypes[0]}, but has {dtype}", TypeError)
    if len(shape) != spec.rank:
        _refuse(name, f"must have rank {spec.rank}, but has shape {tuple(shape)}")
    for axis, extent in spec.fixed_extents:
        if shape[axis] != extent:
            _refuse(name, f"must have extent {extent} on axis {axis}, but has shape {tuple(shape)}")
    count = math.prod(shape)
    strides: list[int] = []
    last = 0
    for axis, extent in enumerate(shape):
        if extent > _MAX_EXTENT:
            _refuse(name, f"has extent {extent} on axis {axis}, outside 0 to {_MAX_EXTENT}")
        want = math.prod(shape[axis + 1 :]) if spec.strides is None else spec.strides[axis]
        stride = given[axis] if count and extent != 1 else want or 0
        if want is not None and stride != want:
            reason = " (row-major)" if spec.strides is None else ""
            _refuse(name, f"must have stride {want} on axis {axis}{reason}, but has {stride}")
        if count and extent != 1 and stride == 0 and spec.written:
            _refuse(name, f"is written, so it may not repeat elements (stride 0 on axis {axis})")
        stride_bytes = stride * dtype.itemsize
        if count and axis < spec.rank - 1 and stride_bytes % spec.align:
            problem = f"its stride on axis {axis} is {stride_bytes} bytes"
            _refuse(name, f"must be aligned to {spec.align} bytes, but {problem}")
        strides.append(stride)
        last += (extent - 1) * stride
    span = last + 1 if count else 0
    return _Layout(tuple(shape), tuple(strides), dtype.itemsize, span * dtype.itemsize, span != count)


class _Tensor:
    """A checked argument or a workspace."""

    __slots__ = ("address", "layout", "name", "value")

    def __init__(self, spec: _TensorSpec, value: torch.Tensor, device: int) -> None:
        self.name, self.value = spec.name, value
        if not isinstance(value, torch.Tensor):
            _refuse(spec.name, f"must be a tensor, but is {type(value).__name__}", TypeError)
        if not value.is_cuda or value.get_device() != device:
            _refuse(spec.name, f"must be on cuda:{device}, but is on {value.device}")
        self.layout = _layout(spec, value.dtype, value.shape, value.stride())
        self.address = value.data_ptr()
        if self.address % spec.align and self.layout.span_bytes:
            problem = f"its address is {self.address % spec.align} past a multiple of that"
            _refuse(spec.name, f"must be aligned to {spec.align} bytes, but {problem}")

    def apart_from(self, other: _Tensor) -> None:
        least, most = self.layout.overlaps(other.layout)
        if least <= other.address - self.address <= most:
            _refuse(self.name, f"is written, so it may not overlap argument '{other.name}'")

    def clear(self) -> None:
        self.value.view(-1).view(torch.uint8).zero_()


class _MapPatch(NamedTuple):
    """A bit that the driver sets wrongly in the maps of small tensors."""

    clear_bit: int
    below_bytes: int
    last_capability: int


class _MapSpec:
    """Axes and box are innermost first, as the driver takes them."""

    def __init__(
        self,
        data_type: int,
        swizzle: int,
        axes: tuple[int, ...],
        box: tuple[int, ...],
        patch: _MapPatch | None = None,
    ) -> None:
        self.data_type, self.swizzle, self.axes = data_type, swizzle, axes
        self.box, self.patch = box, patch

    def span_bytes(self, layout: _Layout) -> int:
        last = _sum((layout.shape[axis] - 1) * layout.strides[axis] for axis in self.axes)
        return (last + 1) * layout.item_bytes if layout.span_bytes else 0


@functools.lru_cache(maxsize=4096)
def _map_arguments(spec: _MapSpec, layout: _Layout) -> tuple[object, ...]:
    """Those of cuTensorMapEncodeTiled that follow the address."""
    rank = len(spec.axes)
    empty = layout.span_bytes == 0
    extents = [1 if empty else layout.shape[axis] for axis in spec.axes]
    strides = [
        _STAND_IN_BYTES if empty else layout.strides[axis] * layout.item_bytes for axis in spec.axes[1:]
    ]
    return (
        struct.pack(f"{rank}Q", *extents),
        struct.pack(f"{rank}Q", *strides, 0),
        struct.pack(f"{rank}I", *spec.box),
        struct.pack(f"{rank}I", *[1] * rank),
        *(0, spec.swizzle, _PROMOTE_128_BYTES, 0),
    )


class _Session:
    """What one thread needs to run host code on one GPU."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.device = _device(index)
        self.launchers = [
            _Launcher(*pair) for pair in zip(self.device.program.kernels, self.device.handles, strict=True)
        ]
        # PyTorch's allocator reuses memory in stream order, so these need only outlive the launch calls.
        self.temporaries: list[torch.Tensor] = []
        self.scratch = ctypes.create_string_buffer(2 * _MAP_BYTES)
        self.map = (ctypes.c_char * _MAP_BYTES).from_buffer(
            self.scratch, -ctypes.addressof(self.scratch) % _MAP_BYTES
        )
        self.encode = functools.lru_cache(maxsize=4096)(self._encode)
        # A thread that has not used CUDA yet has no context, although PyTorch names a current device.
        current = ctypes.c_void_p()
        _check(_driver().cuCtxGetCurrent(ctypes.byref(current)), "cuCtxGetCurrent")
        if not current and torch.cuda.current_device() == index:
            _check(_driver().cuCtxSetCurrent(self.device.context), "making the GPU current")

    def _encode(self, spec: _MapSpec, address: int, layout: _Layout) -> bytes:
        head = (self.map, spec.data_type, len(spec.axes), ctypes.c_void_p(address))
        _check(
            _driver().cuTensorMapEncodeTiled(*head, *_map_arguments(spec, layout)), "cuTensorMapEncodeTiled"
        )
        encoded, patch = _bytearray(self.map.raw), spec.patch
        if (
            patch
            and self.device.capability <= patch.last_capability
            and spec.span_bytes(layout) < patch.below_bytes
        ):
            encoded[patch.clear_bit // 8] &= ~(1 << patch.clear_bit % 8)
        return bytes(encoded)

    def workspace(self, spec: _TensorSpec, *shape: int) -> _Tensor:
        if not all(0 <= extent <= _MAX_EXTENT for extent in shape):
            _refuse(spec.name, f"has shape {shape}, with an extent outside 0 to {_MAX_EXTENT}")
        value = torch.empty(shape, dtype=spec.dtypes[0], device=f"cuda:{self.index}")
        self.temporaries.append(value)
        return _Tensor(spec, value, self.index)

    def tensor_map(self, spec: _MapSpec, tensor: _Tensor) -> bytes:
        if tensor.layout.span_bytes:
            return self.encode(spec, tensor.address, tensor.layout)
        # The driver cannot describe an empty tensor. One zero in fresh memory behaves the same.
        zero = torch.zeros(_STAND_IN_BYTES, dtype=torch.uint8, device=f"cuda:{self.index}")
        self.temporaries.append(zero)
        return self.encode(spec, zero.data_ptr(), tensor.layout)


class _Sessions(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, _Session] = {}


_sessions = _Sessions()


def _call(versions: tuple[Callable[..., None], ...], name: str, first: object, *values: object) -> None:
    """Runs the version of a function that suits the device of its first tensor, on that device's stream."""
    if not name:
        index = torch.cuda.current_device()
    elif not isinstance(first, torch.Tensor):
        _refuse(name, f"must be a tensor, but is {type(first).__name__}", TypeError)
    elif not first.is_cuda:
        _refuse(name, f"must be on a CUDA device, but is on {first.device}")
    else:
        index = first.get_device()
    session = _sessions.by_device.get(index)
    if session is None:
        session = _sessions.by_device[index] = _Session(index)
    stream = torch._C._cuda_getCurrentRawStream(index)
    switches = torch._C._cuda_getDevice() != index
    if switches:
        _check(_driver().cuCtxPushCurrent_v2(session.device.context), "making the GPU current")
    try:
        versions[session.device.choice](session, stream, *values)
    finally:
        if switches:
            _driver().cuCtxPopCurrent_v2(None)
        session.temporaries.clear()


def _wrap(value: int, bits: int) -> int:
    """Integers are kept signed, except that an i1 is 0 or 1."""
    half = 1 << bits - 1
    return value & 1 if bits == 1 else (value + half & 2 * half - 1) - half


def _integer(name: str, value: object, bits: int) -> int:
    if not hasattr(value, "__index__"):
        _refuse(name, f"must be an integer, but is {type(value).__name__}", TypeError)
    number = operator.index(value)
    if not -(1 << bits - 1) <= number < 1 << bits:
        _refuse(name, f"is {number}, which does not fit in {bits} bits")
    return _wrap(number, bits)


def _real(name: str, value: object) -> float:
    if not isinstance(value, (float, numbers.Real)):
        _refuse(name, f"must be a number, but is {type(value).__name__}", TypeError)
    return float(value)


def _f32(value: float) -> float:
    return ctypes.c_float(value).value


def _saturate(value: float, bits: int) -> int:
    limit = 1 << bits - 1
    return 0 if math.isnan(value) else int(max(-limit, min(value, limit - 1)))


def _to_float(value: int, bits: int) -> float:
    """A double on the way to an f32 would round twice, so the bits that it lacks become one sticky bit."""
    return float(value & ~0xFFF | 0x800 if bits == 32 and abs(value) >= 2**53 and value & 0xFFF else value)


def _narrow_bits(value: float, dtype_name: str) -> int:
    """The bits of a 16- or 8-bit float. The 8-bit ones saturate, as they do in kernels."""
    dtype = getattr(torch, dtype_name)
    number = torch.tensor([value], dtype=torch.float64, device="cpu")
    if dtype.itemsize == 1:
        number = number.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return int.from_bytes(bytes(number.to(dtype).view(torch.uint8).tolist()), "little")


def _divisor(value: int) -> int:
    if value == 0:
        raise ValueError("the host part divides by zero")
    return value


def _quotient(a: int, b: int) -> int:
    """Rounds toward zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _float_quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _loop(start: int, end: int, step: int) -> range:
    if step <= 0:
        raise ValueError(f"a loop of the host part has step {step}, which is not positive")
    return range(start, end, step)


def register_ops(namespace: str) -> None:
    """Registers each function as `torch.ops.<namespace>.<function>`, which `torch.compile` can trace."""
    for name, function, schema, written in _OPS:
        op = torch.library.custom_op(f"{namespace}::{name}", function, mutates_args=written, schema=schema)
        op.register_fake(lambda *values: None)


def __getattr__(name: str) -> Callable[..., None]:
    """Gives the functions whose names in the source could not be used in Python."""
    if name in _RENAMED:
        return _RENAMED[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
