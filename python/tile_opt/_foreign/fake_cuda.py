"""Lets code that asks PyTorch for a GPU run on CPU tensors."""

import contextlib
import math
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import torch
from torch.autograd.function import BackwardCFunction

from tile_opt._foreign.device import Device

_ALIGNMENT = 256
_COPIES = ("to", "clone", "contiguous")


def _on_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return type(value)("cpu") if is_gpu else value


def _aligned(tensor: Any) -> Any:
    """The tensor, or a copy of it that starts where CUDA's allocator would put it."""
    if tensor.layout != torch.strided or tensor.untyped_storage().data_ptr() % _ALIGNMENT == 0:
        return tensor
    room = torch.empty(tensor.untyped_storage().nbytes() + _ALIGNMENT, dtype=torch.uint8).untyped_storage()
    start = -room.data_ptr() % _ALIGNMENT
    storage = room[start : start + tensor.untyped_storage().nbytes()].copy_(tensor.untyped_storage())
    moved = tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    return moved.requires_grad_(tensor.requires_grad)


class _Stream:
    """It serves as an event too. All work is done when its call returns, and there is no clock."""

    cuda_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    record = wait = wait_stream = wait_event = synchronize = __init__

    def elapsed_time(self, _: object) -> float:
        return math.nan


class _CpuForCuda(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        function: Callable[..., Any],
        classes: object,
        arguments: tuple[Any, ...] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        if function is torch.Tensor.cuda:
            return self.__torch_function__(torch.Tensor.to, classes, (arguments[0], "cpu"), {"copy": True})
        if function == torch.Tensor.is_cuda.__get__:
            return True
        given = {name: _on_cpu(value) for name, value in (keywords or {}).items()}
        if isinstance(given.get("device"), int):
            given["device"] = "cpu"
        result = function(*map(_on_cpu, arguments), **given)
        allocates = "device" in given or function.__name__.endswith("_like") or function.__name__ in _COPIES
        # An argument may have aliases, and a step of a graph must stay in it.
        is_new = isinstance(result, torch.Tensor) and not any(result is each for each in arguments)
        return (
            _aligned(result)
            if allocates and is_new and result.grad_fn is None and not result._is_view()
            else result
        )


class _CpuGenerator(torch.Generator):  # type: ignore[misc]
    def __new__(cls, device: Any = "cpu") -> Any:
        return super().__new__(cls, _on_cpu(device))


@contextlib.contextmanager
def intercept(device: Device) -> Iterator[None]:
    major, minor = divmod(device.capability, 10)
    properties = types.SimpleNamespace(
        name=f"simulated {device.target}",
        major=major,
        minor=minor,
        multi_processor_count=device.sms,
        shared_memory_per_block_optin=device.shared_bytes,
        warp_size=32,
    )
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "synchronize": None,
        "set_device": None,
        "is_current_stream_capturing": False,
        "current_stream": _Stream(),
        "default_stream": _Stream(),
        "stream": contextlib.nullcontext(),
        "is_bf16_supported": True,
        "device": contextlib.nullcontext(),
    }
    backward = BackwardCFunction.apply

    def apply(*arguments: object) -> Any:
        # PyTorch leaves a mode while it runs a backward pass.
        with _CpuForCuda():
            return backward(*arguments)

    functions: dict[str, Any] = {
        name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()
    }
    with (
        mock.patch.multiple(torch.cuda, **functions, Stream=_Stream, Event=_Stream),
        mock.patch.object(BackwardCFunction, "apply", apply),
        mock.patch.object(torch, "Generator", _CpuGenerator),
        _CpuForCuda(),
    ):
        yield
