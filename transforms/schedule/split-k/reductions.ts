/** A carried value that only gathers terms, by one associative op, can be gathered in parts. */

import * as arith from "../../../dialects/arith/index.ts";
import { FmaOp } from "../../../dialects/math/index.ts";
import type { ForOp } from "../../../dialects/scf/loops.ts";
import { yieldedBy } from "../../../dialects/scf/yield.ts";
import { GemmOp } from "../../../dialects/tile/ops/tensor.ts";
import { FloatType, type Operation, type UseIndex, type Value, type ViewOf } from "../../../ir/index.ts";
import { elementTypeOf } from "../../../ir/types.ts";

export type Loop = ViewOf<typeof ForOp>;

export interface Reduction {
  readonly combiner: Combiner;
  /** From the carried value to the one that is yielded. */
  readonly chain: readonly Operation[];
}

export type Combiner = arith.IntegerBinaryOp | typeof arith.AddFOp | typeof arith.MaxNumFOp;

/** What a part starts from. Where taking a term twice does no harm, that is the loop's own first value. */
export const identities = new Map<Combiner, number | "initial">([
  ...[arith.AddFOp, arith.AddIOp, arith.XOrIOp].map((combiner) => [combiner, 0] as const),
  ...[arith.MulFOp, arith.MulIOp].map((combiner) => [combiner, 1] as const),
  ...[
    ...[arith.MaxNumFOp, arith.MaximumFOp, arith.MinNumFOp, arith.MinimumFOp],
    ...[arith.MaxSIOp, arith.MaxUIOp, arith.MinSIOp, arith.MinUIOp, arith.AndIOp, arith.OrIOp],
  ].map((combiner) => [combiner, "initial"] as const),
]);

function combinerOf(op: Operation, running: Value): Combiner | undefined {
  if (op.operands.filter((operand) => operand === running).length !== 1) return undefined;
  if ((GemmOp.match(op) ?? FmaOp.match(op))?.c === running)
    return FloatType.is(elementTypeOf(running.type)) ? arith.AddFOp : arith.AddIOp;
  return [...identities.keys()].find((combiner) => combiner.is(op));
}

/** Nothing but the chain sees the running value, so no term depends on it. */
export function reductionOf(loop: Loop, lane: number, uses: UseIndex): Reduction | undefined {
  const chain: Operation[] = [];
  let combiner: Combiner | undefined;
  let running = loop.body.arguments[lane + 1];
  while (running !== yieldedBy(loop.body)[lane]) {
    const [user, other] = uses.users(running);
    const own = user && !other && uses.parent(user) === loop.op ? combinerOf(user, running) : undefined;
    if (!own || own !== (combiner ?? own)) return undefined;
    combiner = own;
    chain.push(user);
    [running] = user.results;
  }
  const isOnlyYielded =
    uses.users(running).length === 1 &&
    yieldedBy(loop.body).filter((value) => value === running).length === 1;
  return combiner && isOnlyYielded ? { combiner, chain } : undefined;
}
