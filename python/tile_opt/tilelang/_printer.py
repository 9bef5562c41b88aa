"""Prints a `PrimFunc`, node for node, in the `tilelang` dialect. plugins/tilelang says what they mean."""

import contextlib
import os
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilelang import ir as spans
from tilelang.language import WSID
from tvm import arith, tirx

from tile_opt._errors import CompileError, Diagnostic
from tile_opt._language.builder import quoted
from tile_opt.tilelang._types import float_literal, packing, type_in_memory, type_of

_TILELANG_FOLDER = os.path.dirname(spans.__file__) + os.sep
_LOOP_KINDS = ("serial", "parallel", "vectorized", "unrolled", "thread_binding")
_OPERANDS = {
    **dict.fromkeys("Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE GT GE And Or".split(), "a b"),
    "Not": "a",
    "Cast": "value",
    "Select": "condition true_value false_value",
    "Ramp": "base stride",
    "Broadcast": "value",
}
# Annotations of a block that map buffers to something, and the attribute that each buffer gets for it.
_ABOUT_BUFFERS = {
    "barrier_init": "arrivals",
    "reducer_info": "reducer",
    "reducer_info_v2": "reducer",
    "safe_value_map": "safe_value",
    "tl.local_var_init": "initial",
}


@dataclass(frozen=True)
class Printed:
    text: str
    # For each argument of the function: the position of a parameter, or a symbol of some shape or stride.
    arguments: tuple[Any, ...]


class _Unbound(Exception):
    """A variable that nothing has bound yet."""


def _key(node: Any) -> int:
    """`==` on a variable builds a comparison, so nodes are told apart by their addresses."""
    return int(node.__chandle__())


def symbols_in(expressions: Sequence[Any]) -> list[Any]:
    found: dict[int, Any] = {}

    def visit(node: Any) -> None:
        if isinstance(node, tirx.Var):
            found[_key(node)] = node

    for expression in expressions:
        if not isinstance(expression, tirx.IntImm):
            tirx.stmt_functor.post_order_visit(expression, visit)
    return list(found.values())


def _attribute(value: Any) -> str | None:
    """None for what only TileLang's own compiler can read, such as a layout."""
    if isinstance(value, tirx.IntImm | tirx.FloatImm | tirx.StringImm):
        value = value.value
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, int | float):
        return float_literal(value) if isinstance(value, float) else str(int(value))
    if isinstance(value, Mapping):
        entries = ((name, _attribute(item)) for name, item in value.items() if isinstance(name, str))
        return "{" + ", ".join(f"{quoted(name)} = {item}" for name, item in entries if item) + "}"
    if isinstance(value, Sequence):
        items = [_attribute(item) for item in value]
        return None if None in items else f"[{', '.join(map(str, items))}]"
    return None


def _dictionary(entries: Mapping[str, Any], prefix: str = "") -> str:
    text = _attribute(entries)
    return "" if text == "{}" else f" {prefix}{text}"


class _Printer:
    def __init__(self, func: Any, aliases: Mapping[int, int]) -> None:
        self._aliases = aliases
        self._func = func
        self._lines: list[str] = []
        self._depth = 1
        self._count = 0
        # What variables, buffers and literals are called in the blocks that are open.
        self._names: ChainMap[object, str] = ChainMap()
        # `T.Persistent` binds its variables ahead of the loop whose counter they use.
        self._deferred: dict[int, Any] = {}
        self._owners: dict[int, Any] = {_key(buffer.data): buffer for buffer in func.buffer_map.values()}
        self._about: dict[int, dict[str, Any]] = {}
        # Those of global tensors. On the chip, a layout changes nothing that a program can see.
        self._layouts: dict[int, Any] = {}
        self._arguments: dict[int, tuple[str, Any]] = {}
        self._span = spans.get_prim_func_span(func)

    def _refuse(self, message: str) -> CompileError:
        file, line = (self._span.source_name.name, self._span.line) if self._span else (None, 0)
        return CompileError(diagnostics=[Diagnostic("error", message, file, line, 1)])

    def _location(self) -> str:
        span = self._span
        return f" loc({quoted(span.source_name.name)}:{span.line}:1)" if span else ""

    @contextlib.contextmanager
    def _at(self, span: Any) -> Iterator[None]:
        """A line in one of TileLang's own macros would tell its user nothing."""
        is_users = span and not span.source_name.name.startswith(_TILELANG_FOLDER)
        outer, self._span = self._span, span if is_users else self._span
        yield
        self._span = outer

    def _type(self, dtype: Any) -> str:
        text = type_of(dtype)
        if not text:
            raise self._refuse(f"the type {dtype} has no counterpart in tile-opt")
        return text

    def _fresh(self, hint: str = "") -> str:
        self._count += 1
        return f"%{re.sub(r'[^A-Za-z0-9_]|^[0-9]', '_', hint)}_{self._count}" if hint else f"%{self._count}"

    def _write(self, text: str) -> None:
        self._lines.append("  " * self._depth + text)

    def _define(self, text: str, hint: str = "") -> str:
        name = self._fresh(hint)
        self._write(f"{name} = tilelang.{text}{self._location()}")
        return name

    @contextlib.contextmanager
    def _region(self, opening: str, *, is_last: bool = True) -> Iterator[None]:
        self._write(f"{opening} {{")
        self._depth, self._names = self._depth + 1, self._names.new_child()
        yield
        self._depth, self._names = self._depth - 1, self._names.parents
        if is_last:
            self._write(f"}}{self._location()}")

    def _list(self, expressions: Sequence[Any]) -> str:
        return ", ".join([self._expression(expression) for expression in expressions])

    def _argument(self, variable: Any, name: str, type_text: str, source: Any) -> str:
        key = _key(variable)
        if key not in self._arguments:
            plain = re.sub(r"[^A-Za-z0-9_]|^[0-9]", "_", name)
            taken = any(text.startswith(f"%{plain}:") for text, _ in self._arguments.values())
            self._arguments[key] = f"{self._fresh(plain) if taken else '%' + plain}: {type_text}", source
        return self._arguments[key][0].partition(":")[0]

    def _tensor_argument(self, position: int) -> str:
        position = self._aliases.get(position, position)
        buffer = self._func.buffer_map[self._func.params[position]]
        element, packed = type_in_memory(buffer.dtype), packing(buffer.dtype)
        if not element or element.startswith(("vector", "none")):
            raise self._refuse(f"the tensor '{buffer.name}' holds {buffer.dtype}, which tile-opt cannot take")

        def spell(size: Any, divisor: int) -> str:
            return str(size.value // divisor) if isinstance(size, tirx.IntImm) else "?"

        last = len(buffer.shape) - 1
        shape = [spell(size, packed if axis == last else 1) for axis, size in enumerate(buffer.shape)]
        strides = [spell(size, 1 if axis == last else packed) for axis, size in enumerate(buffer.strides)]
        del shape[len(shape) - 1 - unit_axes(buffer) : -1]
        layout = "" if is_row_major(buffer) else f", strided<[{', '.join(strides)}]>"
        memref = f"memref<{'x'.join([*(shape or ['1']), element])}{layout}>"
        return self._argument(buffer.data, buffer.name, memref, position)

    def _position(self, layout: Any, buffer: Any) -> str:
        coordinates = layout.get_forward_vars()
        if len(coordinates) != len(buffer.shape):
            raise self._refuse(f"the layout of '{buffer.name}' has another number of axes than the tensor")
        for axis, variable in enumerate(coordinates):
            self._names[_key(variable)] = self._define(f"expr coordinate({self._expression(axis)}) : i32")
        return self._expression(layout.get_linearized_forward_index())

    def _buffer(self, buffer: Any) -> str:
        # A block may annotate a tensor that the code around it has already declared.
        key = _key(buffer), _key(buffer.data) in self._layouts, len(self._about.get(_key(buffer.data), ()))
        if name := self._names.get(key):
            return name
        owner = self._owners.get(_key(buffer.data))
        if owner is None:
            raise self._refuse(
                f"the buffer '{buffer.name}' is made from a pointer, which tile-opt cannot follow"
            )
        text = f"buffer {quoted(buffer.scope())} [{self._list(buffer.shape)}]"
        if not owner.same_as(buffer):
            text += f" of {self._buffer(owner)}"
            if not is_row_major(buffer):
                text += f" strides [{self._list(buffer.strides)}]"
            if not isinstance(buffer.elem_offset, tirx.IntImm) or buffer.elem_offset.value:
                text += f" offset {self._expression(buffer.elem_offset)}"
        for position, parameter in enumerate(self._func.params):
            if buffer.same_as(self._func.buffer_map.get(parameter)):
                text += f" of {self._tensor_argument(position)}"
        if layout := self._layouts.get(_key(buffer.data)):
            text += f" position {self._position(layout, buffer)}"
        text += _dictionary({"name": buffer.name, **self._about.get(_key(buffer.data), {})})
        name = self._define(f"{text} : !tilelang.buffer<{self._type(buffer.dtype)}>", buffer.name)
        self._names[key] = name
        return name

    def _variable(self, variable: Any) -> str:
        key = _key(variable)
        if name := self._names.get(key):
            return name
        if key in self._owners:
            return self._buffer(self._owners[key])
        if key in self._deferred:
            return self._expression(self._deferred[key])
        dtype = self._type(variable.dtype)
        if dtype == "none":
            raise self._refuse(f"'{variable.name}' is a pointer, which tile-opt cannot follow")
        positions = [at for at, parameter in enumerate(self._func.params) if parameter.same_as(variable)]
        sizes = (size for b in self._func.buffer_map.values() for size in (*b.shape, *b.strides))
        if not positions and not any(variable.same_as(symbol) for symbol in symbols_in(list(sizes))):
            raise _Unbound(variable.name)
        source = positions[0] if positions else variable
        argument = self._argument(variable, variable.name, dtype.removeprefix("u"), source)
        self._names[key] = self._define(f"expr {'cast' if positions else 'extent'}({argument}) : {dtype}")
        return self._names[key]

    def _literal(self, text: str, dtype: str) -> str:
        if (text, dtype) not in self._names:
            self._names[text, dtype] = self._define(f"constant({text}) : {dtype}")
        return self._names[text, dtype]

    def _call(self, call: Any) -> str:
        annotations = dict(getattr(call, "annotations", None) or {})
        keywords = {k: v for k, v in annotations.items() if isinstance(v, tirx.PrimExpr | int | float | str)}
        operands = self._list([*call.args, *keywords.values()])
        named = f" keywords {_attribute(list(keywords))}" if keywords else ""
        name = quoted(getattr(call.op, "name", None) or call.op.name_hint)
        return self._define(f"call {name}({operands}){named} : {self._type(call.dtype)}")

    def _expression(self, node: Any) -> str:
        kind = type(node).__name__
        if kind in _OPERANDS:
            operands = self._list([getattr(node, field) for field in _OPERANDS[kind].split()])
            if kind == "Cast" and getattr(node, "annotations", None):
                raise self._refuse("a cast with a rounding mode of its own has no counterpart in tile-opt")
            return self._define(f"expr {kind.lower()}({operands}) : {self._type(node.dtype)}")
        if isinstance(node, tirx.Var):
            return self._variable(node)
        if isinstance(node, tirx.IntImm | tirx.FloatImm):
            return self._literal(str(_attribute(node)), self._type(node.dtype))
        if isinstance(node, tirx.StringImm | str | int | float):
            return self._literal(
                str(_attribute(node)), {int: "i32", bool: "i1", float: "f64"}.get(type(node), "none")
            )
        if isinstance(node, tirx.BufferLoad):
            place = f"{self._buffer(node.buffer)}[{self._list(node.indices)}]"
            return self._define(f"load {place} : {self._type(node.dtype)}")
        if isinstance(node, tirx.Call):
            return self._call(node)
        if isinstance(node, tirx.Shuffle):
            operands = self._list([*node.vectors, *node.indices])
            return self._define(f"expr shuffle({operands}) : {self._type(node.dtype)}")
        if isinstance(node, tirx.Let):
            self._names[_key(node.var)] = self._expression(node.value)
            return self._expression(node.body)
        raise self._refuse(f"the expression {kind} has no counterpart in tile-opt")

    def _allocate(self, buffer: Any) -> None:
        self._owners[_key(buffer.data)] = buffer
        with self._at(spans.get_buffer_span(buffer)):
            self._buffer(buffer)

    def _block(self, block: Any) -> None:
        if block.iter_vars or block.match_buffers or block.init is not None:
            raise self._refuse("a block with axes or matched buffers has no counterpart in tile-opt")
        annotations, outer = dict(block.annotations), (self._about, self._layouts)
        self._about, self._layouts = {key: {**about} for key, about in outer[0].items()}, {**outer[1]}
        for data, layout in annotations.pop("layout_map", {}).items():
            owner = self._owners.get(_key(getattr(data, "data", data)))
            if owner is not None and owner.scope() == "global":
                self._layouts[_key(owner.data)] = layout
        for annotation, name in _ABOUT_BUFFERS.items():
            for data, value in annotations.pop(annotation, {}).items():
                if _attribute(value) is None:
                    raise self._refuse(f"the {annotation} of '{data.name}' must be a literal")
                self._about.setdefault(_key(data), {})[name] = value
        with self._region(f"tilelang.block{_dictionary(annotations, 'attributes ')}"):
            for buffer in block.alloc_buffers:
                self._allocate(buffer)
            self._statement(block.body)
        self._about, self._layouts = outer

    def _loop(self, kind: str, variable: Any, bounds: Sequence[Any], attributes: Any, body: Any) -> None:
        with self._region(
            f"tilelang.for {kind} {self._list(bounds)}{_dictionary(attributes, 'attributes ')}"
        ):
            name = self._names[_key(variable)] = self._fresh(variable.name)
            self._write(f"^body({name}: {self._type(variable.dtype)}):")
            self._statement(body)

    def _attribute_statement(self, node: Any) -> None:
        if node.attr_key == "thread_extent":
            bounds = [tirx.IntImm("int32", 0), node.value]
            self._loop("thread_binding", node.node.var, bounds, {"thread": node.node.thread_tag}, node.body)
            return
        if node.attr_key == WSID:
            # It only names its statements for a schedule, and what they bind is seen after it.
            self._statement(node.body)
            return
        attributes = {"value": node.value}
        if isinstance(node.node, tirx.CommReducer):
            combined = node.node.result[0]
            is_plain = all(isinstance(getattr(combined, side, None), tirx.Var) for side in "ab")
            attributes = {"value": type(combined).__name__.lower() if is_plain else "other"}
        with self._region(f"tilelang.attr {quoted(node.attr_key)}{_dictionary(attributes, 'attributes ')}"):
            self._statement(node.body)

    def _bind(self, node: Any) -> None:
        try:
            self._names[_key(node.var)] = self._define(f"bind {self._expression(node.value)}", node.var.name)
        except _Unbound:
            self._deferred[_key(node.var)] = node.value

    def _statement(self, node: Any) -> None:
        with self._at(spans.get_stmt_span(node)):
            match type(node).__name__:
                case "SeqStmt":
                    for statement in node.seq:
                        self._statement(statement)
                case "SBlockRealize":
                    self._block(node.block)
                case "Bind":
                    self._bind(node)
                case "Evaluate":
                    self._write(f"tilelang.evaluate {self._expression(node.value)}{self._location()}")
                case "BufferStore" if node.predicate is None:
                    value, buffer = self._expression(node.value), self._buffer(node.buffer)
                    self._write(
                        f"tilelang.store {value} to {buffer}[{self._list(node.indices)}]{self._location()}"
                    )
                case "For":
                    bounds = [node.min, node.extent, *([] if node.step is None else [node.step])]
                    thread = {} if node.thread_binding is None else {"thread": node.thread_binding.thread_tag}
                    attributes = {**node.annotations, **thread}
                    self._loop(_LOOP_KINDS[int(node.kind)], node.loop_var, bounds, attributes, node.body)
                case "While":
                    with self._region(f"tilelang.while {self._expression(node.condition)}"):
                        self._statement(node.body)
                case "IfThenElse":
                    is_last = node.else_case is None
                    with self._region(f"tilelang.if {self._expression(node.condition)}", is_last=is_last):
                        self._statement(node.then_case)
                    if not is_last:
                        with self._region("} else"):
                            self._statement(node.else_case)
                case "AttrStmt":
                    self._attribute_statement(node)
                case "AllocBuffer":
                    self._allocate(node.buffer)
                case "DeclBuffer":
                    pass
                case "AssertStmt":
                    check = self._define(f'call "tirx.assert"({self._expression(node.condition)}) : none')
                    self._write(f"tilelang.evaluate {check}{self._location()}")
                case kind:
                    raise self._refuse(f"the statement {kind} has no counterpart in tile-opt")

    def print(self, fast_math: bool) -> Printed:
        location = self._location()
        try:
            self._statement(self._func.body)
        except _Unbound as unbound:
            raise self._refuse(f"no argument gives '{unbound}' a value") from None
        name = re.sub(r"\W|^\d", "_", str((self._func.attrs or {}).get("global_symbol", "main")), flags=re.A)
        signature = ", ".join(text for text, _ in self._arguments.values())
        attributes = " attributes {tilelang.fast_math}" * fast_math
        lines = [
            f"func.func @{name}({signature}){attributes} {{",
            *self._lines,
            "  return",
            f"}}{location}\n",
        ]
        return Printed("\n".join(lines), tuple(source for _, source in self._arguments.values()))


def is_row_major(buffer: Any) -> bool:
    expected = 1
    for size, stride in zip(reversed(buffer.shape), reversed(buffer.strides), strict=False):
        difference = stride - expected
        if not isinstance(difference, tirx.IntImm):
            difference = arith.Analyzer().simplify(difference)
        if not isinstance(difference, tirx.IntImm) or difference.value:
            return False
        expected = size * expected
    return True


def unit_axes(buffer: Any) -> int:
    """How many axes of one element stand before the last. Without them, rows can be gathered ahead."""
    sizes = [*reversed(buffer.shape)][1:-1] if is_row_major(buffer) else []
    others = (at for at, size in enumerate(sizes) if not isinstance(size, tirx.IntImm) or size.value != 1)
    return next(others, len(sizes))


def print_program(func: Any, fast_math: bool, aliases: Mapping[int, int]) -> Printed:
    """`aliases` maps the positions of parameters to earlier ones that get the very same tensor."""
    return _Printer(func, aliases).print(fast_math)
