/**
 * For a loop whose MMAs only feed each other: its accumulators stay in flight from one iteration to the next,
 * and each iteration releases the slots of the one before.
 *
 *   for { wait full; wgmma; wait pending(0); arrive }   =>   for { wait full; wgmma; wait pending(1); arrive (previous) }
 *                                                            wait pending(0); arrive (last)
 */

import { constant } from "../../../dialects/arith/index.ts";
import { WgmmaBeginOp, WgmmaWaitOp } from "../../../dialects/nvgpu/index.ts";
import * as pipe from "../../../dialects/pipe/index.ts";
import { buildFor, buildWhen, yieldedBy } from "../../../dialects/scf/index.ts";
import { isValueOperand } from "../../../dialects/tile/index.ts";
import {
  Builder,
  bodyOf,
  discardableAttributes,
  i1,
  mapBlocks,
  type Operation,
  type Value,
} from "../../../ir/index.ts";
import { Variable } from "../loops/variables.ts";
import type { MmaLoop } from "./mma-loop.ts";

/** The positions of the carried values that pass through MMAs alone, if every MMA is on such a path. */
function accumulatorLanes({ body, mmas, uses }: MmaLoop): number[] | undefined {
  const yielded = yieldedBy(body);
  let covered = 0;
  const lanes = [...yielded.keys()].filter((lane) => {
    let value = body.arguments[lane + 1];
    for (let length = 0; uses.users(value).length === 1; length++) {
      if (value === yielded[lane]) {
        covered += length;
        return length > 0;
      }
      const mma = mmas.find(({ wgmma }) => wgmma.c === value);
      if (!mma) break;
      value = mma.result;
    }
    return false;
  });
  return covered === mmas.length ? lanes : undefined;
}

/** The branch, which first waits for the MMAs in flight. */
function afterWait(branch: Operation): Operation {
  const wait = new Builder(branch.location).create(WgmmaWaitOp, { pending: 0 }).op;
  return mapBlocks(branch, (block) => block.withOperations([wait, ...block.operations]));
}

export function keepInFlight(loop: MmaLoop, builder: Builder): readonly Value[] | undefined {
  const { body, mmas } = loop;
  const lanes = accumulatorLanes(loop);
  // ptxas cannot keep the registers of an A or its metadata from being reloaded under an MMA in flight.
  if (!lanes || mmas.some(({ wgmma }) => isValueOperand(wgmma.a) || wgmma.metadata)) return undefined;
  const afterFirst = body.operations.slice(body.operations.indexOf(mmas[0].wait));
  const releases = afterFirst.filter((op) => pipe.ReleaseOp.is(op));
  const changing = [...new Set(releases.flatMap(({ operands }) => operands))].filter((value) =>
    loop.uses.ancestors(value).includes(loop.op),
  );
  const previous = new Map(
    changing.map((value) => [value, new Variable(builder, constant(builder, 0, value.type), "previous")]),
  );
  const started = new Variable(builder, constant(builder, 0, i1), "started");
  const releasePrevious = (): void =>
    buildWhen(builder, started.get(builder), () => {
      const mapping = new Map([...previous].map(([value, variable]) => [value, variable.get(builder)]));
      for (const release of releases) builder.clone(release, mapping);
    });

  const inits = loop.inits.map((source, lane) =>
    lanes.includes(lane) ? builder.create(WgmmaBeginOp, { source }).result : source,
  );
  const iterate = (induction: Value, carried: readonly Value[]): Value[] => {
    const mapping = new Map(body.arguments.map((argument, i) => [argument, [induction, ...carried][i]]));
    const current = (value: Value): Value => mapping.get(value) ?? value;
    const copy = (op: Operation): void => {
      const mma = mmas.find(({ wait }) => wait === op);
      if (mma) mapping.set(mma.result, current(mma.wgmma.result));
      else if (loop.fills.includes(op)) builder.clone(afterWait(op), mapping);
      else if (!releases.includes(op)) builder.clone(op, mapping);
      if (mma !== mmas[0]) return;
      builder.create(WgmmaWaitOp, { pending: 1 }, { location: op.location });
      releasePrevious();
    };
    bodyOf(body).forEach(copy);
    for (const [value, variable] of previous) variable.set(builder, current(value));
    started.set(builder, constant(builder, 1, i1));
    return yieldedBy(body).map(current);
  };
  const results = buildFor(builder, loop, inits, iterate, { attributes: discardableAttributes(loop.op) });
  const sums = builder.create(WgmmaWaitOp, {
    pending: 0,
    accumulators: lanes.map((lane) => results[lane]),
  }).results;
  releasePrevious();
  return results.map((result, lane) => sums[lanes.indexOf(lane)] ?? result);
}
