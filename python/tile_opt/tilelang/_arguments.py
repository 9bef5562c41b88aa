"""Checks the values of a call, and solves for the symbols in its shapes and strides."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from tilelang.engine.param import KernelParam
from tvm import tirx

from tile_opt._errors import LaunchError
from tile_opt._runtime.arguments import refuse
from tile_opt.tilelang._printer import is_row_major, symbols_in, unit_axes
from tile_opt.tilelang._types import packing

_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "Div": operator.floordiv,
    "FloorMod": operator.mod,
    "Mod": operator.mod,
    "Min": min,
    "Max": max,
}


class Symbols:
    """The values of the variables in a program's shapes and strides, for one call."""

    def __init__(self) -> None:
        self._values: dict[int, int] = {}

    def set(self, variable: Any, value: int) -> None:
        self._values[variable.__chandle__()] = value

    def value(self, node: Any) -> int:
        if isinstance(node, tirx.IntImm):
            return int(node.value)
        if isinstance(node, tirx.Cast):
            return self.value(node.value)
        if isinstance(node, tirx.Var) and node.__chandle__() in self._values:
            return self._values[node.__chandle__()]
        if apply := _OPERATORS.get(type(node).__name__):
            return apply(self.value(node.a), self.value(node.b))
        raise LaunchError(f"the arguments do not determine '{node}'")

    def solve(self, equations: Sequence[tuple[Any, int]]) -> None:
        """Takes bare variables first, and then expressions that are linear in their one unknown."""
        for node, wanted in sorted(equations, key=lambda equation: not isinstance(equation[0], tirx.Var)):
            unknown = [v for v in symbols_in([node]) if v.__chandle__() not in self._values]
            if len(unknown) == 1:
                self.set(unknown[0], 0)
                at_zero = self.value(node)
                self.set(unknown[0], 1 << 20)
                rise = self.value(node) - at_zero
                self.set(unknown[0], ((wanted - at_zero) << 20) // rise if rise else 0)


def _unpacked(buffer: Any, tensor: Any) -> tuple[list[int], list[int]]:
    """The shape and strides in the buffer's elements, of which several may share one of the tensor's."""
    packed = packing(buffer.dtype) * tensor.element_size() if packing(buffer.dtype) > 1 else 1
    shape, strides = tensor.shape, tensor.stride()
    return [*shape[:-1], *(n * packed for n in shape[-1:])], [
        *(n * packed for n in strides[:-1]),
        *strides[-1:],
    ]


def torch_dtype(buffer: Any) -> Any:
    return KernelParam.from_buffer(buffer).torch_dtype()


def _check(symbols: Symbols, buffer: Any, tensor: Any) -> None:
    is_byte_for_bool = str(buffer.dtype) == "bool" and tensor.dtype in (torch.int8, torch.uint8)
    if packing(buffer.dtype) == 1 and tensor.dtype != torch_dtype(buffer) and not is_byte_for_bool:
        raise refuse(buffer.name, f"must be {buffer.dtype}, but is {tensor.dtype}")
    shape, strides = _unpacked(buffer, tensor)
    wanted = [symbols.value(size) for size in buffer.shape]
    if shape != wanted:
        raise refuse(buffer.name, f"must have the shape {wanted}, but has {shape}")
    if is_row_major(buffer):
        if not tensor.is_contiguous():
            raise refuse(buffer.name, "must be contiguous")
        return
    wanted = [symbols.value(stride) for stride in buffer.strides]
    if tensor.numel() and any(n > 1 and a != b for n, a, b in zip(shape, strides, wanted, strict=True)):
        raise refuse(buffer.name, f"must have the strides {wanted}, but has {strides}")


def solve_call(func: Any, given: dict[int, Any]) -> Symbols:
    """Checks the values, which are keyed by their parameters' positions."""
    symbols, equations, tensors = Symbols(), [], []
    for position, value in given.items():
        parameter = func.params[position]
        buffer = func.buffer_map.get(parameter)
        if buffer is None and isinstance(value, int):
            symbols.set(parameter, value)
        if buffer is None or value is None:
            continue
        if not isinstance(value, torch.Tensor):
            raise refuse(buffer.name, f"must be a tensor, but is {type(value).__name__}")
        if value.dim() != len(buffer.shape):
            raise refuse(buffer.name, f"must have {len(buffer.shape)} axes, but has {value.dim()}")
        shape, strides = _unpacked(buffer, value)
        equations += [*zip(buffer.shape, shape, strict=True), *zip(buffer.strides, strides, strict=False)]
        tensors.append((buffer, value))
    symbols.solve(equations)
    for buffer, tensor in tensors:
        _check(symbols, buffer, tensor)
    return symbols


def output_shape(symbols: Symbols, buffer: Any) -> list[int]:
    shape = [symbols.value(size) for size in buffer.shape]
    return [*shape[:-1], *(n // packing(buffer.dtype) for n in shape[-1:])]


def as_passed(buffer: Any) -> Callable[[Any], Any] | None:
    """How a tensor for this buffer must be viewed, if it must."""
    is_packed, dropped = packing(buffer.dtype) > 1, tuple(range(-1 - unit_axes(buffer), -1))
    if not buffer.shape:
        return lambda tensor: tensor.view(1)
    if is_packed:
        return lambda tensor: tensor.view(torch.uint8).squeeze(dropped)
    return (lambda tensor: tensor.squeeze(dropped)) if dropped else None
