/** A token that goes round the warpgroups of a role. It only staggers them in time, so it changes no result. */

import { Synchronizes, syncEffectsOf } from "../../interfaces/synchronization.ts";
import { attr, blocksOf, defineOp, findOp, type Operation, type VerifyContext } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";
import { synchronizing } from "../mbarrier/index.ts";
import { Collective } from "../tile/index.ts";
import { warpsOf } from "../tile/scope.ts";

/** The warpgroup that passes the token, and the one that takes it. */
export const TURN_THREADS = 2 * limits.warpsPerWarpgroup * limits.warpSize;

/** Whether one warpgroup could wait in the op for another. */
export function joinsWarpgroups(op: Operation): boolean {
  const joins = (nested: Operation): boolean =>
    syncEffectsOf(nested).some((effect) => effect.kind === "barrier" && !effect.scope.startsWith("warp"));
  return findOp(op, joins) !== undefined;
}

interface TurnView {
  readonly op: Operation;
  readonly firstId: number;
  readonly endId: number;
  readonly once: boolean;
}

function verifyIds({ firstId, endId }: TurnView, context: VerifyContext): void {
  const groups = (warpsOf(context.ancestors)?.count ?? 0) / limits.warpsPerWarpgroup;
  if (groups < 2 || !Number.isInteger(groups)) context.error("needs a role of two or more whole warpgroups");
  if (firstId < 0 || endId > limits.namedBarriers || endId - firstId !== groups) {
    context.error(
      `needs an id below ${limits.namedBarriers} for each of ${groups} warpgroups, but got ids(${firstId} to ${endId})`,
    );
  }
}

const turn = {
  attributes: { firstId: attr.int, endId: attr.int, once: attr.flag },
  traits: [Collective],
  effects: synchronizing,
  format: "`ids` `(` $firstId `to` $endId `)` $once attr-dict",
};

export const PassTurnOp = defineOp({
  name: "named_barrier.pass_turn",
  summary: "Each warpgroup hands the turn to the next. With `once`, only the last does, to start the round.",
  ...turn,
  verify: verifyIds,
});

export const TakeTurnOp = defineOp({
  name: "named_barrier.take_turn",
  summary: "Each warpgroup waits for its turn. With `once`, only the first does, to end the round.",
  ...turn,
  verify(view, context) {
    verifyIds(view, context);
    if (view.once || !context.parent) return;
    const siblings =
      blocksOf(context.parent).find(({ operations }) => operations.includes(view.op))?.operations ?? [];
    const next = siblings
      .slice(siblings.indexOf(view.op))
      .find((op) => PassTurnOp.is(op) || joinsWarpgroups(op));
    if (!PassTurnOp.is(next))
      context.error("must pass its turn on in the same block, before any barrier of its role");
  },
});

for (const definition of [TakeTurnOp, PassTurnOp]) {
  Synchronizes.attach(definition, ({ firstId, endId }) =>
    Array.from({ length: endId - firstId }, (_, i) => ({
      kind: "named",
      id: firstId + i,
      threads: TURN_THREADS,
      waits: false,
    })),
  );
}
