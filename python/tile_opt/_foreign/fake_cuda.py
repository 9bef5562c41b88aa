"""Lets code that asks PyTorch for a GPU run on CPU tensors."""

import contextlib
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import torch
from torch.autograd.function import BackwardCFunction

from tile_opt._foreign.device import Device


def _on_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return torch.device("cpu") if is_gpu else value


class _CpuForCuda(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        function: Callable[..., Any],
        classes: object,
        arguments: tuple[Any, ...] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        if function is torch.Tensor.cuda:
            return arguments[0].to("cpu", copy=True)
        if function == torch.Tensor.is_cuda.__get__:
            return True
        given = {name: _on_cpu(value) for name, value in (keywords or {}).items()}
        if isinstance(given.get("device"), int):
            given["device"] = "cpu"
        return function(*map(_on_cpu, arguments), **given)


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
        "current_stream": types.SimpleNamespace(cuda_stream=0, synchronize=lambda: None),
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
        mock.patch.multiple(torch.cuda, **functions),
        mock.patch.object(BackwardCFunction, "apply", apply),
        mock.patch.object(torch, "Generator", _CpuGenerator),
        _CpuForCuda(),
    ):
        yield
