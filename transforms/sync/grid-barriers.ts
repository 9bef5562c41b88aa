/**
 * A grid's barriers count arrivals in one word of a workspace. It only ever rises, so it needs no reset between them:
 *
 *   ticket = atomic add 1, release;   until (atomic load, acquire) >= (ticket / CTAs + 1) * CTAs
 */

import { FuncOp } from "../../dialects/func/index.ts";
import { LaunchClearOp } from "../../dialects/launch/index.ts";
import * as memref from "../../dialects/memref/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { AtomicLoadOp, AtomicOp, GridOp, GridSyncOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { cooperativeAttribute } from "../../dialects/tile/scope.ts";
import type { Operation, Value } from "../../ir/index.ts";
import { Builder, findOp, i64, mapOps, memrefType, unitAttr } from "../../ir/index.ts";
import { definePass } from "../../pass-manager/pass.ts";
import { Integers } from "../schedule/loops/integers.ts";

function countCtas({ bounds, steps, cluster = 1 }: Grid, builder: Builder): Value {
  const integers = new Integers(builder);
  const points = bounds.map((bound, axis) => integers.ceilDivide(integers.max(bound, 0), steps[axis]));
  const [first, ...others] = points;
  const rounded = integers.multiply(integers.ceilDivide(first, cluster), cluster);
  return new Integers(builder, i64).cast(
    others.reduce((product, count) => integers.multiply(product, count), rounded),
  );
}

function barrier(builder: Builder, counter: Value, ctas: Value): void {
  const integers = new Integers(builder, i64);
  const word = { buffer: counter, offsets: [0] };
  const [ticket] = builder.create(AtomicOp, {
    kind: "add",
    value: integers.value(1),
    destination: word,
    order: "release",
    old: i64,
  }).op.results;
  const goal = integers.multiply(integers.add(integers.divide(ticket, ctas), 1), ctas);
  const before = builder.block([], () => {
    const arrived = builder.create(AtomicLoadOp, { source: word, order: "acquire", result: i64 }).result;
    builder.create(scf.ConditionOp, { condition: integers.compare("ult", arrived, goal), args: [] });
  });
  const after = builder.block([], () => builder.create(scf.YieldOp, { values: [] }));
  builder.create(scf.WhileOp, { inits: [], before, after, results: [] });
}

function expandBarriers(grid: Grid): Operation[] {
  const host = new Builder(grid.op.location);
  const counter = host.create(
    memref.AllocOp,
    { dynamicSizes: [], result: memrefType([1], i64) },
    { name: "arrivals" },
  ).result;
  host.create(LaunchClearOp, { buffer: counter });
  const ctas = countCtas(grid, host);
  const expanded = mapOps(grid.op, (op) => {
    if (!GridSyncOp.is(op)) return undefined;
    const builder = new Builder(op.location);
    barrier(builder, counter, ctas);
    return builder.take();
  });
  return [...host.take(), expanded.withAttribute(cooperativeAttribute, unitAttr)];
}

export const expandGridSyncsPass = definePass({
  name: "tile-expand-grid-syncs",
  summary: "Turns each tile.grid_sync into atomics on a counter, and makes its launch cooperative.",
  anchor: FuncOp,
  run: (func) =>
    mapOps(func, (op) =>
      GridOp.is(op) && findOp(op, (nested) => GridSyncOp.is(nested))
        ? expandBarriers(GridOp.view(op))
        : undefined,
    ),
});
