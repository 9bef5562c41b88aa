"""The simulated GPU. It sees the host's tensors at their own addresses, so pointers mean what they say."""

import contextlib
import ctypes
import gc
import re
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tile_opt._compiler import request
from tile_opt._errors import UsageError
from tile_opt._options import current_options
from tile_opt._runtime.arguments import BEST_ALIGNMENT, refuse

# By the numbers of the driver's API.
_MAP_TYPES = "u8 u16 u32 s32 u64 s64 f16 f32 f64 bf16 f32.ftz tf32 tf32.ftz b4x16 b4x16_p64 b6x16_p32".split()
_MAP_SWIZZLES = "none 32B 64B 128B 128B_ATOM_32B 128B_ATOM_32B_FLIP_8B 128B_ATOM_64B".split()
# No process has memory below this.
_LOWEST_POINTER = 1 << 22

Parameter = bytes | Mapping[str, object]


def pointer(address: int) -> bytes:
    return struct.pack("<Q", address)


def scalar(value: float, bits: int, float_type: object = None) -> bytes:
    """An integer, unless one of PyTorch's float types is given."""
    if float_type:
        import torch

        return bytes(torch.tensor([value], dtype=float_type).view(torch.uint8).tolist())
    return (int(value) % (1 << bits)).to_bytes(-(-bits // 8), "little")


def tensor_map(
    address: int,
    dtype: int,
    dims: Sequence[int],
    stride_bytes: Sequence[int],
    box: Sequence[int],
    swizzle: int,
    fills_nan: bool,
    element_strides: Sequence[int] | None = None,
) -> Parameter:
    """From the arguments of `cuTensorMapEncodeTiled`."""
    spec = {
        "address": address,
        "dtype": _MAP_TYPES[dtype],
        "dims": dims,
        "strideBytes": stride_bytes,
        "box": box,
        "swizzle": _MAP_SWIZZLES[swizzle],
        "oobFill": "nan" if fills_nan else "zero",
        "elementStrides": element_strides or [1] * len(dims),
    }
    return {"tensorMap": spec}


def _span(tensor: Any) -> range:
    """All of its storage, since a kernel may step outside a view."""
    storage = tensor.untyped_storage()
    return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _pointed_at(tensors: Mapping[str, Any], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """The other live tensors whose addresses the parameters hold, or a table of them as in a grouped GEMM."""
    import torch

    words = [np.frombuffer(each, np.int64, len(each) // 8) for each in parameters if isinstance(each, bytes)]
    words += [
        x.numpy().ravel().view(np.int64) for x in tensors.values() if x.dtype in (torch.int64, torch.uint64)
    ]
    values = np.unique(np.concatenate([np.zeros(0, np.int64), *words]))
    for span in (range(np.iinfo(np.int64).min, _LOWEST_POINTER), *map(_span, tensors.values())):
        values = values[(values < span.start) | (values >= span.stop)]
    found = {}
    for each in gc.get_objects() if values.size else ():
        if type(each) in (torch.Tensor, torch.nn.Parameter) and each.is_cpu and each.layout == torch.strided:
            span = _span(each)
            if np.searchsorted(values, span.start) < np.searchsorted(values, span.stop):
                found[f"the tensor at {span.start:#x}"] = each
    return found


def _spans(tensors: Mapping[str, Any], parameters: Sequence[Parameter]) -> list[tuple[str, range]]:
    for name, tensor in tensors.items():
        if not tensor.is_cpu:
            raise refuse(name, f"is on '{tensor.device}', but the simulator takes CPU tensors")
    spans = [
        (name, _span(tensor)) for name, tensor in {**tensors, **_pointed_at(tensors, parameters)}.items()
    ]
    return sorted((pair for pair in spans if pair[1]), key=lambda pair: pair[1].start)


def _storages(spans: Sequence[tuple[str, range]]) -> list[tuple[str, range]]:
    """Each starts at an aligned address, and those that overlap become one."""
    merged: list[tuple[str, range]] = []
    for name, span in spans:
        start = span.start - span.start % BEST_ALIGNMENT
        if merged and start < merged[-1][1].stop:
            first, last = merged.pop()
            merged.append((first, range(last.start, max(span.stop, last.stop))))
        else:
            merged.append((name, range(start, span.stop)))
    return merged


@dataclass(frozen=True)
class Device:
    target: str
    sms: int
    switches: Mapping[str, str]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"sm_(8[069]|(90|10[03]|110|12[01])[af]?)", self.target):
            raise UsageError(f"the target must be a chip from 'sm_80' to 'sm_121a', but is {self.target!r}")

    @property
    def capability(self) -> int:
        return int(self.target[3:].rstrip("af"))

    @property
    def chip(self) -> str:
        """With all of its features."""
        return f"sm_{self.capability}{'a' * (self.capability >= 90)}"

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        _active.append(self)
        try:
            yield
        finally:
            _active.pop()

    @property
    def shared_bytes(self) -> int:
        return 166912 if self.capability == 80 else 232448 if 90 <= self.capability < 120 else 101376

    def launch(
        self,
        ptx: str,
        kernel: str,
        parameters: Sequence[Parameter],
        tensors: Mapping[str, Any],
        *,
        grid: Sequence[int],
        block: Sequence[int],
        cluster: Sequence[int] | None,
        shared_bytes: int,
        cooperative: bool,
    ) -> None:
        """Changes the tensors in place, unless the run fails."""
        if 0 in grid:
            return
        spans = _spans(tensors, parameters)
        storages = _storages(spans)
        options = {
            **current_options().for_simulator(),
            "warnings": self.switches,
            "kernel": kernel,
            "grid": grid,
            "block": block,
            "dynamicSharedBytes": shared_bytes,
            "cooperative": cooperative,
            "params": parameters,
            **({"cluster": cluster} if cluster else {}),
        }
        copies = [
            {"name": name, "address": span.start, "bytes": ctypes.string_at(span.start, len(span))}
            for name, span in storages
        ]
        result = request("launch", {"ptx": ptx, "storages": copies, "options": options})
        sys.stdout.write(result["output"])
        for (_, storage), contents in zip(storages, result["storages"], strict=True):
            # The padding belongs to someone else.
            for span in {span for _, span in spans if contents is not None and span.start in storage}:
                part = contents[span.start - storage.start : span.stop - storage.start]
                ctypes.memmove(span.start, bytes(part), len(span))


_active: list[Device] = []


def active_device() -> Device:
    """Compilers keep their kernels, so each call must find its device anew."""
    if not _active:
        raise UsageError("this kernel was made inside t.simulate, and runs only there")
    return _active[-1]
