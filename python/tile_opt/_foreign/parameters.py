"""A kernel's parameters, as the simulator takes them."""

import ctypes
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from tile_opt._compiler import request
from tile_opt._errors import UsageError

# By the numbers of the driver's API.
_MAP_TYPES = "u8 u16 u32 s32 u64 s64 f16 f32 f64 bf16 f32.ftz tf32 tf32.ftz b4x16 b4x16_p64 b6x16_p32".split()
_MAP_SWIZZLES = "none 32B 64B 128B 128B_ATOM_32B 128B_ATOM_32B_FLIP_8B 128B_ATOM_64B".split()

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
    corners: Sequence[Sequence[int]] = (),
) -> Mapping[str, Any]:
    """From the driver's arguments. An im2col map has two corners, and a box of channels and pixels."""
    spec: dict[str, object] = {
        "address": address,
        "dtype": _MAP_TYPES[dtype],
        "dims": dims,
        "strideBytes": stride_bytes,
        "box": box,
        "swizzle": _MAP_SWIZZLES[swizzle],
        "oobFill": "nan" if fills_nan else "zero",
        "elementStrides": element_strides or [1] * len(dims),
    }
    if corners:
        spec["im2col"] = {"lowerCorner": corners[0], "upperCorner": corners[1]}
    return {"tensorMap": spec}


def encode_tensor_map(
    result: int, dtype: int, rank: int, address: int, dims: int, strides: int, *rest: int
) -> None:
    """Stands for `cuTensorMapEncodeTiled`, or with three more arguments for `cuTensorMapEncodeIm2col`."""

    def array(item: Any, at: int, count: int) -> list[int]:
        return list((item * count).from_address(at or 0))

    *shape, steps, interleave, swizzle, _, fill = rest
    if interleave:
        raise UsageError("the simulator does not model interleaved tensor maps")
    is_tiled = len(shape) == 1
    spec = tensor_map(
        address or 0,
        dtype,
        array(ctypes.c_uint64, dims, rank),
        array(ctypes.c_uint64, strides, rank - 1),
        array(ctypes.c_uint32, shape[0], rank) if is_tiled else shape[2:],
        swizzle,
        fill == 1,
        array(ctypes.c_uint32, steps, rank),
        [] if is_tiled else [array(ctypes.c_int32, corner, rank - 2) for corner in shape[:2]],
    )
    encoded = request("tensorMap", spec["tensorMap"])
    ctypes.memmove(result, encoded, len(encoded))


def declared_parameters(ptx: str) -> dict[str, list[tuple[str, int]]]:
    """For each kernel, their PTX types and their sizes."""
    kernels = request("parameters", {"ptx": ptx})
    return {name: [(each["type"], each["bytes"]) for each in kernels[name]] for name in kernels}


def read_arguments(declared: Sequence[tuple[str, int]], pointers: int) -> list[Parameter]:
    """From the array of pointers that `cudaLaunchKernel` takes."""
    addresses = (ctypes.c_size_t * len(declared)).from_address(pointers or 0)
    return [ctypes.string_at(address, size) for address, (_, size) in zip(addresses, declared, strict=True)]
