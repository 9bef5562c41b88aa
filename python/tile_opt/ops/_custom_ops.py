"""Makes PyTorch ops, which autograd and `torch.compile` treat as their own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tile_opt._errors import UnsupportedError


def custom_op(name: str, allocate: Callable[..., Any]) -> Callable[[Callable[..., None]], Any]:
    """Decorates `fill(results, *arguments)`. `allocate` makes the results, and is the op's fake too."""

    def define(fill: Callable[..., None]) -> Any:
        def run(*arguments: object) -> Any:
            results = allocate(*arguments)
            fill(results, *arguments)
            return results

        schema = torch.library.infer_schema(allocate, mutates_args=())
        op = torch.library.custom_op(f"tile_opt::{name}", run, mutates_args=(), schema=schema)
        op.register_fake(allocate)
        return op

    return define


def _gradient_like(gradient: Tensor, shape: list[int], dtype: torch.dtype, function: str) -> Tensor:
    return gradient.new_empty(shape, dtype=dtype)


@custom_op("missing_gradient", _gradient_like)
def _missing_gradient(
    result: Tensor, gradient: Tensor, shape: list[int], dtype: torch.dtype, function: str
) -> None:
    raise UnsupportedError(f"{function} has no backward pass")


def forward_only(op: Any, function: str) -> None:
    """The refusal is an op too, since `torch.compile` traces a backward pass that may never run."""

    def keep(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.likes = [
            (list(x.shape), x.dtype) if isinstance(x, Tensor) and x.requires_grad else None for x in inputs
        ]

    def backward(ctx: Any, gradient: Tensor, *others: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(like and _missing_gradient(gradient, *like, function) for like in ctx.likes)

    op.register_autograd(backward, setup_context=keep)
