/**
 * Dynamic scheduling by cluster launch control. The grid has a CTA for each tile. Once the producer has issued a tile's
 * loads, it cancels a CTA that has not started, and every role goes on with that CTA's tile, until none is left.
 */

import {
  MbarrierAllocOp,
  MbarrierArriveOp,
  MbarrierGroupType,
  MbarrierWaitOp,
} from "../../dialects/mbarrier/index.ts";
import {
  CancelledBlockOp,
  CpAsyncOp,
  REPLY_BYTES,
  TmaLoadOp,
  TryCancelOp,
} from "../../dialects/nvgpu/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { yieldedBy } from "../../dialects/scf/index.ts";
import { AllocOp, GridOp, RoleOp, sharedType } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import type { ViewOf } from "../../ir/index.ts";
import { type Builder, bodyOf, findOp, i32, type Operation, typesOf, type Value } from "../../ir/index.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins, pointsPin } from "./loops/pins.ts";
import { Cursor } from "./loops/rings.ts";
import { Sweep } from "./loops/sweep.ts";

/** The producer may ask for the next tile while the slowest role still reads the last reply. */
const SLOTS = 2;

class Replies {
  readonly #buffer: Value;
  readonly #full: Value;
  readonly #empty: Value;

  constructor(
    private readonly builder: Builder,
    readers: number,
  ) {
    this.#buffer = builder.create(
      AllocOp,
      { result: sharedType([SLOTS, REPLY_BYTES / 4], i32) },
      { name: "reply" },
    ).result;
    const result = MbarrierGroupType.get({ size: SLOTS });
    this.#full = builder.create(MbarrierAllocOp, { count: 1, result }, { name: "reply_full" }).result;
    this.#empty = builder.create(MbarrierAllocOp, { count: readers, result }, { name: "reply_empty" }).result;
  }

  /** The position that comes next, or -1. */
  next(cursor: Cursor, asks: boolean): Value {
    const { builder } = this;
    const [slot, parity] = [cursor.slot(), cursor.phase()];
    const reply = { buffer: this.#buffer, offsets: [slot] };
    if (asks) {
      builder.create(MbarrierWaitOp, {
        group: this.#empty,
        slot,
        parity: new Integers(builder, i32).xor(parity, 1),
      });
      builder.create(MbarrierArriveOp, { group: this.#full, slot, expect: REPLY_BYTES });
      builder.create(TryCancelOp, { reply, group: this.#full, slot });
    }
    builder.create(MbarrierWaitOp, { group: this.#full, slot, parity });
    const position = builder.create(CancelledBlockOp, { reply }).result;
    builder.create(MbarrierArriveOp, { group: this.#empty, slot, per: "warp" });
    cursor.advance();
    return position;
  }
}

/** The loop over a CTA's positions, with each one after the first given by `next`. Gives what it carries. */
function whileTilesLast(
  builder: Builder,
  loop: ViewOf<typeof scf.ForOp>,
  next: () => Value,
): readonly Value[] {
  const inits = [loop.lowerBound, ...loop.inits];
  const types = typesOf(inits);
  const before = builder.block(types, (args) =>
    builder.create(scf.ConditionOp, {
      condition: new Integers(builder, i32).compare("sge", args[0], 0),
      args,
    }),
  );
  const after = builder.block(loop.body.arguments, () => {
    builder.insertAll(bodyOf(loop.body));
    builder.create(scf.YieldOp, { values: [next(), ...yieldedBy(loop.body)] });
  });
  return builder
    .create(scf.WhileOp, { inits, before, after, results: types }, { attributes: pointsPin.attributes(true) })
    .results.slice(1);
}

function stealWork(pinned: Grid): Operation {
  const grid = GridOp.view(gridPins.stealWork.set(pinned.op, undefined));
  const roles = grid.body.operations.flatMap((op) => RoleOp.match(op) ?? []);
  const loopOf = ({ body }: Role): Operation | undefined =>
    body.operations.find((op) => scf.ForOp.is(op) && pointsPin.of(op));
  const working = roles.filter(({ body }) => body.operations.length > 0);
  const producer = working.find(({ op }) =>
    findOp(op, (nested) => TmaLoadOp.is(nested) || CpAsyncOp.is(nested)),
  );
  if (!gridPins.stealWork.of(pinned.op) || !producer || !working.every(loopOf)) return grid.op;
  let replies: Replies | undefined;
  return Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    replies ??= new Replies(
      builder,
      working.reduce((warps, { firstWarp, endWarp }) => warps + endWarp - firstWarp, 0),
    );
    const [role, shared] = [working.find((it) => loopOf(it) === op), replies];
    if (!role) return false;
    const cursor = new Cursor(builder, SLOTS);
    return sweep.replace(
      op,
      whileTilesLast(builder, scf.ForOp.view(op), () => shared.next(cursor, role === producer)),
    );
  });
}

export const stealWorkPass = defineGridPass(
  "tile-steal-work",
  "In a grid with `tile.steal_work`, has each CTA go on with the tiles of CTAs that it cancels.",
  stealWork,
);
