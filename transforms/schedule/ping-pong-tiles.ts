/**
 * Ping-pong over points. The consumers' role is doubled, and the two consumer groups take the block's points in turn, so that
 * one consumer group's epilogue runs under the other's MMAs. They share one producer and its rings.
 *
 *   for each point {
 *     if it is ours  { ... the last wait for a slot;  arrive;  the rest ... }
 *     else           { skip its slots;  sync }
 *   }
 *
 * The barrier keeps a consumer group from waiting for a slot a lap early, when its parity would mislead.
 */

import { MbarrierAllocOp } from "../../dialects/mbarrier/index.ts";
import { NamedBarrierArriveOp, NamedBarrierSyncOp } from "../../dialects/named_barrier/index.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import { buildFor, buildIf, ForOp, yieldedBy } from "../../dialects/scf/index.ts";
import { AllocOp, GridOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import {
  Builder,
  bodyOf,
  collect,
  findOp,
  freeValues,
  i32,
  type Operation,
  type Value,
  type ViewOf,
} from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { cloneSlice, Dependences } from "./loops/dependences.ts";
import { type Context, defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins, pointsPin } from "./loops/pins.ts";
import { splitDoubled } from "./loops/registers.ts";

const FIRST_BARRIER = 1;

function alternate(
  builder: Builder,
  loop: ViewOf<typeof ForOp>,
  consumerGroup: number,
  grid: Grid,
  consumers: Role,
  mapping: Map<Value, Value>,
): readonly Value[] {
  const integers = new Integers(builder, i32);
  const threads = 2 * (consumers.endWarp - consumers.firstWarp) * limits.warpSize;
  const operations = bodyOf(loop.body);
  const lastWait = operations.findLast((op) => findOp(op, (nested) => pipe.WaitOp.is(nested)));
  const yielded = yieldedBy(loop.body);
  const current = (values: readonly Value[], within = mapping): Value[] =>
    values.map((value) => within.get(value) ?? value);
  const [lowerBound, upperBound, step] = current([loop.lowerBound, loop.upperBound, loop.step]);

  const iterate = (induction: Value, [owner, ...carried]: readonly Value[]): Value[] => {
    const bind = (): Map<Value, Value> =>
      new Map([
        ...mapping,
        ...loop.body.arguments.map((argument, i) => [argument, [induction, ...carried][i]] as const),
      ]);
    const work = (): Value[] => {
      const own = bind();
      for (const op of operations) {
        builder.clone(op, own);
        if (op === lastWait)
          builder.create(NamedBarrierArriveOp, { id: FIRST_BARRIER + consumerGroup, threads });
      }
      return current(yielded, own);
    };
    const skip = (): Value[] => {
      const own = bind();
      const waits = collect(loop.body, pipe.WaitOp).map(({ op }) => op);
      cloneSlice(builder, operations, Dependences.of(grid.op).sliceOf([...yielded, ...waits]), own, (op) => {
        if (waits.includes(op)) builder.create(pipe.SkipOp, { pipe: op.operands[0] });
        return waits.includes(op);
      });
      builder.create(NamedBarrierSyncOp, { id: FIRST_BARRIER + 1 - consumerGroup, threads });
      return current(yielded, own);
    };
    return [
      integers.xor(owner, 1),
      ...buildIf(builder, integers.compare("eq", owner, consumerGroup), work, skip),
    ];
  };
  const inits = [integers.value(0), ...current(loop.inits)];
  return buildFor(builder, { lowerBound, upperBound, step }, inits, iterate, {
    attributes: pointsPin.attributes(true),
  }).slice(1);
}

function pingPongTiles(grid: Grid, context: Context): Operation {
  const unpinned = gridPins.pingPongTiles.set(grid.op, undefined);
  const [consumers, producer, ...idle] = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  if (!gridPins.pingPongTiles.of(grid.op) || !producer || idle.some(({ body }) => body.operations.length > 0))
    return unpinned;
  const loop = ForOp.match(consumers.body.operations.find((op) => pointsPin.of(op)));
  const [used, shared] = [consumers, producer].map(({ op }) => freeValues(op));
  const isPrivate = ({ results }: Operation): boolean =>
    results.some((it) => used.includes(it) && !shared.includes(it));
  if (!loop || !findOp(loop.op, (op) => pipe.WaitOp.is(op))) return unpinned;
  // The phase of a barrier that only one consumer group uses must not move with the other's points.
  if (grid.body.operations.some((op) => (MbarrierAllocOp.is(op) || pipe.CreateOp.is(op)) && isPrivate(op)))
    return unpinned;

  const builder = new Builder(grid.op.location);
  const size = consumers.endWarp;
  const producerEnd = size + producer.endWarp;
  const { warps, handOver } = splitDoubled(consumers, producer, context.target);
  const body = builder.block(grid.body.arguments, () => {
    const prelude = grid.body.operations.slice(0, grid.body.operations.indexOf(consumers.op));
    builder.insertAll(prelude);
    const mappings = [new Map<Value, Value>(), new Map<Value, Value>()];
    for (const op of prelude) if (AllocOp.is(op) && isPrivate(op)) builder.clone(op, mappings[1]);
    for (const [consumerGroup, mapping] of mappings.entries()) {
      const work = builder.block([], () => {
        for (const op of consumers.body.operations) {
          if (op !== loop.op) builder.clone(op, mapping);
          else
            for (const [i, result] of alternate(
              builder,
              loop,
              consumerGroup,
              grid,
              consumers,
              mapping,
            ).entries())
              mapping.set(op.results[i], result);
        }
      });
      builder.create(RoleOp, {
        firstWarp: consumerGroup * size,
        endWarp: (consumerGroup + 1) * size,
        registers: handOver?.consumer,
        body: work,
      });
    }
    const registers = handOver?.producer;
    builder.insert(RoleOp.update(producer.op, { firstWarp: 2 * size, endWarp: producerEnd, registers }));
    if (handOver && producerEnd < warps)
      builder.create(RoleOp, {
        firstWarp: producerEnd,
        endWarp: warps,
        registers,
        body: builder.block([], () => {}),
      });
    builder.insertAll(grid.body.operations.slice(prelude.length).filter((op) => !RoleOp.is(op)));
  });
  return GridOp.update(unpinned, { warps: Math.max(warps, producerEnd), body });
}

export const pingPongTilesPass = defineGridPass(
  "tile-ping-pong-tiles",
  "In a persistent grid with `tile.ping_pong_tiles`, doubles the consumers, and has the two consumer groups take tiles in turn.",
  pingPongTiles,
);
