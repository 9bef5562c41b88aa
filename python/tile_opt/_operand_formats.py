"""Puts weights into the forms that `t.dot` takes. These take NumPy arrays or PyTorch tensors."""

import sys
from typing import Any

import numpy as np

from tile_opt._errors import UsageError
from tile_opt._runtime.arguments import is_torch_tensor


def _bits(matrix: Any, what: str) -> tuple[Any, Any]:
    """The matrix's library, and its elements as integers, which every function of that takes."""
    if not isinstance(matrix, np.ndarray) and not is_torch_tensor(matrix):
        raise UsageError(f"{what} must be a tensor or an array, but is {type(matrix).__name__}")
    if matrix.ndim != 2:
        raise UsageError(f"{what} must be a matrix, but the shape is {tuple(matrix.shape)}")
    library = sys.modules["torch"] if is_torch_tensor(matrix) else np
    return library, matrix.view(getattr(library, f"int{8 * matrix.itemsize}"))


def compress_sparse(dense: Any) -> tuple[Any, Any]:
    """Of a 2:4 sparse MxK matrix: the M x K/2 values that are kept, and their positions as M x K/16 int16."""
    library, bits = _bits(dense, "a sparse A")
    rows, columns = dense.shape
    if columns % 16:
        raise UsageError(f"the rows of a sparse A must be a multiple of 16 long, but have {columns}")
    groups = bits.reshape(rows, columns // 4, 4)
    is_zero = (groups if "int" in str(dense.dtype) else groups << 1) == 0
    if (crowded := library.argwhere(is_zero.sum(-1) < 2)).shape[0]:
        row, group = crowded[0].tolist()
        raise UsageError(f"row {row} has more than two nonzeros in the four columns from {4 * group}")
    order = library.argsort(is_zero * 1, stable=True)
    first, second = (
        library.minimum(order[..., 0], order[..., 1]),
        library.maximum(order[..., 0], order[..., 1]),
    )
    take = np.take_along_axis if library is np else library.take_along_dim
    values = take(groups, library.stack([first, second], -1), -1).reshape(rows, columns // 2)
    codes = (first + 4 * second).reshape(rows, columns // 16, 4)
    words = sum(codes[..., i] << 4 * i for i in range(4))
    return values.view(dense.dtype), library.asarray(words, dtype=library.int16)


def interleave_scales(scales: Any) -> Any:
    """RxG scales as the R/128 x G/4 blocks of 32x16 that tensor cores read, padded with zero bits."""
    library, bits = _bits(scales, "scales")
    rows, columns = scales.shape
    down, across = -(-rows // 128), -(-columns // 4)
    padded = library.zeros(
        (128 * down, 4 * across), dtype=bits.dtype, **({} if library is np else {"device": bits.device})
    )
    padded[:rows, :columns] = bits
    blocks = padded.reshape(down, 4, 32, across, 4).swapaxes(1, 3)
    return blocks.flatten().reshape(down, across, 32, 16).view(scales.dtype)
