"""Each suite's kernel as a Triton user would write it, with TMA and a few tilings to choose from."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
import triton
import triton.language as tl
from problems import Runner, Sizes
from triton.tools.tensor_descriptor import TensorDescriptor

BAND_ROWS = tl.constexpr(8)


@triton.jit
def add(X: tl.tensor, Y: tl.tensor, Z: tl.tensor, length: int, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(Z + at, tl.load(X + at, at < length) + tl.load(Y + at, at < length), at < length)


@triton.jit
def gemm_kernel(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    bias: tl.tensor,
    TILE_M: tl.constexpr,
    TILE_N: tl.constexpr,
    TILE_K: tl.constexpr,
    PROMOTE: tl.constexpr,
) -> None:
    tiles_m, tiles_n = tl.cdiv(c.shape[0], TILE_M), tl.cdiv(c.shape[1], TILE_N)
    band, within = tl.program_id(0) // (BAND_ROWS * tiles_n), tl.program_id(0) % (BAND_ROWS * tiles_n)
    height = tl.minimum(tiles_m - band * BAND_ROWS, BAND_ROWS)
    row, column = (band * BAND_ROWS + within % height) * TILE_M, within // height * TILE_N
    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for k in range(0, a.shape[1], TILE_K):
        if PROMOTE:
            total = tl.dot(a.load([row, k]), b.load([column, k]).T, total, max_num_imprecise_acc=TILE_K)
        else:
            total = tl.dot(a.load([row, k]), b.load([column, k]).T, total)
    if bias is not None:
        columns = column + tl.arange(0, TILE_N)
        total += tl.load(bias + columns, columns < c.shape[1], 0.0)[None, :]
        total *= tl.sigmoid(1.5957691216 * total * (1 + 0.044715 * total * total))
    c.store([row, column], total.to(tl.bfloat16))


def gemm(
    promote: bool, _sizes: Sizes, a: torch.Tensor, b: torch.Tensor, *rest: torch.Tensor
) -> dict[str, Runner]:
    bias, c = rest if len(rest) == 2 else (None, rest[0])
    depth = 128 // a.element_size()

    def run(height: int, width: int, warps: int, stages: int) -> None:
        tiles = ([height, depth], [width, depth], [height, width])
        maps = [
            TensorDescriptor.from_tensor(tensor, tile) for tensor, tile in zip((a, b, c), tiles, strict=True)
        ]
        grid = (triton.cdiv(c.shape[0], height) * triton.cdiv(c.shape[1], width),)
        gemm_kernel[grid](*maps, bias, height, width, depth, promote, num_warps=warps, num_stages=stages)

    tilings = [(128, 256, 8, 4), (128, 128, 4, 3), (128, 64, 4, 6)]
    return {f"{tiling[0]}x{tiling[1]}": partial(run, *tiling) for tiling in tilings}


@triton.jit
def attend(
    query: tl.tensor,
    keys: tl.tensor_descriptor,
    values: tl.tensor_descriptor,
    state: tl.tuple,
    base: tl.tensor,
    rows: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    factor: tl.tensor,
    KEYS: tl.constexpr,
    MASKED: tl.constexpr,
) -> tl.tuple:
    total, peak, norm = state
    for first in range(start, end, KEYS):
        scores = tl.dot(query, keys.load([base + first, 0]).T)
        if MASKED:
            scores = tl.where(first + tl.arange(0, KEYS)[None, :] <= rows[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * factor)
        weights = tl.exp2(scores * factor - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        norm = norm * decay + tl.sum(weights, 1)
        total = tl.dot(weights.to(tl.bfloat16), values.load([base + first, 0]), total * decay[:, None])
        peak = new_peak
    return total, peak, norm


@triton.jit
def attention_kernel(
    q: tl.tensor_descriptor,
    k: tl.tensor_descriptor,
    v: tl.tensor_descriptor,
    o: tl.tensor_descriptor,
    length: tl.tensor,
    factor: tl.tensor,
    DIM: tl.constexpr,
    KEYS: tl.constexpr,
    CAUSAL: tl.constexpr,
) -> None:
    """The length is a multiple of 128. Causal tiles start with the longest."""
    first, base = length - 128 * (tl.program_id(0) + 1), tl.program_id(1) * length
    query, rows = q.load([base + first, 0]), first + tl.arange(0, 128)
    state = (
        tl.zeros((128, DIM), tl.float32),
        tl.full((128,), float("-inf"), tl.float32),
        tl.zeros((128,), tl.float32),
    )
    if CAUSAL:
        state = attend(query, k, v, state, base, rows, 0, first, factor, KEYS, False)
        state = attend(query, k, v, state, base, rows, first, first + 128, factor, KEYS, True)
    else:
        state = attend(query, k, v, state, base, rows, 0, length, factor, KEYS, False)
    o.store([base + first, 0], (state[0] / state[2][:, None]).to(tl.bfloat16))


def attention(
    sizes: Sizes, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, o: torch.Tensor, scale: float
) -> dict[str, Runner]:
    batch, heads, length, dim = q.shape
    flat = [tensor.view(-1, dim) for tensor in (q, k, v, o)]

    def run(keys: int, warps: int, stages: int) -> None:
        maps = [
            TensorDescriptor.from_tensor(x, [rows, dim])
            for x, rows in zip(flat, (128, keys, keys, 128), strict=True)
        ]
        constants = (dim, keys, bool(sizes["causal"]))
        launch = attention_kernel[(length // 128, batch * heads)]
        launch(*maps, length, scale * 1.44269504, *constants, num_warps=warps, num_stages=stages)

    tilings = [(128, 8, 3), (64, 8, 3), (64, 4, 2)]
    return {f"128x{tiling[0]}, {tiling[1]} warps": partial(run, *tiling) for tiling in tilings}


@triton.jit
def transpose_kernel(x: tl.tensor_descriptor, y: tl.tensor_descriptor, TILE: tl.constexpr) -> None:
    row, column = tl.program_id(1) * TILE, tl.program_id(0) * TILE
    y.store([column, row], x.load([row, column]).T)


def transpose(_sizes: Sizes, x: torch.Tensor, y: torch.Tensor) -> dict[str, Runner]:
    def run(tile: int) -> None:
        maps = [TensorDescriptor.from_tensor(tensor, [tile, tile]) for tensor in (x, y)]
        transpose_kernel[(triton.cdiv(x.shape[1], tile), triton.cdiv(x.shape[0], tile))](*maps, tile)

    return {f"{tile}x{tile}": partial(run, tile) for tile in (64, 128)}


@triton.jit
def row_kernel(
    x: tl.tensor, y: tl.tensor, weights: tl.tensor, epsilon: tl.tensor, WIDTH: tl.constexpr
) -> None:
    """RMSNorm, or softmax when there are no weights. The width is a power of two."""
    places = tl.program_id(0).to(tl.int64) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places).to(tl.float32)
    if weights is None:
        row = tl.exp(row - tl.max(row))
        row *= 1 / tl.sum(row)
    else:
        row *= tl.rsqrt(tl.sum(row * row) / WIDTH + epsilon) * tl.load(weights + tl.arange(0, WIDTH))
    tl.store(y + places, row.to(tl.bfloat16))


def rmsnorm(
    _sizes: Sizes, x: torch.Tensor, weights: torch.Tensor | None, y: torch.Tensor, epsilon: float
) -> dict[str, Runner]:
    def run(warps: int) -> None:
        row_kernel[(x.shape[0],)](x, y, weights, epsilon, x.shape[1], num_warps=warps)

    return {f"{warps} warps": partial(run, warps) for warps in (8, 16)}


def softmax(sizes: Sizes, x: torch.Tensor, y: torch.Tensor) -> dict[str, Runner]:
    return rmsnorm(sizes, x, None, y, 0.0)


# Each takes the case's sizes, then the arguments of our kernel.
TILINGS: dict[str, Callable[..., dict[str, Runner]]] = {
    "gemm": partial(gemm, False),
    "fp8": partial(gemm, False),
    "fp8-promoted": partial(gemm, True),
    "gelu": partial(gemm, False),
    "attention": attention,
    "transpose": transpose,
    "softmax": softmax,
    "rmsnorm": rmsnorm,
}
