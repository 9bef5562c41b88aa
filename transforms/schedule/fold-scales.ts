/**
 * Spares a multiplication for each element of `x * scale` when the product is only reduced to its maximum or minimum
 * and added to. The additions become fused multiply-adds, which both sides' `contract` flags must allow. Rounding is
 * monotonic, so scaling the extreme of x by a positive, finite number gives the extreme of the products exactly.
 */

import * as arith from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { Exp2Op, ExpOp, FmaOp } from "../../dialects/math/index.ts";
import { buildIf } from "../../dialects/scf/index.ts";
import { ReduceOp, SplatOp } from "../../dialects/tile/index.ts";
import {
  type Builder,
  discardableAttributes,
  elementTypeOf,
  f32,
  type Operation,
  replaceOps,
  UseIndex,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";

interface Scaling {
  readonly product: ViewOf<typeof arith.MulFOp>;
  readonly scale: Value | number;
  /** Which operand of the product is not the scale. */
  readonly position: number;
}

const isExtreme = (op: Operation): boolean => ["max", "min"].includes(ReduceOp.match(op)?.kind ?? "");

function isFusable(op: Operation, product: Value): boolean {
  const sum = arith.AddFOp.match(op) ?? arith.SubFOp.match(op);
  return sum?.lhs === product && sum.rhs !== product && sum.fastmath.includes("contract");
}

function scalingOf(op: Operation, uses: UseIndex): Scaling | undefined {
  const product = arith.MulFOp.match(op);
  if (!product?.fastmath.includes("contract")) return undefined;
  const users = uses.users(product.result);
  const others = users.filter((user) => !isExtreme(user));
  if (
    others.length === 0 ||
    others.length === users.length ||
    !others.every((user) => isFusable(user, product.result))
  )
    return undefined;
  const scales = op.operands.map(
    (operand) => uses.producer(operand, SplatOp)?.value ?? arith.uniformConstant(operand, uses),
  );
  const at = scales.findLastIndex((scale) => scale !== undefined);
  const scale = scales[at];
  return scale === undefined || typeof scale === "bigint" ? undefined : { product, scale, position: 1 - at };
}

function scaledExtreme(
  builder: Builder,
  reduce: ViewOf<typeof ReduceOp>,
  product: Operation,
  { scale, position }: Scaling,
): Value {
  const element = elementTypeOf(reduce.result.type);
  const factor = typeof scale === "number" ? arith.constant(builder, scale, element) : scale;
  const is = (predicate: arith.FloatPredicate, bound: number): Value =>
    builder.create(arith.CmpFOp, { predicate, lhs: factor, rhs: arith.constant(builder, bound, element) })
      .result;
  const keepsOrder = builder.create(arith.AndIOp, { lhs: is("ogt", 0), rhs: is("olt", Infinity) }).result;
  const extremeOf = (source: Value): Value =>
    builder.clone(reduce.op.with({ operands: [source] })).results[0];
  const scaleAfter = (): Value[] => {
    const rhs = builder.create(SplatOp, { value: factor, result: reduce.result.type }).result;
    return [builder.create(arith.MulFOp, { lhs: extremeOf(product.operands[position]), rhs }).result];
  };
  return buildIf(builder, keepsOrder, scaleAfter, () => [extremeOf(builder.clone(product).results[0])])[0];
}

/** The hardware has only `exp2`. The change of base can join a scale that is there anyway. */
function exponentialOf(sum: Operation, uses: UseIndex): Operation | undefined {
  const [user, other] = uses.users(sum.results[0]);
  const flags = other ? [] : (ExpOp.match(user)?.fastmath ?? []);
  return elementTypeOf(sum.results[0].type) === f32 && flags.includes("afn") && flags.includes("reassoc")
    ? user
    : undefined;
}

function foldScales(func: Operation): Operation {
  const uses = UseIndex.of(func);
  /** Each product that goes, as it stands after earlier replacements. */
  const removed = new Map<Value, { readonly scaling: Scaling; readonly op: Operation }>();
  const inBaseTwo = new Set<Value>();
  return replaceOps(func, (op, builder) => {
    const exp = ExpOp.match(op);
    if (exp && inBaseTwo.has(exp.result))
      return [
        builder.create(
          Exp2Op,
          { operand: exp.operand, fastmath: exp.fastmath },
          { attributes: discardableAttributes(op) },
        ).result,
      ];
    const original = arith.MulFOp.is(op) ? uses.definingOp(op.results[0]) : undefined;
    const scaling = original && scalingOf(original, uses);
    if (scaling) {
      removed.set(op.results[0], { scaling, op });
      return op.results;
    }
    const product = removed.get(op.operands[0]);
    if (!product) return undefined;
    if (isExtreme(op)) return [scaledExtreme(builder, ReduceOp.view(op), product.op, product.scaling)];
    const sum = uses.definingOp(op.results[0]);
    const exponential = sum && exponentialOf(sum, uses);
    if (exponential) inBaseTwo.add(exponential.results[0]);
    const rebased = (lhs: Value): Value =>
      exponential
        ? builder.create(arith.MulFOp, { lhs, rhs: arith.constant(builder, Math.LOG2E, lhs.type) }).result
        : lhs;
    const { position } = product.scaling;
    const [a, b] = product.op.operands.map((operand, at) => (at === position ? operand : rebased(operand)));
    const addend = rebased(op.operands[1]);
    const c = arith.SubFOp.is(op) ? builder.create(arith.NegFOp, { operand: addend }).result : addend;
    return [builder.create(FmaOp, { a, b, c }, { name: op.results[0].name }).result];
  });
}

export const foldScalesPass = definePass({
  name: "tile-fold-scales",
  summary:
    "Scales a row's maximum instead of its elements, and fuses the elements' scaling into their additions.",
  anchor: FuncOp,
  run: foldScales,
});
