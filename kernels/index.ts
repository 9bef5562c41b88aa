/** The kernel library. Every kernel is portable, and takes its tile sizes and types as parameters. */
import { attention, attentionVarlen } from "./attention.ts";
import type { LibraryKernel } from "./definition.ts";
import { gemm, gemmBias, gemmGrouped, gemmSplitK } from "./gemm.ts";
import { pagedDecode } from "./paged-decode.ts";
import { gemmBlockScaled, gemmInt4 } from "./quantized.ts";
import { rmsnorm, softmax, transpose } from "./rows.ts";

export type { LibraryKernel, Parameter, Setting } from "./definition.ts";
export { operators } from "./operators/index.ts";
export type { Operator } from "./operators/operator.ts";
export {
  attention,
  attentionVarlen,
  gemm,
  gemmBias,
  gemmBlockScaled,
  gemmGrouped,
  gemmInt4,
  gemmSplitK,
  pagedDecode,
  rmsnorm,
  softmax,
  transpose,
};

/** By the name of the function that each one builds. */
export const library: Readonly<Record<string, LibraryKernel>> = {
  gemm,
  gemm_bias: gemmBias,
  gemm_split_k: gemmSplitK,
  gemm_grouped: gemmGrouped,
  gemm_block_scaled: gemmBlockScaled,
  gemm_int4: gemmInt4,
  attention,
  attention_varlen: attentionVarlen,
  paged_decode: pagedDecode,
  softmax,
  rmsnorm,
  transpose,
};
