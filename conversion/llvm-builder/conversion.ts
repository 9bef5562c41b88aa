/** What the conversions to the llvm dialect share. */

import { Scalar } from "../../dialects/llvm/index.ts";
import {
  bitWidth,
  FloatType,
  i64,
  index,
  integerType,
  mapShared,
  noMatch,
  type OpDefinition,
  Operation,
  type OpView,
  replaceWith,
  type Type,
  updateTo,
  Value,
} from "../../ir/index.ts";
import { type ConversionPattern, type ConversionRewriter, defineConversion } from "../../rewrites/index.ts";
import { Scalars } from "./scalars.ts";

/** A float of 8 bits or fewer. */
export function isMinifloat(type: Type): boolean {
  return FloatType.is(type) && type.width <= 8;
}

/** LLVM has neither index nor minifloats. Undefined for a type that stays. */
export function llvmType(type: Type): Type | undefined {
  return type === index ? i64 : isMinifloat(type) ? integerType(bitWidth(type)) : undefined;
}

const isFit = ({ type }: Value): boolean => Scalar.is(llvmType(type) ?? type);

function refuseUnfit({ operands, results }: Operation): ReturnType<typeof noMatch> | undefined {
  const unfit = operands.find((value) => !isFit(value)) ?? results.find((value) => !isFit(value));
  return unfit && noMatch(`a thread cannot compute with ${unfit.type}`);
}

/**
 * A pattern that computes an op's results from its operands in their LLVM types. Where it can, the last new op
 * takes over the old result, which spares every user a rebuild.
 */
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
      const { op } = view;
      const refusal = refuseUnfit(op);
      if (refusal) return refusal;
      const operands = mapShared(op.operands, (value) =>
        llvmType(value.type) ? rewriter.convertedOne(value) : value,
      );
      const lowered = lower(new Scalars(rewriter), operands, view, rewriter);
      const values = lowered instanceof Value ? [lowered] : lowered;
      const created = rewriter.take();
      const last = created.at(-1);
      const takesOver =
        values.length === 1 &&
        last?.results.length === 1 &&
        last.results[0] === values[0] &&
        values[0].type === op.results[0].type;
      rewriter.insertAll(takesOver ? created.slice(0, -1) : created);
      return takesOver ? updateTo(last.with({ results: op.results })) : replaceWith(values);
    },
  });
}

/** A shortcut for an op that has a twin in the llvm dialect, where no type or flag needs converting. */
export function renaming(root: OpDefinition, twin: OpDefinition): ConversionPattern {
  return defineConversion({
    name: `rename-${root.name}`,
    root,
    benefit: 2,
    rewrite({ op }) {
      const { location, operands, results, attributes } = op;
      const plain =
        attributes === root.layout.presets && Scalar.is(results[0].type) && Scalar.is(operands[0].type);
      return plain
        ? updateTo(new Operation(twin, location, operands, results, twin.layout.presets))
        : (refuseUnfit(op) ?? NOT_PLAIN);
    },
  });
}

const NOT_PLAIN = noMatch("it needs more than a new name");
