from collections.abc import Sequence

import torch
from torch import Tensor

from tile_opt._options import Setting
from tile_opt._runtime.arguments import BEST_ALIGNMENT, refuse
from tile_opt.ops._checks import FLOATS, autocast, check_integer, check_like, check_tensor, unsupported
from tile_opt.ops._custom_ops import custom_op, forward_only
from tile_opt.ops._launch import launch
from tile_opt.ops._layouts import TYPE_NAMES, as_matrix, dense, row_alignment
from tile_opt.ops._matmul import allows_tf32


def _channels_last(tensor: Tensor) -> Tensor:
    """With zeros for further channels, up to a multiple of 16 bytes."""
    padding = -tensor.shape[1] % (BEST_ALIGNMENT // tensor.itemsize)
    turned = tensor.permute(0, 2, 3, 1)
    return dense(torch.nn.functional.pad(turned, (0, padding)) if padding else turned)


def _convolved(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> Tensor:
    return x.new_empty((x.shape[0], *size, weight.shape[0]))


@custom_op("conv2d", _convolved)
def _conv2d(
    y: Tensor,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> None:
    if y.numel() == 0:
        return
    x = _channels_last(x)
    parameters: dict[str, Setting] = {
        "type": TYPE_NAMES[x.dtype],
        "bias": bias is not None,
        "precision": "tf32" if x.dtype == torch.float32 and allows_tf32() else "default",
        "align": row_alignment(y),
    }
    names = "strideDown", "strideAcross", "padTop", "padLeft", "dilationDown", "dilationAcross"
    geometry = dict(zip(names, (*stride, *padding, *dilation), strict=True))
    tensors = {"X": x, "pixels": as_matrix(x), "W": _channels_last(weight), "Y": y, "bias": dense(bias)}
    launch("conv2d", parameters, **tensors, **geometry)


forward_only(_conv2d, "conv2d")


def _pair(name: str, value: int | Sequence[int], least: int) -> list[int]:
    values = list(value) if isinstance(value, tuple | list) else [value]
    if len(values) not in (1, 2):
        raise refuse(name, f"must be one or two integers, but is {value!r}")
    return [check_integer(name, values[at], least) for at in (0, -1)]


def _is_channels_last(tensor: Tensor) -> bool:
    return bool(tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous())


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: str | int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """As `torch.nn.functional.conv2d`, forward and for one group. Channels-last tensors need no copy."""
    if groups != 1:
        raise unsupported("groups", f"must be 1, but is {groups}")
    input, weight, bias = autocast(input), autocast(weight), autocast(bias)
    check_tensor("input", input, FLOATS)
    if input.dim() == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation).squeeze(0)
    check_tensor("input", input, FLOATS, ("batch", "channels", "height", "width"))
    check_like("weight", weight, input, ("filters", input.shape[1], "height", "width"))
    if bias is not None:
        check_like("bias", bias, input, weight.shape[:1])
    strides, dilations = _pair("stride", stride, 1), _pair("dilation", dilation, 1)
    reach = [dilations[axis] * (weight.shape[2 + axis] - 1) for axis in (0, 1)]
    if padding == "same" and strides == [1, 1]:
        added = reach
    elif isinstance(padding, str) and padding != "valid":
        raise refuse("padding", f"must be 'valid', numbers, or for a stride of 1 'same', but is {padding!r}")
    else:
        added = [0, 0] if isinstance(padding, str) else [2 * side for side in _pair("padding", padding, 0)]
    size = [(input.shape[2 + axis] + added[axis] - reach[axis] - 1) // strides[axis] + 1 for axis in (0, 1)]
    if min(size) < 1 or min(reach) < 0:
        raise refuse(
            "weight", f"of shape {list(weight.shape)} does not fit in the padded 'input', {list(input.shape)}"
        )
    y = _conv2d(input, weight, bias, size, strides, [both // 2 for both in added], dilations).permute(
        0, 3, 1, 2
    )
    return y if _is_channels_last(input) or _is_channels_last(weight) else y.contiguous()
