"""Linear layers on quantised weights, and their quantisers. kernels/operators/quantized gives the formats."""

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import refuse
from tile_opt.ops._checks import FLOATS, HALVES, autocast, check_like, check_rank, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op, forward_only
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import (
    TYPE_NAMES,
    aligned,
    alignment,
    as_matrix,
    dense,
    empty_aligned,
    has_dense_rows,
    row_alignment,
    with_rows_of,
)

_FP8_BLOCK = 128
_INT4_RUN = 128
_INT4_GROUPS = (32, 64, 128)
_MX_BLOCK = 32


def _blocks(extent: int) -> int:
    return (extent + _FP8_BLOCK - 1) // _FP8_BLOCK


def _launch_linear(
    name: str, more: dict[str, Setting], c: Tensor, bias: Tensor | None, **inputs: object
) -> None:
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[c.dtype],
        "bias": bias is not None,
        "align": row_alignment(c),
    }
    launch(name, parameters | more, **inputs, C=c, bias=dense(bias))


def _check_bias(bias: Tensor | None, weight: Tensor, dtype: torch.dtype) -> None:
    if bias is not None:
        check_tensor("bias", bias, (dtype,), weight.shape[:1], weight)


def _check_out_dtype(out_dtype: torch.dtype) -> None:
    if out_dtype not in HALVES:
        raise unsupported("out_dtype", f"must be bfloat16 or float16, but is {out_dtype}")


def _check_width(name: str, tensor: Tensor, step: int) -> None:
    if tensor.shape[-1] % step:
        raise unsupported(
            name, f"must have a last extent that is a multiple of {step}, but has {tensor.shape[-1]}"
        )


def _fp8_parts(x: Tensor, is_weight: bool) -> tuple[Tensor, Tensor]:
    rows, columns = x.shape
    values = empty_aligned(x, (rows, columns), torch.float8_e4m3fn)
    if is_weight:
        return values, x.new_empty((_blocks(rows), _blocks(columns)), dtype=torch.float32)
    return values, empty_aligned(x, (_blocks(columns), rows), torch.float32)


@custom_op("quantize_fp8", _fp8_parts)
def _quantize_fp8(results: tuple[Tensor, Tensor], x: Tensor, is_weight: bool) -> None:
    parameters: dict[str, Setting] = {"type": TYPE_NAMES[x.dtype], "weights": is_weight}
    launch("quantize_fp8", parameters, X=aligned(x), Q=results[0], scales=results[1])


def quantize_fp8(input: Tensor, block: tuple[int, int] = (1, 128)) -> tuple[Tensor, Tensor]:
    """A matrix as float8_e4m3fn, and a float32 scale for each block: (1, 128) or, for weights, (128, 128)."""
    check_tensor("input", input, FLOATS, ("rows", "columns"))
    if not isinstance(block, tuple | list) or tuple(block) not in ((1, 128), (128, 128)):
        raise unsupported("block", f"must be (1, 128) or (128, 128), but is {block!r}")
    values, scales = _quantize_fp8(input.detach(), block[0] > 1)
    return values, scales if block[0] > 1 else scales.mT


def _fp8_product(
    a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[0]), dtype=dtype)


@custom_op("linear_fp8", _fp8_product)
def _linear_fp8(
    c: Tensor, a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, bias: Tensor | None, dtype: torch.dtype
) -> None:
    scales = {"scaleA": aligned(a_scale.mT), "scaleB": dense(b_scale)}
    _launch_linear("linear_fp8", {}, c, bias, A=aligned(a), B=aligned(b), **scales)


forward_only(_linear_fp8, "linear_fp8")


def linear_fp8(
    input: Tensor,
    weight: Tensor,
    input_scale: Tensor,
    weight_scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """`linear` of two results of `quantize_fp8`: `input` in blocks of (1, 128), `weight` of (128, 128)."""
    check_tensor("input", input, (torch.float8_e4m3fn,), ("rows", "in_features"))
    rows, depth = input.shape
    check_like("weight", weight, input, ("out_features", depth))
    check_tensor("input_scale", input_scale, (torch.float32,), (rows, _blocks(depth)), input)
    check_tensor(
        "weight_scale", weight_scale, (torch.float32,), (_blocks(weight.shape[0]), _blocks(depth)), input
    )
    _check_out_dtype(out_dtype)
    _check_bias(bias, weight, out_dtype)
    return _linear_fp8(input, weight, input_scale, weight_scale, bias, out_dtype)


def _int4_parts(x: Tensor, group_size: int) -> tuple[Tensor, Tensor]:
    rows, columns = x.shape
    return x.new_empty((rows, columns // 8), dtype=torch.int32), empty_aligned(
        x, (columns // group_size, rows)
    )


@custom_op("quantize_int4", _int4_parts)
def _quantize_int4(results: tuple[Tensor, Tensor], x: Tensor, group_size: int) -> None:
    parameters: dict[str, Setting] = {"type": TYPE_NAMES[x.dtype], "group": group_size}
    launch("quantize_int4", parameters, X=aligned(x), W=results[0], scales=results[1])


def quantize_int4(weight: Tensor, group_size: int = 128) -> tuple[Tensor, Tensor]:
    """Rounds each group of a row to integers from -7 to 7 times a scale. It gives both, the first packed."""
    check_tensor("weight", weight, HALVES, ("out_features", "in_features"))
    _check_width("weight", weight, _INT4_RUN)
    if group_size not in _INT4_GROUPS:
        raise unsupported("group_size", f"must be 32, 64 or 128, but is {group_size!r}")
    words, scales = _quantize_int4(weight.detach(), group_size)
    return words, scales.mT


def pack_int4(values: Tensor) -> Tensor:
    """Packs a matrix of integers from -8 to 7, which another quantiser chose, as `quantize_int4` does."""
    check_tensor("values", values, (torch.int8, torch.int32, torch.int64), ("out_features", "in_features"))
    _check_width("values", values, _INT4_RUN)
    if ((values < -8) | (values > 7)).any():
        raise refuse("values", "must hold integers from -8 to 7")
    codes = (values.int() + 8).unflatten(1, (values.shape[1] // _INT4_RUN, 4, 4, 4, 2))
    shifts = torch.arange(0, 32, 4, dtype=torch.int32, device=values.device).view(2, 4).mT[:, None]
    return (codes << shifts).sum((3, 5), dtype=torch.int32).mT.flatten(1)


def _int4_product(a: Tensor, words: Tensor, scales: Tensor, bias: Tensor | None) -> Tensor:
    return a.new_empty((a.shape[0], words.shape[0]))


@custom_op("linear_int4", _int4_product)
def _linear_int4(c: Tensor, a: Tensor, words: Tensor, scales: Tensor, bias: Tensor | None) -> None:
    group: dict[str, Setting] = {"group": a.shape[1] // scales.shape[1]}
    _launch_linear("linear_int4", group, c, bias, A=aligned(a), W=dense(words), scales=aligned(scales.mT))


forward_only(_linear_int4, "linear_int4")


def linear_int4(input: Tensor, weight: Tensor, weight_scale: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear` with the results of `quantize_int4`. Scales that are not column-major are copied first."""
    input, bias = autocast(input), autocast(bias)
    check_tensor("input", input, HALVES)
    check_rank("input", input, 1)
    _check_width("input", input, _INT4_RUN)
    depth = input.shape[-1]
    check_tensor("weight", weight, (torch.int32,), ("out_features", depth // 8), input)
    check_like("weight_scale", weight_scale, input, (weight.shape[0], "groups"))
    if depth == 0 or not any([weight_scale.shape[1] * size == depth for size in _INT4_GROUPS]):
        raise refuse(
            "weight_scale",
            f"must have a column for each 32, 64 or 128 of {depth} inputs, but has {weight_scale.shape[1]}",
        )
    _check_bias(bias, weight, input.dtype)
    return with_rows_of(input, _linear_int4(as_matrix(input), weight, weight_scale, bias))


def _mxfp4_parts(x: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = x.shape
    return x.new_empty((rows, columns // 2), dtype=torch.uint8), empty_aligned(
        x, (rows, columns // _MX_BLOCK), torch.uint8
    )


def _exponents(scales: Tensor) -> Tensor:
    fits = has_dense_rows(scales) and alignment(scales) >= 4
    return (scales if fits else aligned(scales)).view(torch.float8_e8m0fnu)


@custom_op("quantize_mxfp4", _mxfp4_parts)
def _quantize_mxfp4(results: tuple[Tensor, Tensor], x: Tensor) -> None:
    launch(
        "quantize_mxfp4",
        {"type": TYPE_NAMES[x.dtype]},
        X=aligned(x),
        W=results[0],
        scales=_exponents(results[1]),
    )


def quantize_mxfp4(input: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix as MXFP4, in uint8: two values in a byte, and 127 plus an exponent for each 32 of a row."""
    check_tensor("input", input, FLOATS, ("rows", "columns"))
    _check_width("input", input, _MX_BLOCK)
    values, scales = _quantize_mxfp4(input.detach())
    return values, scales


def _mxfp4_product(
    a: Tensor, w: Tensor, w_scale: Tensor, a_scale: Tensor | None, bias: Tensor | None
) -> Tensor:
    return a.new_empty((a.shape[0], w.shape[0]), dtype=torch.bfloat16)


@custom_op("linear_mxfp4", _mxfp4_product)
def _linear_mxfp4(
    c: Tensor, a: Tensor, w: Tensor, w_scale: Tensor, a_scale: Tensor | None, bias: Tensor | None
) -> None:
    scales = {"scales": _exponents(w_scale), "scaleA": None if a_scale is None else _exponents(a_scale)}
    more: dict[str, Setting] = {"quantized": a_scale is not None}
    _launch_linear("linear_mxfp4", more, c, bias, A=aligned(a), W=aligned(w), **scales, K=2 * w.shape[1])


forward_only(_linear_mxfp4, "linear_mxfp4")


def linear_mxfp4(
    input: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    bias: Tensor | None = None,
    input_scale: Tensor | None = None,
) -> Tensor:
    """`linear` in bfloat16 with the results of `quantize_mxfp4`. With `input_scale`, `input` is one too."""
    input, bias = autocast(input), autocast(bias)
    check_tensor("input", input, (torch.bfloat16 if input_scale is None else torch.uint8,))
    check_rank("input", input, 1)
    per_element = 1 if input_scale is None else 2
    _check_width("input", input, _MX_BLOCK // per_element)
    depth = input.shape[-1] * per_element
    check_tensor("weight", weight, (torch.uint8,), ("out_features", depth // 2), input)
    check_like("weight_scale", weight_scale, weight, (weight.shape[0], depth // _MX_BLOCK))
    if input_scale is not None:
        check_like("input_scale", input_scale, input, (*input.shape[:-1], depth // _MX_BLOCK))
        input_scale = as_matrix(input_scale)
    _check_bias(bias, weight, torch.bfloat16)
    return with_rows_of(input, _linear_mxfp4(as_matrix(input), weight, weight_scale, input_scale, bias))
