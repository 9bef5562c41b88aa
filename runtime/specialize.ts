/** Fits a function's alignment promises to the tensors of one call. */

import { ALIGN_ATTRIBUTE, alignmentPromise, memrefAlignment } from "../analysis/alignment.ts";
import type { TensorArgument } from "../backends/plan/format.ts";
import { entryBlock, FuncOp } from "../dialects/func/index.ts";
import { hostAttribute } from "../dialects/launch/index.ts";
import { integerAttr, type Operation } from "../ir/index.ts";
import { elementBytes, gcd, rowMajorStrides } from "../numerics/index.ts";
import type { TensorLayout } from "./tensor.ts";

/** No access is wider, so nothing gains from more. */
const BEST_ALIGNMENT = 16;

/** Of the address and the outer strides, as launchers see them. Storage always starts aligned. */
export function alignmentOf(argument: TensorArgument, tensor?: TensorLayout): number {
  const shape = tensor?.shape ?? argument.shape.map((extent) => extent ?? BEST_ALIGNMENT);
  const free = (axis: number): number => (tensor && shape[axis] > 1 ? tensor.strides[axis] : 0);
  const strides = argument.strides?.map((stride, axis) => stride ?? free(axis)) ?? rowMajorStrides(shape);
  const bytes = elementBytes(argument.type);
  return [tensor?.offset ?? 0, ...strides.slice(0, -1)].reduce(
    (alignment, elements) => gcd(alignment, elements * bytes || 0),
    BEST_ALIGNMENT,
  );
}

/** The function with these alignments, by position, on the tensor arguments that make no promise of their own. */
export function withAlignments(func: Operation, alignments: readonly (number | undefined)[]): Operation {
  if (func.attributes[hostAttribute]) return func;
  const { arg_attrs } = FuncOp.view(func);
  const attributes = entryBlock(func).arguments.map((argument, i) => {
    const alignment = alignments[i];
    const keeps =
      !alignment || alignmentPromise(func, argument) || memrefAlignment(func, argument) === alignment;
    return { ...arg_attrs?.[i], ...(keeps ? {} : { [ALIGN_ATTRIBUTE]: integerAttr(alignment) }) };
  });
  return FuncOp.update(func, { arg_attrs: attributes });
}
