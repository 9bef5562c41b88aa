"""SwiGLU and rotary position embeddings."""

from typing import Any

from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, check_flag, check_like, check_rank, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, alignment, as_matrix, empty_heads, with_dense_rows, with_rows_of


def _halves(gate: Tensor, up: Tensor | None) -> tuple[Tensor, Tensor]:
    if up is None:
        gate, up = gate.chunk(2, 1)
    return gate, up


def _launch_elementwise(name: str, **matrices: Tensor) -> None:
    matrices = {key: with_dense_rows(matrix) for key, matrix in matrices.items()}
    launch(
        name, {"type": TYPE_NAMES[matrices["gate"].dtype], "align": alignment(*matrices.values())}, **matrices
    )


def _gated(gate: Tensor, up: Tensor | None) -> Tensor:
    rows, width = gate.shape
    return gate.new_empty(rows, width // 2 if up is None else width)


@custom_op("swiglu", _gated)
def _swiglu(y: Tensor, gate: Tensor, up: Tensor | None) -> None:
    gate, up = _halves(gate, up)
    _launch_elementwise("swiglu_forward", gate=gate, up=up, Y=y)


def _gate_gradients(dy: Tensor, gate: Tensor, up: Tensor | None) -> tuple[Tensor, Tensor]:
    return gate.new_empty(*gate.shape), gate.new_empty(0) if up is None else gate.new_empty(*gate.shape)


@custom_op("swiglu_backward", _gate_gradients)
def _swiglu_backward(results: tuple[Tensor, Tensor], dy: Tensor, gate: Tensor, up: Tensor | None) -> None:
    d_gate, d_up = _halves(results[0], None if up is None else results[1])
    gate, up = _halves(gate, up)
    _launch_elementwise("swiglu_backward", gate=gate, up=up, dY=dy, dGate=d_gate, dUp=d_up)


def _swiglu_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor | None]:
    gate, up = ctx.saved_tensors
    d_gate, d_up = _swiglu_backward(dy, gate, up)
    return d_gate, None if up is None else d_up


_swiglu.register_autograd(
    _swiglu_gradients, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs)
)


def swiglu(gate: Tensor, up: Tensor | None = None) -> Tensor:
    """`silu(gate) * up`. Without `up`, the two are the halves of the last axis of `gate`."""
    check_tensor("gate", gate, FLOATS)
    check_rank("gate", gate, 1)
    if up is not None:
        check_like("up", up, gate, gate.shape)
    elif gate.shape[-1] % 2:
        raise refuse("gate", f"must have an even last extent without 'up', but has shape {list(gate.shape)}")
    return with_rows_of(gate, _swiglu(as_matrix(gate), None if up is None else as_matrix(up)))


def _rotated(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, inverse: bool) -> Tensor:
    return empty_heads(x, x.shape[-1])


@custom_op("rope", _rotated)
def _rope(y: Tensor, x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, inverse: bool) -> None:
    if y.numel() == 0:
        return
    x, batch = with_dense_rows(x), x.shape[0]
    cos, sin = with_dense_rows(cos).expand(batch, -1, -1), with_dense_rows(sin).expand(batch, -1, -1)
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[x.dtype],
        "tableType": TYPE_NAMES[cos.dtype],
        "dim": x.shape[-1],
        "interleaved": interleaved,
        "inverse": inverse,
        "align": alignment(x, cos, sin, y),
    }
    launch("rope", parameters, X=x, cos=cos, sin=sin, Y=y)


def _keep_tables(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, cos, sin, ctx.interleaved, ctx.inverse = inputs
    ctx.save_for_backward(cos, sin)


def _rope_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    return _rope(dy, *ctx.saved_tensors, ctx.interleaved, not ctx.inverse), None, None, None, None


_rope.register_autograd(_rope_gradients, setup_context=_keep_tables)


def rope(input: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Rotates the pairs of each head of a [batch, heads, length, dim] tensor.

    `cos` and `sin` are [length, dim / 2] or [batch, length, dim / 2]. A pair is one element of each half of
    the head, or with `interleaved` two neighbours.
    """
    check_tensor("input", input, FLOATS, ("batch", "heads", "length", "dim"))
    batch, _, length, dim = input.shape
    if dim % 2 or dim > 512:
        raise refuse("input", f"must have an even head size of up to 512, but has {dim}")
    check_tensor("cos", cos, FLOATS)
    leading = () if cos.dim() < 3 else (1 if cos.shape[0] == 1 else batch,)
    check_tensor("cos", cos, FLOATS, (*leading, length, dim // 2), input)
    check_like("sin", sin, cos, cos.shape)
    if cos.requires_grad or sin.requires_grad:
        raise unsupported(
            "cos" if cos.requires_grad else "sin", "requires a gradient, which rope does not give"
        )
    return _rope(input, cos, sin, check_flag("interleaved", interleaved), False)
