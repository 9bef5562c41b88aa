/** The operators: kernels that choose among their variants from the sizes of each call. */

import { attentionBackward } from "./attention/backward.ts";
import { decode } from "./attention/decode.ts";
import { attentionForward } from "./attention/forward.ts";
import { conv2d } from "./conv2d.ts";
import { gatedDeltaRule } from "./gated-delta-rule.ts";
import { groupedMatmul, groupedWeightGradient } from "./grouped.ts";
import { linearCrossEntropyBackward, linearCrossEntropyForward } from "./linear-cross-entropy.ts";
import { matmul } from "./matmul.ts";
import type { Operator } from "./operator.ts";
import { rope, swigluBackward, swigluForward } from "./pointwise.ts";
import { linearFp8, quantizeFp8 } from "./quantized/fp8.ts";
import { linearInt4, quantizeInt4 } from "./quantized/int4.ts";
import { linearMxfp4, quantizeMxfp4 } from "./quantized/mxfp4.ts";
import { moeCombine, moeSort, moeSpread } from "./routing.ts";
import { crossEntropyBackward, crossEntropyForward } from "./rows/cross-entropy.ts";
import { columnSum, normBackward, normForward } from "./rows/norms.ts";
import { softmaxBackward, softmaxForward } from "./rows/softmax.ts";

/** By the name of the function that each one builds. */
export const operators: Readonly<Record<string, Operator>> = {
  attention_backward: attentionBackward,
  attention_forward: attentionForward,
  column_sum: columnSum,
  conv2d,
  cross_entropy_backward: crossEntropyBackward,
  cross_entropy_forward: crossEntropyForward,
  decode,
  gated_delta_rule: gatedDeltaRule,
  grouped_matmul: groupedMatmul,
  grouped_weight_gradient: groupedWeightGradient,
  linear_cross_entropy_backward: linearCrossEntropyBackward,
  linear_cross_entropy_forward: linearCrossEntropyForward,
  linear_fp8: linearFp8,
  linear_int4: linearInt4,
  linear_mxfp4: linearMxfp4,
  matmul,
  moe_combine: moeCombine,
  moe_sort: moeSort,
  moe_spread: moeSpread,
  norm_backward: normBackward,
  norm_forward: normForward,
  quantize_fp8: quantizeFp8,
  quantize_int4: quantizeInt4,
  quantize_mxfp4: quantizeMxfp4,
  rope,
  softmax_backward: softmaxBackward,
  softmax_forward: softmaxForward,
  swiglu_backward: swigluBackward,
  swiglu_forward: swigluForward,
};
