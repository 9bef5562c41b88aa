"""The kernel library as PyTorch functions, with autograd. docs/ops.md describes them."""

from tile_opt.ops._attention import attention, attention_varlen, scaled_dot_product_attention
from tile_opt.ops._conv2d import conv2d
from tile_opt.ops._cross_entropy import cross_entropy
from tile_opt.ops._decode import mla_decode, paged_decode
from tile_opt.ops._gated_delta_rule import gated_delta_rule
from tile_opt.ops._grouped import grouped_mm
from tile_opt.ops._linear_cross_entropy import linear_cross_entropy
from tile_opt.ops._matmul import linear, matmul
from tile_opt.ops._moe import moe
from tile_opt.ops._norms import layer_norm, rms_norm
from tile_opt.ops._pointwise import rope, swiglu
from tile_opt.ops._quantized import (
    linear_fp8,
    linear_int4,
    linear_mxfp4,
    pack_int4,
    quantize_fp8,
    quantize_int4,
    quantize_mxfp4,
)
from tile_opt.ops._softmax import softmax

__all__ = [
    "attention",
    "attention_varlen",
    "conv2d",
    "cross_entropy",
    "gated_delta_rule",
    "grouped_mm",
    "layer_norm",
    "linear",
    "linear_cross_entropy",
    "linear_fp8",
    "linear_int4",
    "linear_mxfp4",
    "matmul",
    "mla_decode",
    "moe",
    "pack_int4",
    "paged_decode",
    "quantize_fp8",
    "quantize_int4",
    "quantize_mxfp4",
    "rms_norm",
    "rope",
    "scaled_dot_product_attention",
    "softmax",
    "swiglu",
]
