"""A driver for Triton whose GPU is the simulator."""

import contextlib
import functools
import math
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import torch
import triton
from triton._C.libtriton import nvidia
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime import Autotuner, _allocation
from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources, PTXASError

from tile_opt._errors import UsageError
from tile_opt._foreign.device import Device, active_device
from tile_opt._foreign.parameters import Parameter, pointer, scalar, tensor_map
from tile_opt._foreign.timing import do_bench

_REGISTERS_PER_SM = 65536
_FLOATS = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}


def _scalar(type_name: str, value: Any) -> bytes:
    return scalar(value, int(re.sub(r"\D", "", type_name)), _FLOATS.get(type_name))


@functools.cache
def _registers(cubin: bytes) -> int:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True
        )
    return max(map(int, re.findall(r"REG:(\d+)", usage)))


class _Arguments:
    """Flattens a call's arguments as Triton's launcher does."""

    def __init__(self, descriptors: Sequence[Any]) -> None:
        self.parameters: list[Parameter] = []
        self.tensors: dict[str, Any] = {}
        self._descriptors = iter(descriptors)

    def _note(self, name: str, tensor: Any) -> None:
        # `triton.reinterpret` wraps a tensor.
        self.tensors[name] = tensor if isinstance(tensor, torch.Tensor) else tensor.base

    def add(self, name: str, kind: Any, value: Any) -> None:
        if isinstance(kind, tuple):
            for at, pair in enumerate(zip(kind, value, strict=True)):
                self.add(f"{name}[{at}]", *pair)
        elif kind.startswith("tensordesc"):
            self._add_descriptor(name, value)
        elif kind.startswith("*") and hasattr(value, "data_ptr"):
            self._note(name, value)
            self.parameters.append(pointer(value.data_ptr()))
        elif kind.startswith("*"):
            self.parameters.append(pointer(value or 0))
        elif kind != "constexpr":
            self.parameters.append(_scalar(kind, value))

    def _add_descriptor(self, name: str, descriptor: Any) -> None:
        layout, rank = next(self._descriptors, None), len(descriptor.shape)
        first, *rest = make_tensordesc_arg(descriptor, layout, None)
        self._note(name, descriptor.base)
        # Without TMA, a descriptor is a pointer, its extents and strides, and two flags.
        self.parameters.append(first if layout else pointer(first.data_ptr()))
        kinds = ([] if layout else ["i64"] * 2 * rank + ["i1"] * 2) + ["i32"] * rank + ["i64"] * rank
        self.parameters.extend(_scalar(*pair) for pair in zip(kinds, rest, strict=True))


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature, self._metadata = source.signature, metadata
        # Triton cuts a file's name to this length.
        files = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json")
        self._ptx = Path(next(path for name, path in files.items() if name.endswith(".ptx"))).read_text()

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        metadata = self._metadata
        _, (warps, ctas, shared_bytes), _, _, _, *values = rest
        grid = [x * ctas, y, z]
        arguments = _Arguments(getattr(metadata, "tensordesc_meta", None) or ())
        for (name, kind), value in zip(self._signature.items(), values, strict=True):
            arguments.add(str(name), kind, value)
        scratch_bytes = math.prod(grid) * metadata.global_scratch_size
        scratch = scratch_bytes and _allocation._allocator.get()(
            scratch_bytes, metadata.global_scratch_align, stream
        )
        arguments.add("scratch", "*i8", scratch)
        profile_bytes = math.prod(grid) * metadata.profile_scratch_size
        arguments.add(
            "profile scratch", "*i8", profile_bytes and torch.zeros(profile_bytes, dtype=torch.int8)
        )
        active_device().launch(
            self._ptx,
            metadata.name,
            arguments.parameters,
            arguments.tensors,
            grid=grid,
            block=[32 * warps],
            cluster=[ctas],
            shared_bytes=shared_bytes,
            cooperative=metadata.launch_cooperative_grid,
        )


class _Driver:
    """It is its own `utils` too."""

    launcher_cls = _Launcher

    def __init__(self, device: Device) -> None:
        self.device, self.utils = device, self

    def get_current_device(self) -> int:
        """Triton keeps compiled kernels by device, so each chip gets a number that no real one has."""
        return -self.device.capability

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.device.capability, 32)

    def get_active_torch_device(self) -> Any:
        return torch.device("cpu")

    def get_device_properties(self, device: int | None) -> dict[str, int]:
        return {
            "max_shared_mem": self.device.shared_bytes,
            "max_num_regs": _REGISTERS_PER_SM,
            "multiprocessor_count": self.device.sms,
            "warpSize": 32,
        }

    def get_benchmarker(self) -> NoReturn:
        raise UsageError("the simulator has no clock, so nothing can be timed inside t.simulate")

    get_device_interface = get_benchmarker

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """Gives no module, which Triton would later ask whatever driver is then active to unload."""
        registers = _registers(cubin)
        return None, None, registers, 0, min(1024, _REGISTERS_PER_SM // registers)

    def fill_tma_descriptor_tiled(
        self,
        address: int,
        swizzle: int,
        element_bytes: int,
        dtype: int,
        box: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[int],
        padding: int,
        *im2col: Sequence[int],
    ) -> Parameter:
        """`im2col` is two corners and the element strides. Triton lists axes outermost first."""
        stride_bytes = [stride * element_bytes for stride in strides[-2::-1]]
        *corners, steps = [each[::-1] for each in im2col or [()]]
        return tensor_map(
            address, dtype, shape[::-1], stride_bytes, box[::-1], swizzle, padding == 1, steps, corners
        )

    fill_tma_descriptor_im2col = fill_tma_descriptor_tiled


def _run_first_that_fits(tuner: Any, *values: Any, **keywords: Any) -> Any:
    """In place of tuning, whose winners would be kept for real GPUs too."""
    tuner.nargs = dict(zip(tuner.arg_names, values, strict=False))
    configs = tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs
    for config in configs:
        tuner.best_config, given = config, {**keywords, **config.all_kwargs()}
        if config.pre_hook:
            config.pre_hook({**tuner.nargs, **given})
        try:
            return tuner.fn.run(*values, **given)
        except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
            if config is configs[-1]:
                raise


@contextlib.contextmanager
def intercept(device: Device) -> Iterator[None]:
    with (
        mock.patch.object(triton.runtime.driver, "_active", _Driver(device)),
        mock.patch.object(Autotuner, "run", _run_first_that_fits),
        mock.patch.multiple(triton.testing, do_bench=do_bench, do_bench_cudagraph=do_bench),
        # Triton's tutorials make one on import, and take None to mean that there is no cuBLAS.
        mock.patch.object(nvidia.cublas, "CublasLt", lambda workspace: None),
    ):
        yield
