/**
 * Dynamic scheduling by cluster launch control. The grid has a CTA for each tile. Once the producer has issued a tile's
 * loads, it cancels a CTA that has not started, and every role goes on with that CTA's tile, until none is left.
 */

import { CancelledBlockOp, REPLY_BYTES } from "../../dialects/nvgpu/index.ts";
import * as pipe from "../../dialects/pipe/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { yieldedBy } from "../../dialects/scf/index.ts";
import { AllocOp, GridOp, type RegionOperand, RoleOp, sharedType } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import type { ViewOf } from "../../ir/index.ts";
import { type Builder, bodyOf, findOp, i32, type Operation, typesOf, type Value } from "../../ir/index.ts";
import { defineGridPass } from "./loops/grid-pass.ts";
import { Integers } from "./loops/integers.ts";
import { gridPins, pointsPin } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

/** The producer may ask for the next tile while the slowest role still reads the last reply. */
const SLOTS = 2;

class Replies {
  readonly #buffer: Value;
  readonly #pipe: Value;

  constructor(private readonly builder: Builder) {
    const result = sharedType([SLOTS, REPLY_BYTES / 4], i32);
    this.#buffer = builder.create(AllocOp, { result }, { name: "reply" }).result;
    this.#pipe = builder.create(
      pipe.CreateOp,
      { result: pipe.PipeType.get({ slots: SLOTS }) },
      { name: "reply" },
    ).result;
  }

  /** The position that comes next, or -1. */
  next(asks: boolean): Value {
    const { builder } = this;
    const ring = { pipe: this.#pipe };
    const replyIn = (slot: Value): RegionOperand => ({ buffer: this.#buffer, offsets: [slot] });
    if (asks) {
      const reply = replyIn(builder.create(pipe.AcquireOp, ring).slot);
      builder.create(pipe.TryCancelOp, { ...ring, reply });
      builder.create(pipe.CommitOp, ring);
    }
    const { slot } = builder.create(pipe.WaitOp, ring);
    const position = builder.create(CancelledBlockOp, { reply: replyIn(slot) }).result;
    builder.create(pipe.ReleaseOp, { ...ring, slot });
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
  const producer = working.find(({ op }) => findOp(op, (nested) => pipe.CopyOp.is(nested)));
  if (!gridPins.stealWork.of(pinned.op) || !producer || !working.every(loopOf)) return grid.op;
  let replies: Replies | undefined;
  return Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    replies ??= new Replies(builder);
    const [role, shared] = [working.find((it) => loopOf(it) === op), replies];
    if (!role) return false;
    return sweep.replace(
      op,
      whileTilesLast(builder, scf.ForOp.view(op), () => shared.next(role === producer)),
    );
  });
}

export const stealWorkPass = defineGridPass(
  "tile-steal-work",
  "In a grid with `tile.steal_work`, has each CTA go on with the tiles of CTAs that it cancels.",
  stealWork,
);
