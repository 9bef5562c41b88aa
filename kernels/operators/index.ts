/** The operators: kernels that choose among their variants from the sizes of each call. */

import { attentionBackward } from "./attention/backward.ts";
import { attentionForward } from "./attention/forward.ts";
import { matmul } from "./matmul.ts";
import type { Operator } from "./operator.ts";
import { rope, swigluBackward, swigluForward } from "./pointwise.ts";
import { crossEntropyBackward, crossEntropyForward } from "./rows/cross-entropy.ts";
import { columnSum, normBackward, normForward } from "./rows/norms.ts";
import { softmaxBackward, softmaxForward } from "./rows/softmax.ts";

/** By the name of the function that each one builds. */
export const operators: Readonly<Record<string, Operator>> = {
  attention_backward: attentionBackward,
  attention_forward: attentionForward,
  column_sum: columnSum,
  cross_entropy_backward: crossEntropyBackward,
  cross_entropy_forward: crossEntropyForward,
  matmul,
  norm_backward: normBackward,
  norm_forward: normForward,
  rope,
  softmax_backward: softmaxBackward,
  softmax_forward: softmaxForward,
  swiglu_backward: swigluBackward,
  swiglu_forward: swigluForward,
};
