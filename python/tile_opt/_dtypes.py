"""Element types, under PyTorch's names."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    # The IR's integers are signless, so the signed and unsigned types of one width share a name there.
    ir: str
    kind: Literal["bool", "uint", "int", "float"]
    bits: int

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        """NumPy's and PyTorch's name for the same type is equal too."""
        return find_dtype(other) is self

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[object, ...]:
        return dtype_named, (self.name,)

    @property
    def itemsize(self) -> int:
        return -(-self.bits // 8)

    @property
    def is_floating_point(self) -> bool:
        return self.kind == "float"

    @property
    def ir_in_memory(self) -> str:
        return "i8" if self.kind == "bool" else self.ir


_BY_NAME: dict[str, DType] = {}


def _define(name: str, ir: str, kind: Literal["bool", "uint", "int", "float"], bits: int) -> DType:
    return _BY_NAME.setdefault(name, DType(name, ir, kind, bits))


bool_ = _define("bool", "i1", "bool", 1)
int8, int16, int32, int64 = (_define(f"int{bits}", f"i{bits}", "int", bits) for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (_define(f"uint{bits}", f"i{bits}", "uint", bits) for bits in (8, 16, 32, 64))
float16, float32, float64 = (_define(f"float{bits}", f"f{bits}", "float", bits) for bits in (16, 32, 64))
bfloat16 = _define("bfloat16", "bf16", "float", 16)
float8_e4m3fn = _define("float8_e4m3fn", "f8E4M3FN", "float", 8)
float8_e5m2 = _define("float8_e5m2", "f8E5M2", "float", 8)
float8_e8m0fnu = _define("float8_e8m0fnu", "f8E8M0FNU", "float", 8)
# Only tiles have these. Memory holds them two to a byte.
int4, uint4 = _define("int4", "i4", "int", 4), _define("uint4", "i4", "uint", 4)
float4_e2m1fn = _define("float4_e2m1fn", "f4E2M1FN", "float", 4)


def dtype_named(name: str) -> DType | None:
    return _BY_NAME.get(name)


def dtype_of_ir(ir: str) -> DType | None:
    """Integers are taken as signed."""
    return next((dtype for dtype in _BY_NAME.values() if dtype.ir == ir), None)


def find_dtype(given: object) -> DType | None:
    """Ours for one of ours, NumPy's or PyTorch's, or for a name."""
    if isinstance(given, DType):
        return given
    if isinstance(given, type) and issubclass(given, np.generic):
        given = np.dtype(given)
    # NumPy spells a type of the other byte order with '>', so that is not found.
    return dtype_named(str(given).removeprefix("torch."))
