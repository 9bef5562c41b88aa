"""Launches the kernels of a .cu or .ptx file on tensors."""

import ctypes
import functools
import os
import struct
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tile_opt._errors import LaunchError, UsageError
from tile_opt._foreign import parameters
from tile_opt._foreign.device import active_device
from tile_opt._runtime.arguments import TensorView, describe, is_torch_tensor, needs_copy, refuse
from tile_opt.cuda._nvcc import nvcc

Extents = int | Sequence[int]

_FLOAT_FORMATS = {"f32": "<f", "f64": "<d"}
# The driver's numbers. Other types travel as unsigned integers of their size.
_MAP_TYPES = {"int32": 3, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED_MAP_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}
_PACKED_TYPES = {"16u4_align8b": (13, 4), "16u4_align16b": (14, 4), "16u6_align16b": (15, 6)}
_SWIZZLES = (0, 32, 64, 128)


@dataclass(frozen=True)
class _TensorMap:
    tensor: Any
    parameter: Mapping[str, Any]


def _view(name: str, tensor: Any) -> TensorView:
    view = describe(name, tensor)
    if not isinstance(view, TensorView) or needs_copy(tensor):
        raise refuse(name, "must be a tensor whose strides a kernel can follow")
    return view


def tensor_map(tensor: Any, box: Sequence[int], *, swizzle: int = 0, packed: str | None = None) -> object:
    """An argument for a `CUtensorMap`. `box` lists its axes as the tensor does, and `swizzle` is in bytes.

    With `packed`, the tensor's rows hold 4- or 6-bit elements, and `box` counts those.
    """
    view = _view("tensor", tensor)
    if swizzle not in _SWIZZLES:
        raise UsageError(f"the swizzle must be one of {_SWIZZLES}, but is {swizzle!r}")
    if view.strides[-1:] != (1,):
        raise refuse("tensor", "must have a last axis of stride 1")
    size = view.dtype.itemsize
    dtype = _MAP_TYPES.get(view.dtype.name, _UNSIGNED_MAP_TYPES[size])
    dims = list(view.shape[::-1])
    if packed is not None:
        if packed not in _PACKED_TYPES:
            raise UsageError(f"packed must be one of {', '.join(_PACKED_TYPES)}, but is {packed!r}")
        dtype, bits = _PACKED_TYPES[packed]
        dims[0] = dims[0] * 8 * size // bits
    strides = [stride * size for stride in view.strides[-2::-1]]
    code = _SWIZZLES.index(swizzle)
    spec = parameters.tensor_map(view.address, dtype, dims, strides, box[::-1], code, False)
    return _TensorMap(tensor, spec)


def _number(name: str, value: float, kind: str, size: int) -> bytes:
    if kind in _FLOAT_FORMATS:
        return struct.pack(_FLOAT_FORMATS[kind], value)
    if not isinstance(value, int) or not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
        raise refuse(name, f"must fit a .{kind} parameter, but is {value!r}")
    return parameters.scalar(value, 8 * size)


class _Arguments:
    def __init__(self) -> None:
        self.tensors: dict[str, Any] = {}

    def _pointer(self, name: str, tensor: Any) -> bytes:
        view = _view(name, tensor)
        if isinstance(tensor, np.ndarray) and not tensor.flags.writeable:
            raise refuse(name, "is read-only, but a kernel may write it")
        self.tensors[name] = (
            tensor if is_torch_tensor(tensor) else range(view.address, view.address + view.span_bytes)
        )
        return parameters.pointer(view.address)

    def encode(self, name: str, value: Any, declared: tuple[str, int] | None) -> parameters.Parameter:
        """A struct's members have no declaration."""
        if isinstance(value, np.generic):
            return value.tobytes()
        if isinstance(value, bytes | ctypes.Structure):
            return bytes(value)
        if isinstance(value, tuple):
            return {"struct": [self.encode(f"{name}[{at}]", each, None) for at, each in enumerate(value)]}
        if isinstance(value, _TensorMap):
            self._pointer(name, value.tensor)
            return value.parameter
        if not isinstance(value, int | float):
            return parameters.pointer(0) if value is None else self._pointer(name, value)
        if not declared:
            raise refuse(name, "is in a struct, and so needs a type such as np.int32")
        return _number(name, value, *declared)


def _extents(given: Extents) -> list[int]:
    return [int(each) for each in np.atleast_1d(given)]


class Module:
    """`module[name]` is a kernel, which runs inside `t.simulate`."""

    def __init__(self, path: Path, flags: Sequence[str]) -> None:
        self._path, self._flags = path, flags
        self._by_chip: dict[str, str] = {}

    def ptx(self) -> str:
        """For the chip that is being simulated."""
        chip = active_device().chip
        if chip not in self._by_chip:
            with tempfile.TemporaryDirectory() as folder:
                output = self._path if self._path.suffix == ".ptx" else Path(folder, "module.ptx")
                if output != self._path:
                    nvcc(chip, ["-ptx", self._path, "-o", output, *self._flags])
                self._by_chip[chip] = output.read_text("utf-8-sig", "replace")
        return self._by_chip[chip]

    def __getitem__(self, name: str) -> Callable[..., None]:
        return functools.partial(self._launch, name)

    def _launch(
        self,
        name: str,
        *values: object,
        grid: Extents,
        block: Extents,
        shared_bytes: int = 0,
        cluster: Extents | None = None,
        cooperative: bool = False,
    ) -> None:
        ptx = self.ptx()
        kernels = parameters.declared_parameters(ptx)
        # A mangled name spells each of its parts after its length.
        found = [name] if name in kernels else [each for each in kernels if f"{len(name)}{name}" in each]
        if len(found) != 1:
            choices = ", ".join(found or kernels)
            raise UsageError(f"'{name}' names {len(found)} kernels of {self._path}; choose from: {choices}")
        declared = kernels[found[0]]
        if len(values) != len(declared):
            raise LaunchError(f"the kernel takes {len(declared)} arguments, but got {len(values)}")
        arguments = _Arguments()
        encoded = [arguments.encode(str(at), value, declared[at]) for at, value in enumerate(values)]
        active_device().launch(
            ptx,
            found[0],
            encoded,
            arguments.tensors,
            grid=_extents(grid),
            block=_extents(block),
            cluster=None if cluster is None else _extents(cluster),
            shared_bytes=shared_bytes,
            cooperative=cooperative,
        )


def load(path: str | os.PathLike[str], *, flags: Sequence[str] = ()) -> Module:
    """A .ptx file, or a source that nvcc compiles with `flags` when a kernel is first launched."""
    if not Path(path).is_file():
        raise UsageError(f"there is no file '{path}'")
    return Module(Path(path).absolute(), flags)
