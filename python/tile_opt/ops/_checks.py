"""Checks of a function's arguments. Each error names the argument."""

import numbers
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

from tile_opt._errors import UnsupportedError
from tile_opt._runtime.arguments import refuse

HALVES = (torch.bfloat16, torch.float16)
FLOATS = (*HALVES, torch.float32)
INDICES = (torch.int32, torch.int64)
_INTEGERS = (int, torch.SymInt)
_NUMBERS = (float, torch.SymFloat, *_INTEGERS)


def unsupported(name: str, problem: str) -> UnsupportedError:
    return UnsupportedError(f"argument '{name}' {problem}")


def _fits(shape: Sequence[int], wanted: Sequence[int | str]) -> bool:
    if len(shape) != len(wanted):
        return False
    for axis, want in enumerate(wanted):  # noqa: SIM110 - `all` takes three times as long.
        if not isinstance(want, str) and want != shape[axis]:
            return False
    return True


def check_tensor(
    name: str,
    value: Any,
    dtypes: Collection[torch.dtype],
    shape: Sequence[int | str] | None = None,
    beside: Tensor | None = None,
) -> None:
    """A string in `shape` stands for any extent. `beside` is the function's first tensor."""
    if not isinstance(value, Tensor):
        raise refuse(name, f"must be a tensor, but is {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested:
        raise unsupported(name, "is sparse or nested; pass a plain tensor")
    if value.dtype not in dtypes:
        wanted = " or ".join([str(dtype) for dtype in dtypes])
        raise refuse(name, f"must have dtype {wanted}, but has {value.dtype}")
    if beside is not None and value.device != beside.device:
        raise refuse(name, f"must be on {beside.device} with the others, but is on {value.device}")
    if not (value.is_cuda or value.is_cpu or value.is_meta):
        raise refuse(name, f"is on the device '{value.device}', but kernels run on 'cuda' or 'cpu'")
    if shape is not None and not _fits(value.shape, shape):
        wanted = ", ".join([str(extent) for extent in shape])
        raise refuse(name, f"must have shape [{wanted}], but has {list(value.shape)}")


def check_like(name: str, value: Any, first: Tensor, shape: Sequence[int | str] | None = None) -> None:
    check_tensor(name, value, (first.dtype,), shape, first)


def check_rank(name: str, value: Tensor, least: int) -> None:
    if value.dim() < least:
        raise refuse(name, f"must have at least {least} axes, but has shape {list(value.shape)}")


def check_number(name: str, value: Any) -> float:
    if not isinstance(value, _NUMBERS) and not isinstance(value, numbers.Real):
        raise refuse(name, f"must be a number, but is {type(value).__name__}")
    return float(value)


def check_integer(name: str, value: Any, least: int | None = None) -> int:
    if not isinstance(value, _INTEGERS) and not isinstance(value, numbers.Integral):
        raise refuse(name, f"must be an integer, but is {type(value).__name__}")
    if least is not None and value < least:
        raise refuse(name, f"must be at least {least}, but is {value}")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, int):
        raise refuse(name, f"must be True or False, but is {type(value).__name__}")
    return bool(value)


def autocast(value: Any) -> Any:
    """What `torch.autocast` does to an operand of a matrix product."""
    if isinstance(value, Tensor) and is_autocast(value) and value.dtype in FLOATS:
        return value.to(torch.get_autocast_dtype(value.device.type))
    return value


def is_autocast(value: Tensor) -> bool:
    if value.is_cuda:
        return bool(torch.is_autocast_enabled("cuda"))
    return bool(value.is_cpu and torch.is_autocast_enabled("cpu"))
