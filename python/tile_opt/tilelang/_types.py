"""TileLang's element types and literals, as the IR spells them."""

import re
import struct
from typing import Any

from tile_opt._dtypes import dtype_named

# The others have PyTorch's names.
_FLOATS = {
    "tfloat32": "tf32",
    "custom[tfloat32]": "tf32",
    "custom[tfloat32]32": "tf32",
    "float8_e4m3": "f8E4M3FN",
}
_OTHERS = {"bool": "i1", "uint1": "i1", "handle": "none", "void": "none", "": "none"}


def type_of(dtype: object) -> str | None:
    """None for a type that the dialect does not have."""
    name = str(dtype)
    if vector := re.fullmatch(r"(.+?)_?x(\d+)", name):
        element = type_of(vector[1])
        return element and f"vector<{vector[2]}x{element}>"
    if (known := dtype_named(name)) and known.is_floating_point:
        return known.ir
    integer = re.fullmatch(r"(u?)int(\d+)", name)
    return _OTHERS.get(name) or _FLOATS.get(name) or (integer and f"{integer[1]}i{integer[2]}")


def packing(dtype: Any) -> int:
    """How many elements share a byte."""
    return 8 // int(dtype.bits) if dtype.bits in (2, 4) else 1


def type_in_memory(dtype: Any) -> str | None:
    """What a caller's tensor holds: no signs, and bytes for anything narrower."""
    if dtype.bits < 8 or str(dtype) == "bool":
        return "i8"
    name = type_of(dtype)
    return "f32" if name == "tf32" else name and name.removeprefix("u")


def float_literal(value: float) -> str:
    """The bits of an f64, so that infinities and NaN need no spelling."""
    return f"0x{struct.pack('>d', value).hex().upper()} : f64"
