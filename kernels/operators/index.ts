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
  matmul,
  moe_combine: moeCombine,
  moe_sort: moeSort,
  moe_spread: moeSpread,
  norm_backward: normBackward,
  norm_forward: normForward,
  rope,
  softmax_backward: softmaxBackward,
  softmax_forward: softmaxForward,
  swiglu_backward: swigluBackward,
  swiglu_forward: swigluForward,
};
