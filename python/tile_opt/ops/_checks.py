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


def unsupported(name: str, problem: str) -> UnsupportedError:
    return UnsupportedError(f"argument '{name}' {problem}")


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
    if value.device.type not in ("cuda", "cpu", "meta"):
        raise refuse(name, f"is on the device '{value.device}', but kernels run on 'cuda' or 'cpu'")
    if shape is not None and not (
        value.dim() == len(shape)
        and all([isinstance(want, str) or want == got for want, got in zip(shape, value.shape, strict=True)])
    ):
        wanted = ", ".join([str(extent) for extent in shape])
        raise refuse(name, f"must have shape [{wanted}], but has {list(value.shape)}")


def check_like(name: str, value: Any, first: Tensor, shape: Sequence[int | str] | None = None) -> None:
    check_tensor(name, value, (first.dtype,), shape, first)


def check_rank(name: str, value: Tensor, least: int) -> None:
    if value.dim() < least:
        raise refuse(name, f"must have at least {least} axes, but has shape {list(value.shape)}")


def check_number(name: str, value: Any) -> float:
    if not isinstance(value, int | float | torch.SymInt | torch.SymFloat) and not isinstance(
        value, numbers.Real
    ):
        raise refuse(name, f"must be a number, but is {type(value).__name__}")
    return float(value)


def check_integer(name: str, value: Any, least: int | None = None) -> int:
    if not isinstance(value, int | torch.SymInt) and not isinstance(value, numbers.Integral):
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
    if isinstance(value, Tensor) and value.dtype in FLOATS and is_autocast(value):
        return value.to(torch.get_autocast_dtype(value.device.type))
    return value


def is_autocast(value: Tensor) -> bool:
    return value.device.type in ("cuda", "cpu") and bool(torch.is_autocast_enabled(value.device.type))
