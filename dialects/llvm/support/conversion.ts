/** What the conversions to the llvm dialect share. */

import {
  FloatType,
  i8,
  i64,
  index,
  noMatch,
  type OpDefinition,
  type OpView,
  replaceWith,
  type Type,
  type Value,
} from "../../../ir/index.ts";
import {
  type ConversionPattern,
  type ConversionRewriter,
  defineConversion,
} from "../../../rewrites/index.ts";
import { Scalar } from "../index.ts";
import { Scalars } from "./scalars.ts";

export function isFloat8(type: Type): boolean {
  return FloatType.is(type) && type.width === 8;
}

/** LLVM has neither index nor 8-bit floats. Undefined for a type that stays. */
export function llvmType(type: Type): Type | undefined {
  return type === index ? i64 : isFloat8(type) ? i8 : undefined;
}

/** A pattern that computes an op's results from its operands in their LLVM types. */
export function lowering<V extends OpView, F extends object>(
  root: OpDefinition<V, F>,
  lower: (
    s: Scalars,
    operands: readonly Value[],
    view: V,
    rewriter: ConversionRewriter,
  ) => Value | readonly Value[],
): ConversionPattern<V> {
  return defineConversion<V>({
    name: `lower-${root.name}`,
    root,
    rewrite(view, rewriter) {
      const unfit = [...view.op.operands, ...view.op.results].find(
        ({ type }) => !Scalar.is(llvmType(type) ?? type),
      );
      if (unfit) return noMatch(`a thread cannot compute with ${unfit.type}`);
      const operands = view.op.operands.map((value) =>
        llvmType(value.type) ? rewriter.convertedOne(value) : value,
      );
      return replaceWith(lower(new Scalars(rewriter), operands, view, rewriter));
    },
  });
}
