/**
 * Sums that are kept relative to a running maximum need no particular one, as long as their terms do not overflow. So
 * the maximum that a loop subtracts may lag behind the true one. It then seldom moves, and the sums are seldom rescaled,
 * which matters where they lie in TMEM, or fill half the registers. After the loop they are brought to the true maximum.
 */

import { WGMMA_ROWS } from "../../analysis/instructions/wgmma-plan.ts";
import { registersFor } from "../../analysis/register-pressure.ts";
import * as arith from "../../dialects/arith/index.ts";
import { AbsFOp, Exp2Op, ExpOp } from "../../dialects/math/index.ts";
import { buildFor, ForOp, yieldedBy } from "../../dialects/scf/index.ts";
import { GemmOp, GridOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import type { ViewOf } from "../../ir/index.ts";
import {
  type Builder,
  bitWidth,
  bodyOf,
  collect,
  discardableAttributes,
  elementTypeOf,
  FloatType,
  Operation,
  type Value,
} from "../../ir/index.ts";
import { UseIndex } from "../../ir/use-index.ts";
import { limits } from "../../targets/index.ts";
import { Elements } from "../expand/elements.ts";
import type { Context } from "./loops/grid-pass.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { gridPins } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";
import { LEAST_SKIPPED_REGISTERS } from "./mmas/rescaling.ts";
import { alongRows, exponentiate, exponentOf } from "./split-k/merge.ts";
import type { RescaledSums } from "./split-k/rescaled-sums.ts";
import { rescaledSums } from "./split-k/rescaled-sums.ts";

/** Terms grow to at most two to this power, which f16 still holds. */
const MOST_LAG = 8;

type Loop = ViewOf<typeof ForOp>;

const hasFlag = (op: Operation, flag: arith.FastMathFlag): boolean => {
  const { fastmath } = op.attributes;
  return arith.fastMath.definition.is(fastmath) && fastmath.flags.includes(flag);
};

/** The sums round differently, so the loop must allow that, and its terms must have room to grow. */
function allowsLag({ body: { operations } }: Loop): boolean {
  const exponentials = operations.filter((op) => Exp2Op.is(op) || ExpOp.is(op));
  return (
    exponentials.every((op) => hasFlag(op, "afn")) &&
    operations.some((op) => hasFlag(op, "reassoc")) &&
    operations.every((op) => !arith.TruncFOp.is(op) || bitWidth(elementTypeOf(op.results[0].type)) >= 16)
  );
}

function lag(loop: Loop, { maximum, exponential, rowAxes }: RescaledSums, builder: Builder): Value[] {
  const e = new Elements(builder);
  const compare = (predicate: arith.FloatPredicate, lhs: Value, rhs: Value | number): Value =>
    builder.create(arith.CmpFOp, { predicate, lhs, rhs: e.like(lhs, rhs) }).result;
  const [used, next] = [loop.body.arguments[maximum + 1], yieldedBy(loop.body)[maximum]];
  const iterate = (counter: Value, carried: readonly Value[]): Value[] => {
    const mapping = new Map(loop.body.arguments.map((argument, i) => [argument, [counter, ...carried][i]]));
    const [lagging, before] = [carried[maximum], carried[carried.length - 1]];
    let largest = before;
    for (const op of bodyOf(loop.body)) {
      if (op.results[0] !== next) {
        builder.clone(op, mapping);
        continue;
      }
      [largest] = builder.clone(op, new Map([...mapping, [used, before]])).results;
      const operand = exponentOf(builder, exponential, e.apply(arith.SubFOp, largest, lagging));
      const most = exponential.function === Exp2Op ? MOST_LAG : MOST_LAG * Math.LN2;
      mapping.set(
        next,
        e.select(compare("ole", builder.create(AbsFOp, { operand }).result, most), lagging, largest),
      );
    }
    return [...yieldedBy(loop.body).map((value) => mapping.get(value) ?? value), largest];
  };
  const results = buildFor(builder, loop, [...loop.inits, loop.inits[maximum]], iterate, {
    attributes: discardableAttributes(loop.op),
  });
  const [lagging, largest] = [results[maximum], results[results.length - 1]];
  // Two equal infinities have no difference.
  const behind = e.select(compare("oeq", lagging, largest), 0, e.apply(arith.SubFOp, lagging, largest));
  const decay = exponentiate(builder, exponential, behind);
  return results.slice(0, -1).map((result, lane) => {
    const rowAxis = rowAxes.get(lane);
    if (rowAxis === undefined) return lane === maximum ? largest : result;
    return e.apply(arith.MulFOp, result, alongRows(builder, decay, result.type, rowAxis));
  });
}

/** Warpgroups that share a large accumulator's rows cannot rescale it under each other's MMAs. */
function rescalesInLockstep({ body, warps }: Grid): boolean {
  return collect(body, GemmOp).some(
    ({ c: { type } }) =>
      type.shape[0] < (WGMMA_ROWS * warps) / limits.warpsPerWarpgroup &&
      registersFor([type], warps) >= LEAST_SKIPPED_REGISTERS,
  );
}

function lagMaxima(grid: Grid, { func, target }: Context): Operation {
  const unpinned = gridPins.lagMaxima.set(grid.op, undefined);
  const pays = target.features.has("tcgen05") || (target.features.has("wgmma") && rescalesInLockstep(grid));
  if (gridPins.planned.of(grid.op) || !(gridPins.lagMaxima.of(grid.op) ?? pays)) return unpinned;
  const uses = UseIndex.of(func);
  return Sweep.over(GridOp.view(unpinned), (op, sweep) => {
    const loop = ForOp.match(op);
    if (!loop?.body.operations.some((nested) => GemmOp.is(nested)) || !allowsLag(loop)) return false;
    const lanes = [...loop.inits.keys()].filter((lane) => FloatType.is(elementTypeOf(loop.inits[lane].type)));
    const sums = rescaledSums(loop, lanes, uses);
    return !(sums instanceof Operation) && sweep.replace(op, lag(loop, sums, sweep.builder));
  });
}

export const lagMaximaPass = defineGridPass(
  "tile-lag-maxima",
  "Lets the maximum that an online softmax subtracts lag behind the true one, so that its accumulator is seldom rescaled.",
  lagMaxima,
);
