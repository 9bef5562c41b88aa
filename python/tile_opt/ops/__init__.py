"""The kernel library as PyTorch functions, with autograd. docs/ops.md describes them."""

from tile_opt.ops._attention import attention, attention_varlen, scaled_dot_product_attention
from tile_opt.ops._cross_entropy import cross_entropy
from tile_opt.ops._matmul import linear, matmul
from tile_opt.ops._norms import layer_norm, rms_norm
from tile_opt.ops._pointwise import rope, swiglu
from tile_opt.ops._softmax import softmax

__all__ = [
    "attention",
    "attention_varlen",
    "cross_entropy",
    "layer_norm",
    "linear",
    "matmul",
    "rms_norm",
    "rope",
    "scaled_dot_product_attention",
    "softmax",
    "swiglu",
]
