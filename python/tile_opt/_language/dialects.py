"""Any op of any dialect, built by the compiler from the op's own definition."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tile_opt._compiler import request
from tile_opt._dtypes import DType, dtype_of_ir, int64
from tile_opt._errors import CompileError
from tile_opt._language.buffers import Buffer, Region
from tile_opt._language.builder import current, error
from tile_opt._language.conversions import from_full_rank, full_rank
from tile_opt._language.promotion import Kind, as_number, ir_type
from tile_opt._language.tile import Tile, describe


@dataclass(frozen=True)
class Handle:
    """A value whose type belongs to a dialect, such as a pipe or a group of mbarriers."""

    name: str
    ir: str


def _wrap(name: str, ir: str) -> object:
    if ir == "index":
        return Tile(name, Kind((), int64, weak=True))
    shaped = re.fullmatch(r"(tensor|!tile\.shared|!tmem\.buffer)<((?:\d+x)*)(\w+)>", ir)
    dtype = dtype_of_ir(shaped[3] if shaped else ir)
    if not dtype:
        return Handle(name, ir)
    if not shaped:
        return Tile(name, Kind((), dtype))
    shape = tuple(map(int, re.findall(r"\d+", shaped[2])))
    return (
        from_full_rank(name, Kind(shape, dtype))
        if shaped[1] == "tensor"
        else Buffer(name, dtype, shape, lambda: ir)
    )


def _build(op: str, fields: dict[str, object]) -> Any:
    values: list[Handle] = []

    def value(name: str, ir: str) -> object:
        values.append(Handle(name, ir))
        return {"value": len(values) - 1}

    def encode(field: object) -> object:
        if isinstance(field, Tile):
            return value(full_rank(field), ir_type(field.shape, field.kind.element))
        if isinstance(field, Buffer):
            field.is_written = True
            return value(field.name, field.ir())
        if isinstance(field, Handle):
            return value(field.name, field.ir)
        if isinstance(field, Region):
            offsets, sizes = field.box()
            starts = [int(offset) if offset.isdigit() else value(offset, "index") for offset in offsets]
            return {"region": encode(field.buffer), "offsets": starts, "sizes": sizes}
        if isinstance(field, DType):
            return field.ir
        if isinstance(field, tuple | list):
            return [encode(item) for item in field]
        if not isinstance(field, str) and as_number(field) is None:
            raise error(f"an op cannot take {describe(field)}")
        return field

    builder = current()
    encoded = {name: encode(field) for name, field in fields.items() if field is not None}
    parameters = {"op": op, "fields": encoded, "types": [v.ir for v in values], "plugins": builder.plugins}
    try:
        built = request("op", parameters, cached=not builder.plugins)
    except CompileError as refusal:
        raise error(refusal.diagnostics[0].message) from None
    text = re.sub(
        r'"(?:[^"\\]|\\.)*"|%v(\d+)',
        lambda use: values[int(use[1])].name if use[1] else use[0],
        built["text"],
    )
    results = tuple(map(_wrap, builder.emit(text, len(built["results"])), built["results"]))
    return results[0] if len(results) == 1 else results or None


@dataclass(frozen=True)
class _Dialect:
    _name: str

    def __getattr__(self, op: str) -> Callable[..., Any]:
        if op.startswith("_"):
            raise AttributeError(op)
        return lambda **fields: _build(f"{self._name}.{op.rstrip('_')}", fields)


def dialect(name: str) -> Any:
    """Its ops are functions, which take their operands, attributes and result types by name."""
    return _Dialect(name)
