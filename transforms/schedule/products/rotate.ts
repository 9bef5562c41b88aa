/**
 * For a loop whose last product only adds to a carried sum, while other work waits for an earlier product: the
 * last product moves into the next iteration, and runs under that work.
 *
 *   head(first)
 *   for the other iterations {
 *     head, up to the earlier product's issue
 *     tail(previous): issue the last product
 *     wait pending(1);  head's work that does not need the sum
 *     wait pending(0);  release the tail's slots;  head's work that does
 *   }
 *   tail(last)
 */

import { MbarrierArriveOp, MbarrierWaitOp } from "../../../dialects/mbarrier/index.ts";
import { WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import { buildFor, buildIf, yieldedBy } from "../../../dialects/scf/index.ts";
import { accessesOf, bufferInfo, RoleOp } from "../../../dialects/tile/index.ts";
import {
  bodyOf,
  discardableAttributes,
  findOp,
  freeValues,
  isEffectFree,
  type Operation,
  TensorType,
  type Value,
} from "../../../ir/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import { registersAtEntry, registersFor } from "../loops/registers.ts";
import type { Sweep } from "../loops/sweep.ts";
import type { ProductLoop, Waited } from "./product-loop.ts";

/** Left for row statistics, addresses and counters. */
const SPARE_REGISTERS = 24;

/** The loop's body, cut into the pieces of the drawing above. */
interface Pieces {
  readonly lane: number;
  readonly earlier: Waited;
  readonly last: Waited;
  readonly head: readonly Operation[];
  readonly opening: readonly Operation[];
  readonly independent: readonly Operation[];
  readonly dependent: readonly Operation[];
  /** The last product, after the waits for its operands. */
  readonly issue: readonly Operation[];
  readonly releases: readonly Operation[];
  /** What the tail takes from its iteration's head. */
  readonly handed: readonly Value[];
}

function cut({ op: loop, body, products, uses }: ProductLoop): Pieces | undefined {
  const [earlier, last] = products.slice(-2);
  const lane = last ? yieldedBy(body).indexOf(last.result) : -1;
  if (lane < 0 || uses.users(last.result).length > 1) return undefined;
  const operations = bodyOf(body);
  const [earlierWait, lastIssue] = [earlier.wait, last.wgmma.op].map((op) => operations.indexOf(op));
  const between = operations.slice(earlierWait + 1, lastIssue);
  const lastEffect = between.findLastIndex((op) => !isEffectFree(op) && !MbarrierWaitOp.is(op));
  const issue = [...between.slice(lastEffect + 1).filter((op) => MbarrierWaitOp.is(op)), last.wgmma.op];
  const after = operations.slice(lastIssue + 2);
  const releases = after.filter((op) => MbarrierArriveOp.is(op));
  const tail = [...issue, last.wait, ...releases];
  // What follows the last product may read the same slots, and then the head must wait for them too.
  const readsLater = after.some((op) => findOp(op, (nested) => accessesOf(nested).length > 0));
  const head = operations.filter((op) => !tail.includes(op) || (readsLater && MbarrierWaitOp.is(op)));

  // While the last product runs, neither its sum nor its A may be touched.
  const busy = new Set([body.arguments[lane + 1]]);
  const dependent = head.filter((op) => {
    const mustWait =
      op.results.includes(last.wgmma.a.buffer) || freeValues(op).some((value) => busy.has(value));
    if (mustWait) for (const result of op.results) busy.add(result);
    return mustWait;
  });
  const opening = head.slice(0, head.indexOf(earlier.wait));
  if (!dependent.every((op) => isEffectFree(op) && !opening.includes(op))) return undefined;
  const independent = head.slice(opening.length + 1).filter((op) => !dependent.includes(op));
  const handed = [...new Set(tail.flatMap(({ operands }) => operands))].filter(
    (value) => value !== last.wgmma.result && uses.ancestors(value).includes(loop),
  );
  if (handed.some(({ type }) => bufferInfo(type))) return undefined;
  return { lane, earlier, last, head, opening, independent, dependent, issue, releases, handed };
}

/** Both products' sums and the last one's A are in registers at once. */
function fitsInRegisters(loop: ProductLoop, { earlier, last }: Pieces, { warps }: Sweep): boolean {
  const live = [earlier.result, last.result, last.wgmma.a.buffer, earlier.wgmma.a.buffer]
    .map(({ type }) => type)
    .filter((type) => TensorType.is(type));
  const registers = loop.uses.enclosing(loop.op, RoleOp)?.registers ?? registersAtEntry(warps.blockWarps);
  return registersFor(live, warps.count) + SPARE_REGISTERS <= registers;
}

export function rotate(loop: ProductLoop, sweep: Sweep, { facts }: Context): readonly Value[] | undefined {
  const pieces = cut(loop);
  if (!pieces || !fitsInRegisters(loop, pieces, sweep)) return undefined;
  const { builder } = sweep;
  const { body, lowerBound, upperBound, step } = loop;
  const { lane, earlier, last, handed } = pieces;

  const others = <T>(items: readonly T[]): T[] => items.toSpliced(lane, 1);
  const kept = others(yieldedBy(body));
  const bind = (values: readonly Value[], to: readonly Value[]): Map<Value, Value> =>
    new Map(values.map((value, i) => [value, to[i]]));
  const copy = (operations: readonly Operation[], mapping: Map<Value, Value>): void => {
    for (const op of operations) builder.clone(op, mapping);
  };
  const stateAfter = (mapping: ReadonlyMap<Value, Value>): Value[] =>
    [...kept, ...handed].map((value) => mapping.get(value) ?? value);

  const iterate = (induction: Value, state: readonly Value[]): Value[] => {
    const [own, ...carried] = body.arguments;
    const now = bind([own, ...others(carried)], [induction, ...state]);
    const previous = bind(handed, state.slice(kept.length));
    copy(pieces.opening, now);
    copy(pieces.issue, previous);

    builder.clone(WgmmaWaitOp.update(earlier.wait, { pending: 1 }), now);
    copy(pieces.independent, now);
    // ptxas lifts this wait above some of that work. Holding it down with a branch is 5% slower.
    now.set(carried[lane], builder.clone(last.wait, previous).results[0]);
    copy(pieces.releases, previous);
    copy(pieces.dependent, now);
    return stateAfter(now);
  };

  const runAll = (): Value[] => {
    const first = bind(body.arguments, [lowerBound, ...loop.inits]);
    copy(pieces.head, first);
    const bounds = { ...loop, lowerBound: new Integers(builder, step.type).add(lowerBound, step) };
    const state = buildFor(builder, bounds, stateAfter(first), iterate, {
      attributes: discardableAttributes(loop.op),
    });
    const final = bind(handed, state.slice(kept.length));
    copy(pieces.issue, final);
    const [sum] = builder.clone(last.wait, final).results;
    copy(pieces.releases, final);
    return state.slice(0, kept.length).toSpliced(lane, 0, sum);
  };
  if (!loop.unsignedCmp && facts.range(lowerBound).max < facts.range(upperBound).min) return runAll();
  const runs = new Integers(builder, step.type).compare(
    loop.unsignedCmp ? "ult" : "slt",
    lowerBound,
    upperBound,
  );
  return buildIf(builder, runs, runAll, () => loop.inits);
}
