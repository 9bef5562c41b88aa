/**
 * Gives a loop two stages. Its last MMA, if that only adds to a carried accumulator, moves into the next iteration,
 * where it can run under the work that waits for an earlier MMA.
 *
 *   head(first);  for the other iterations { tail(previous); head };  tail(last)
 */

import * as pipe from "../../../dialects/pipe/index.ts";
import { buildFor, buildIf, yieldedBy } from "../../../dialects/scf/index.ts";
import { bufferInfo } from "../../../dialects/tile/index.ts";
import {
  Builder,
  bodyOf,
  discardableAttributes,
  freeValues,
  index,
  isEffectFree,
  type Operation,
  type Value,
} from "../../../ir/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Integers } from "../loops/integers.ts";
import type { MmaLoop } from "./mma-loop.ts";

interface Stages {
  /** The accumulator's position among the carried values. */
  readonly lane: number;
  readonly head: readonly Operation[];
  /** The last MMA, with the waits and releases of its slots. */
  readonly tail: readonly Operation[];
  /** What the tail takes from its iteration's head. */
  readonly handed: readonly Value[];
}

function stagesOf({ op: loop, body, mmas, fills, uses }: MmaLoop): Stages | undefined {
  const last = fills.length === 0 ? mmas.at(-1) : undefined;
  const lane = last && mmas.length > 1 ? yieldedBy(body).indexOf(last.result) : -1;
  if (!last || lane < 0 || uses.users(last.result).length > 1) return undefined;
  const operations = bodyOf(body);
  const readsItsSlot = (op: Operation): boolean =>
    op.operands.some((it) => it.type === index && last.wgmma.op.operands.includes(it));
  const releases = operations.filter((op) => pipe.ReleaseOp.is(op) && readsItsSlot(op));
  const moved = [last.wgmma.op, last.wait, ...releases];
  const waits = operations.filter(
    (op) => pipe.WaitOp.is(op) && uses.users(op.results[0]).every((user) => moved.includes(user)),
  );
  const tail = operations.filter((op) => moved.includes(op) || waits.includes(op));
  const head = operations.filter((op) => !tail.includes(op));

  // Both stages would hold a slot of such a pipe, so a third must be left for the producer.
  const spansStages = ({ operands: [ring, slot] }: Operation): boolean =>
    pipe.PipeType.is(ring.type) && ring.type.slots < 3 && !waits.some(({ results }) => results[0] === slot);
  if (releases.some(spansStages)) return undefined;

  // With an earlier MMA waiting for the accumulator, there would be nothing to run the last one under.
  const needsAccumulator = new Set([body.arguments[lane + 1]]);
  for (const op of head) {
    if (!freeValues(op).some((value) => needsAccumulator.has(value))) continue;
    if (!isEffectFree(op)) return undefined;
    for (const result of op.results) needsAccumulator.add(result);
  }
  const own = new Set(tail.flatMap(({ results }) => results));
  const handed = [...new Set(tail.flatMap(({ operands }) => operands))].filter(
    (value) => !own.has(value) && uses.ancestors(value).includes(loop),
  );
  return handed.some(({ type }) => bufferInfo(type)) ? undefined : { lane, head, tail, handed };
}

export interface Rotated {
  readonly operations: readonly Operation[];
  readonly results: readonly Value[];
  /** That of the new loop. */
  readonly induction: Value;
}

export function rotate(loop: MmaLoop, { facts }: Context): Rotated | undefined {
  const stages = stagesOf(loop);
  if (!stages) return undefined;
  const builder = new Builder(loop.op.location);
  const { body, lowerBound, upperBound, step } = loop;
  const { lane, head, tail, handed } = stages;
  const [own, ...carried] = body.arguments;
  const yielded = yieldedBy(body);
  const kept = yielded.toSpliced(lane, 1);

  const run = (
    operations: readonly Operation[],
    values: readonly Value[],
    to: readonly Value[],
  ): ((value: Value) => Value) => {
    const mapping = new Map(values.map((value, i) => [value, to[i]]));
    for (const op of operations) builder.clone(op, mapping);
    return (value) => mapping.get(value) ?? value;
  };
  const runHead = (counter: Value, values: readonly Value[]): Value[] =>
    [...kept, ...handed].map(run(head, [own, ...carried], [counter, ...values]));
  /** From the state between the stages, to the values that the original loop carries. */
  const runTail = (state: readonly Value[]): Value[] =>
    state
      .slice(0, kept.length)
      .toSpliced(lane, 0, run(tail, handed, state.slice(kept.length))(yielded[lane]));

  let induction = own;
  const iterate = (counter: Value, state: readonly Value[]): Value[] => {
    induction = counter;
    return runHead(counter, runTail(state));
  };
  const runAll = (): Value[] => {
    const first = runHead(lowerBound, loop.inits);
    const bounds = { ...loop, lowerBound: new Integers(builder, step.type).add(lowerBound, step) };
    const attributes = discardableAttributes(loop.op);
    return runTail(buildFor(builder, bounds, first, iterate, { attributes }));
  };
  const alwaysRuns = !loop.unsignedCmp && facts.range(lowerBound).max < facts.range(upperBound).min;
  const runs = (): Value =>
    new Integers(builder, step.type).compare(loop.unsignedCmp ? "ult" : "slt", lowerBound, upperBound);
  const results = alwaysRuns ? runAll() : buildIf(builder, runs(), runAll, () => loop.inits);
  return { operations: builder.take(), results, induction };
}
