/** A carried value that only gathers terms, by one associative op, can be gathered in parts. */

import * as arith from "../../../dialects/arith/index.ts";
import { FmaOp } from "../../../dialects/math/index.ts";
import { IfOp } from "../../../dialects/scf/index.ts";
import { ForOp } from "../../../dialects/scf/loops.ts";
import { yieldedBy } from "../../../dialects/scf/yield.ts";
import { GemmOp } from "../../../dialects/tile/index.ts";
import type { Block } from "../../../ir/index.ts";
import {
  blocksOf,
  elementTypeOf,
  FloatType,
  type Operation,
  type UseIndex,
  type Value,
  type ViewOf,
} from "../../../ir/index.ts";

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
  if (arith.SubFOp.match(op)?.lhs === running) return arith.AddFOp;
  if (arith.SubIOp.match(op)?.lhs === running) return arith.AddIOp;
  return [...identities.keys()].find((combiner) => combiner.is(op));
}

/** The ops that take `start` to what `block` yields in `lane`, if nothing else sees the value on its way. */
function chainThrough(block: Block, start: Value, lane: number, uses: UseIndex): Link[] | undefined {
  const links: Link[] = [];
  const yielded = yieldedBy(block);
  const usersOf = (value: Value): readonly Operation[] =>
    uses
      .users(value)
      .filter((user) => [user, ...uses.ancestors(user)].some((op) => block.operations.includes(op)));
  let running = start;
  while (running !== yielded[lane]) {
    const users = usersOf(running);
    const holders = new Set(
      users.flatMap((user) => [user, ...uses.ancestors(user)]).filter((op) => block.operations.includes(op)),
    );
    const next = holders.size === 1 ? stepThrough([...holders][0], running, users.length, uses) : undefined;
    if (!next) return undefined;
    links.push(...next.links);
    running = next.result;
  }
  const isOnlyYielded =
    usersOf(running).length === 1 && yielded.filter((value) => value === running).length === 1;
  return isOnlyYielded ? links : undefined;
}

interface Link {
  readonly op: Operation;
  readonly combiner: Combiner;
}

function stepThrough(
  op: Operation,
  running: Value,
  useCount: number,
  uses: UseIndex,
): { links: Link[]; result: Value } | undefined {
  if (IfOp.is(op)) {
    for (const [lane, result] of op.results.entries()) {
      const chains = blocksOf(op).map((block) => chainThrough(block, running, lane, uses));
      if (chains.every((chain) => chain !== undefined)) return { links: chains.flat(), result };
    }
    return undefined;
  }
  if (useCount !== 1) return undefined;
  const inner = ForOp.match(op);
  if (inner) {
    const lane = inner.inits.indexOf(running);
    const isOnce = lane >= 0 && op.operands.filter((operand) => operand === running).length === 1;
    const links = isOnce ? chainThrough(inner.body, inner.body.arguments[lane + 1], lane, uses) : undefined;
    return links && { links, result: op.results[lane] };
  }
  const combiner = combinerOf(op, running);
  return combiner && { links: [{ op, combiner }], result: op.results[0] };
}

/** Nothing but the chain sees the running value, so no term depends on it. */
export function reductionOf(loop: Loop, lane: number, uses: UseIndex): Reduction | undefined {
  const links = chainThrough(loop.body, loop.body.arguments[lane + 1], lane, uses) ?? [];
  const [combiner, other] = new Set(links.map((link) => link.combiner));
  return combiner && !other ? { combiner, chain: links.map(({ op }) => op) } : undefined;
}
