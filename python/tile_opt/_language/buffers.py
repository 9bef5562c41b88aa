"""Tensors in global memory and buffers in shared memory, and the loads, stores and atomics on them."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tile_opt._dtypes import DType, bool_, int8, int32, int64
from tile_opt._language import arithmetic, integers
from tile_opt._language.builder import current, emit, emit_effect, error
from tile_opt._language.conversions import as_index, converted
from tile_opt._language.promotion import Kind, Shape, as_dtype, broadcast_shapes, long_extents
from tile_opt._language.shapes import arange, as_shape, expanded_key, reshape, unpacked
from tile_opt._language.tile import Operand, Tile, make


class Buffer:
    """Subscripts load and store. Outside a global tensor, loads give zero and stores are dropped."""

    def __init__(self, name: str, dtype: DType, shape: Sequence[Operand], ir: Callable[[], str]) -> None:
        self._name, self._block = name, current().block
        self.dtype, self.ndim = dtype, len(shape)
        self.shape: tuple[Any, ...] = tuple(shape)
        # Its type, which gains static extents as the kernel is specialised.
        self.ir = ir
        self.is_written = False

    @property
    def name(self) -> str:
        if not current().sees(self._block):
            raise error("this buffer was made in a branch, loop or grid that has ended")
        return self._name

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def at(self) -> "_Regions":
        """`X.at[...]` names elements without loading them, for atomics and masks."""
        return _Regions(self)

    def __getitem__(self, key: object) -> Tile:
        return Region(self, key).load()

    def __setitem__(self, key: object, value: Operand) -> None:
        Region(self, key).store(value)

    def __iter__(self) -> Any:
        raise error("a tensor cannot be iterated over; loop over a range, and load tiles")


class _Regions:
    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    def __getitem__(self, key: object) -> "Region":
        return Region(self.buffer, key)

    def __iter__(self) -> Any:
        raise error("'.at' needs a subscript, as in X.at[i]")


class _Span(NamedTuple):
    """What a subscript takes from one axis."""

    start: Operand
    length: int = 1
    step: int = 1
    # The result's axis that a slice runs along.
    axis: int | None = None

    @property
    def indices(self) -> Tile | None:
        return self.start if isinstance(self.start, Tile) and self.start.shape else None


def _span(item: object, extent: Operand) -> _Span:
    if isinstance(item, Tile) and item.shape:
        if item.dtype.kind not in ("int", "uint"):
            raise error(f"indices must be integers, but are {item.kind}; for a mask, see X.at[...].load")
        return _Span(item.to(int64) if item.dtype.kind == "uint" else item)
    if not isinstance(item, slice):
        return _Span(integers.require_integer(item, "an index"))
    step = 1 if item.step is None else integers.constant(item.step, "a slice's step")
    if step == 0:
        raise error("a slice's step cannot be zero")
    first, last = (0, extent) if step > 0 else (extent - 1, -1)
    start = first if item.start is None else integers.require_integer(item.start, "a slice's start")
    stop = last if item.stop is None else integers.require_integer(item.stop, "a slice's end")
    if item.stop is None and not isinstance(start, Tile) and start < 0:
        raise error("no index of a tensor counts from the end; subtract from its extent instead")
    length = len(range(0, integers.distance(start, stop), step))
    if length == 0:
        raise EmptySlice if item.stop is None else error("this slice is empty; no index counts from the end")
    return _Span(start, length, step)


class EmptySlice(Exception):
    """A `:` on an axis of extent 0. There are no empty tiles."""


class Region:
    """The elements that a subscript names, by NumPy's rules."""

    def __init__(self, buffer: Buffer, key: object) -> None:
        self._buffer = buffer
        items = expanded_key(key, buffer.ndim)
        given = [item for item in items if item is not None]
        spans = iter([_span(*pair) for pair in zip(given, buffer.shape, strict=True)])
        pairs = [(item, None if item is None else next(spans)) for item in items]
        tiles = [span.indices for _, span in pairs if span and span.indices is not None]
        self._indexed = broadcast_shapes(*(tile.shape for tile in tiles))
        # The indices' axes stand where the indices do, or first if a slice parts them.
        advanced = [at for at, item in enumerate(items) if item is not None and not isinstance(item, slice)]
        adjacent = advanced and advanced[-1] - advanced[0] < len(advanced)
        self._first_indexed = advanced[0] if adjacent else 0
        extents: list[int] = []
        self._spans: list[_Span] = []
        for at, (item, span) in enumerate(pairs):
            if at == self._first_indexed:
                extents.extend(self._indexed)
            if span:
                self._spans.append(span._replace(axis=len(extents)) if isinstance(item, slice) else span)
            if not span or isinstance(item, slice):
                extents.append(span.length if span else 1)
        self.shape: Shape = tuple(extents)
        self._stored = Kind(self.shape, int8 if buffer.dtype is bool_ else buffer.dtype)

    @property
    def _is_box(self) -> bool:
        return not long_extents(self._indexed) and all(span.step == 1 for span in self._spans)

    def box(self) -> tuple[list[str], list[int]]:
        """Its offsets and sizes."""
        if not self._is_box:
            raise error("this takes a plain region: no tile of indices, and no step")
        starts = [span.start if span.indices is None else reshape(span.indices, ()) for span in self._spans]
        return [as_index(start) for start in starts], [span.length for span in self._spans]

    @property
    def buffer(self) -> Buffer:
        return self._buffer

    def _box_operand(self) -> str:
        offsets, sizes = self.box()
        return (
            self._buffer.name
            + (f"[{', '.join(offsets)}]" if offsets else "")
            + (f"{sizes}" * (math.prod(sizes) > 1))
        )

    def _indexed_operand(self, mask: Operand | None) -> tuple[str, str]:
        """As the indexed ops take it, and their mask."""
        long = [at for at, span in enumerate(self._spans) if span.length > 1]
        # Whole rows move in wide accesses. Otherwise each element gets indices of its own.
        by_rows = long == list(range(len(self._spans)))[len(self._spans) - len(long) :] and all(
            self._spans[at].step == 1
            and (self._spans[at].axis or 0) >= self._first_indexed * bool(self._indexed)
            for at in long
        )
        by_rows = by_rows and long_extents(self.shape) == long_extents(self._indexed) + tuple(
            self._spans[at].length for at in long
        )
        offsets = []
        for span in self._spans:
            indices = span.indices
            if indices is not None:
                indices = converted(indices, Kind(self._indexed, indices.dtype))
                before, after = (
                    self._first_indexed,
                    len(self.shape) - self._first_indexed - len(self._indexed),
                )
                indices = (
                    indices if by_rows else reshape(indices, (1,) * before + self._indexed + (1,) * after)
                )
            elif span.length > 1 and not by_rows:
                line = arange(
                    span.start,
                    span.start + span.length * span.step,
                    span.step,
                    int64 if isinstance(span.start, Tile) else int32,
                )
                indices = reshape(line, [-1 if axis == span.axis else 1 for axis in range(len(self.shape))])
            if indices is None or indices.size == 1:
                offsets.append(as_index(span.start if indices is None else reshape(indices, ())))
            else:
                offsets.append(
                    (indices if by_rows else converted(indices, Kind(self.shape, indices.dtype))).name
                )
        masked = "" if mask is None else f" mask({self._mask(mask).name})"
        return f"{self._buffer.name}[{', '.join(offsets)}]", masked

    def _mask(self, mask: Operand) -> Tile:
        """Without the last axes along which it stays the same, so that rows can still move whole."""
        shape = (1,) * len(self.shape) + (mask.shape if isinstance(mask, Tile) else ())
        kept = len(self.shape)
        while kept and shape[kept - len(self.shape) - 1] == 1:
            kept -= 1
        return converted(mask, Kind(self.shape[:kept] + (1,) * (len(self.shape) - kept), bool_))

    def _to_memory(self, value: Operand) -> str:
        self._buffer.is_written = True
        if isinstance(value, Tile) and value.ndim > len(self.shape) and value.size <= math.prod(self.shape):
            value = reshape(value, value.shape[value.ndim - len(self.shape) :])
        return converted(converted(value, self._stored._replace(dtype=self._buffer.dtype)), self._stored).name

    def _read(self, text: str) -> Tile:
        return make(text, self._stored).to(self._buffer.dtype)

    def load(self, mask: Operand | None = None) -> Tile:
        """Zero where the mask is false."""
        is_scalar = math.prod(self.shape) == 1
        if self._is_box and (mask is None or is_scalar):
            value = self._read(f"tile.{'get' if is_scalar else 'load'} {self._box_operand()}")
            return value if mask is None else arithmetic.where(mask, value, converted(0, value.kind))
        return self._read(f"tile.gather_nd {''.join(self._indexed_operand(mask))}")

    def store(self, value: Operand, mask: Operand | None = None) -> None:
        """Converts and broadcasts the value. Nothing is written where the mask is false."""
        is_scalar = math.prod(self.shape) == 1
        if self._is_box and mask is None:
            emit_effect(
                f"tile.{'set' if is_scalar else 'store'} {self._to_memory(value)} to {self._box_operand()}"
            )
        else:
            op = "atomic_store" if is_scalar else "scatter"
            emit_effect(f"tile.{op} {self._to_memory(value)} to {''.join(self._indexed_operand(mask))}")

    def _atomic(
        self,
        kind: str,
        value: Operand,
        compare: Operand | None = None,
        *,
        mask: Operand | None = None,
        **ordering: str,
    ) -> Tile:
        if kind in ("min", "max") and self._buffer.dtype.kind == "uint":
            kind = f"u{kind}"
        place, masked = self._indexed_operand(mask)
        expected = "" if compare is None else f" compare({self._to_memory(compare)})"
        return self._read(
            f"tile.atomic {kind} {self._to_memory(value)} to {place}{expected}{masked}{_ordering(**ordering)}"
        )

    def atomic_add(self, value: Operand, **how: Any) -> Tile:
        """Each atomic gives the old values, and takes `mask`, `order` and `scope`."""
        return self._atomic("add", value, **how)

    def atomic_max(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("max", value, **how)

    def atomic_min(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("min", value, **how)

    def atomic_and(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("and", value, **how)

    def atomic_or(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("or", value, **how)

    def atomic_xor(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("xor", value, **how)

    def atomic_exchange(self, value: Operand, **how: Any) -> Tile:
        return self._atomic("exchange", value, **how)

    def atomic_cas(self, expected: Operand, value: Operand, **how: Any) -> Tile:
        return self._atomic("cas", value, expected, **how)

    def atomic_load(self, mask: Operand | None = None, **ordering: str) -> Tile:
        # The compiler counts it as a write.
        self._buffer.is_written = True
        return self._read(f"tile.atomic_load {''.join(self._indexed_operand(mask))}{_ordering(**ordering)}")

    def atomic_store(self, value: Operand, mask: Operand | None = None, **ordering: str) -> None:
        place = "".join(self._indexed_operand(mask))
        emit_effect(f"tile.atomic_store {self._to_memory(value)} to {place}{_ordering(**ordering)}")


def _ordering(order: str = "relaxed", scope: str = "gpu") -> str:
    for given, known in (
        (order, ("relaxed", "acquire", "release", "acq_rel")),
        (scope, ("cta", "cluster", "gpu", "sys")),
    ):
        if given not in known:
            raise error(f"expected one of {', '.join(known)}, but got {given!r}")
    return f" order({order})" * (order != "relaxed") + f" scope({scope})" * (scope != "gpu")


def shared(shape: object, dtype: object) -> Buffer:
    """A buffer in the CTA's shared memory, undefined until written. Its indices must lie inside it."""
    extents, element = as_shape(shape), as_dtype(dtype)
    ir = f"!tile.shared<{'x'.join([*map(str, extents), element.ir_in_memory])}>"
    return Buffer(emit(f"tile.alloc : {ir}"), element, extents, lambda: ir)


def empty(shape: object, dtype: object) -> Buffer:
    """A tensor in global memory that lasts for one call, so that one grid can hand results to the next."""
    extents = [integers.require_integer(extent, "an extent") for extent in unpacked((shape,))]
    element = as_dtype(dtype)
    ir = f"memref<{''.join('?x' if isinstance(n, Tile) else f'{n}x' for n in extents)}{element.ir_in_memory}>"
    sizes = ", ".join(as_index(extent) for extent in extents if isinstance(extent, Tile))
    return Buffer(emit(f"memref.alloc({sizes}) : {ir}"), element, extents, lambda: ir)
