/** Float arithmetic, and the families that the math dialect shares. */

import {
  Commutative,
  defineOp,
  Elementwise,
  type FoldResult,
  type OpDefinition,
  type Operation,
  Pure,
  SameOperandsAndResultType,
  type Type,
  type Value,
} from "../../ir/index.ts";
import { isPoison } from "../ub/index.ts";
import { uniformConstant } from "./constant.ts";
import { FloatLike } from "./constraints.ts";
import { type FastMathFlag, fastMath, fastMathFormat } from "./flags.ts";
import { maxSkippingNaN, minSkippingNaN } from "./float-semantics.ts";
import type { BinaryFields, BinaryView } from "./integer-ops.ts";
import { foldConstants, rounderOf, ScalarSemantics } from "./scalars.ts";

interface Flags {
  readonly fastmath: readonly FastMathFlag[];
}

export type FloatBinaryOp = OpDefinition<BinaryView & Flags, BinaryFields & Partial<Flags>>;
export type FloatUnaryOp = OpDefinition<
  { readonly op: Operation; readonly operand: Value; readonly result: Value } & Flags,
  { readonly operand: Value; readonly result?: Type | Value } & Partial<Flags>
>;

const traits = [Pure, SameOperandsAndResultType, Elementwise];

export function defineFloatUnary(
  name: string,
  summary: string,
  compute: (x: number) => number,
  /** What applying the op to its own result gives: the first operand back, or the same result. */
  twice?: "cancels" | "idempotent",
): FloatUnaryOp {
  const definition = defineOp({
    name,
    summary,
    operands: { operand: FloatLike },
    attributes: { fastmath: fastMath.defaulted },
    results: { result: FloatLike },
    traits,
    inferResults: ({ operand }) => ({ result: operand.type }),
    format: `$operand ${fastMathFormat} attr-dict \`:\` type($result)`,
    fold({ op, operand }, context): FoldResult {
      const earlier = twice && context.definingOp(operand);
      if (earlier?.definition !== op.definition) return foldConstants(op, context);
      return twice === "cancels" ? earlier.operands[0] : operand;
    },
  });
  ScalarSemantics.attach(definition, ({ result }) => {
    const round = rounderOf(result.type);
    return round && ((x) => round(compute(Number(x))));
  });
  return definition;
}

interface Laws {
  readonly commutative?: boolean;
  /** x op identity = x, for either zero too. */
  readonly identity?: number;
  /** x op x = x */
  readonly idempotent?: boolean;
}

export function defineFloatBinary(
  name: string,
  summary: string,
  compute: (lhs: number, rhs: number) => number,
  { commutative, identity, idempotent }: Laws = {},
): FloatBinaryOp {
  const definition = defineOp({
    name,
    summary,
    operands: { lhs: FloatLike, rhs: FloatLike },
    attributes: { fastmath: fastMath.defaulted },
    results: { result: FloatLike },
    traits: commutative ? [...traits, Commutative] : traits,
    inferResults: ({ lhs }) => ({ result: lhs.type }),
    format: `$lhs \`,\` $rhs ${fastMathFormat} attr-dict \`:\` type($result)`,
    fold({ op, lhs, rhs }, context): FoldResult {
      if (idempotent && lhs === rhs) return lhs;
      const folded = foldConstants(op, context);
      if (folded) return folded;
      if (isPoison(rhs, context)) return rhs;
      if (identity === undefined) return undefined;
      if (Object.is(uniformConstant(rhs, context), identity)) return lhs;
      return commutative && Object.is(uniformConstant(lhs, context), identity) ? rhs : undefined;
    },
  });
  ScalarSemantics.attach(definition, ({ result }) => {
    const round = rounderOf(result.type);
    return round && ((lhs, rhs) => round(compute(Number(lhs), Number(rhs))));
  });
  return definition;
}

export const NegFOp = defineFloatUnary("arith.negf", "Float negation.", (x) => -x, "cancels");
export const AddFOp = defineFloatBinary("arith.addf", "Float sum.", (a, b) => a + b, {
  commutative: true,
  identity: -0,
});
export const SubFOp = defineFloatBinary("arith.subf", "Float difference.", (a, b) => a - b, { identity: 0 });
export const MulFOp = defineFloatBinary("arith.mulf", "Float product.", (a, b) => a * b, {
  commutative: true,
  identity: 1,
});
export const DivFOp = defineFloatBinary("arith.divf", "Float quotient.", (a, b) => a / b, { identity: 1 });
export const RemFOp = defineFloatBinary(
  "arith.remf",
  "Float remainder, with the dividend's sign.",
  (a, b) => a % b,
);
export const MaximumFOp = defineFloatBinary("arith.maximumf", "Float maximum; NaN if either is.", Math.max, {
  commutative: true,
  idempotent: true,
  identity: -Infinity,
});
export const MinimumFOp = defineFloatBinary("arith.minimumf", "Float minimum; NaN if either is.", Math.min, {
  commutative: true,
  idempotent: true,
  identity: Infinity,
});
export const MaxNumFOp = defineFloatBinary("arith.maxnumf", "Float maximum that skips NaN.", maxSkippingNaN, {
  commutative: true,
  idempotent: true,
  identity: Number.NaN,
});
export const MinNumFOp = defineFloatBinary("arith.minnumf", "Float minimum that skips NaN.", minSkippingNaN, {
  commutative: true,
  idempotent: true,
  identity: Number.NaN,
});
