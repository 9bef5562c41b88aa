"""What a kernel needs to know of the tensors and scalars that it is called on."""

import math
import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tile_opt._dtypes import DType, find_dtype, uint8
from tile_opt._errors import LaunchError

# No access is wider, so nothing gains from more.
BEST_ALIGNMENT = 16


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def refuse(name: str, problem: str) -> LaunchError:
    return LaunchError(f"argument '{name}' {problem}")


@dataclass(frozen=True)
class TensorView:
    """Strides count elements."""

    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    # The index of its GPU, or None for the host's memory.
    gpu: int | None
    # Of an array that is passed as a dense copy: its own address and strides.
    original: tuple[int, ...] = ()

    @property
    def span_bytes(self) -> int:
        """From the first element's start to the last one's end."""
        last = sum((extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else (last + 1) * self.dtype.itemsize

    def alignment(self, strides: Sequence[int]) -> int:
        """Of the address and all but the last of these strides. An empty tensor's address does not matter."""
        outer = (stride * self.dtype.itemsize for stride in strides[:-1])
        return math.gcd(BEST_ALIGNMENT, 0 if 0 in self.shape else self.address, *outer)


Argument = TensorView | bool | int | float


def is_large(integer: int) -> bool:
    return not -(1 << 31) <= integer < 1 << 31


def has_large_integers(arguments: Sequence[Argument | None]) -> bool:
    extents = (n for view in arguments if isinstance(view, TensorView) for n in view.shape)
    return any(is_large(n) for n in (*arguments, *extents) if isinstance(n, int))


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def needs_copy(value: object) -> bool:
    """Whether this is a NumPy view that no GPU could read: reversed, or a field of a packed record."""
    if not isinstance(value, np.ndarray):
        return False
    return not value.flags.aligned or any(stride < 0 or stride % value.itemsize for stride in value.strides)


def _view(name: str, value: Any) -> TensorView:
    # PyTorch's fp4 is a type of bytes.
    dtype = uint8 if str(value.dtype) == "torch.float4_e2m1fn_x2" else find_dtype(value.dtype)
    if not dtype or dtype.bits == 4:
        raise refuse(name, f"has the element type {value.dtype}, which kernels do not have")
    if isinstance(value, np.ndarray):
        if needs_copy(value):
            original = (value.ctypes.data, *value.strides)
            return TensorView(dtype, value.shape, row_major_strides(value.shape), 0, None, original)
        strides = tuple(stride // value.itemsize for stride in value.strides)
        return TensorView(dtype, value.shape, strides, value.ctypes.data, None)
    if value.device.type not in ("cpu", "cuda"):
        raise refuse(name, f"is on the device '{value.device}', but kernels run on 'cuda' or 'cpu'")
    if str(value.layout) != "torch.strided" or value.is_nested or value.is_neg():
        raise refuse(name, "is a sparse, nested or lazily negated tensor; pass a plain one")
    gpu = value.device.index if value.device.type == "cuda" else None
    return TensorView(dtype, tuple(value.shape), value.stride(), value.data_ptr(), gpu)


def describe(name: str, value: object) -> Argument:
    if isinstance(value, np.ndarray) or is_torch_tensor(value):
        return _view(name, value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise refuse(name, f"must be a tensor, an array or a number, but is {type(value).__name__}")


def common_gpu(names: Sequence[str], arguments: Sequence[Argument | None]) -> int | None:
    """The GPU that holds all the tensors, or None if the host does."""
    pairs = zip(names, arguments, strict=True)
    places = [(name, argument.gpu) for name, argument in pairs if isinstance(argument, TensorView)]
    for name, gpu in places:
        if gpu != places[0][1]:
            here, there = ("the CPU" if index is None else f"cuda:{index}" for index in (gpu, places[0][1]))
            raise refuse(name, f"is on {here}, but '{places[0][0]}' is on {there}")
    return places[0][1] if places else None
