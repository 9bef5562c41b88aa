/**
 * A token that goes round a role's warpgroups, so that they issue their products in turn, and each does its
 * element-wise work while the others' products run. Warpgroup g waits on named barrier 1 + g.
 */
import { index, type Value } from "../../../../../ir/index.ts";
import { limits } from "../../../../../targets/index.ts";
import { NamedBarrierArriveOp, NamedBarrierSyncOp } from "../../../../named_barrier/index.ts";
import { buildWhen } from "../../../../scf/index.ts";
import type { Warps } from "../../../analysis/scope.ts";
import { PerThreadOp } from "../../../index.ts";
import { Integers } from "../support/integers.ts";
import type { Sweep } from "../support/sweep.ts";

const FIRST_BARRIER = 1;
const WARPGROUP_THREADS = limits.warpsPerWarpgroup * limits.warpSize;
/** The warpgroup that passes the token, and the one that takes it. */
const threads = 2 * WARPGROUP_THREADS;

export class Turns {
  readonly #groups: number;

  static arePossible({ count }: Warps): boolean {
    return count % limits.warpsPerWarpgroup === 0 && count > limits.warpsPerWarpgroup;
  }

  constructor(private readonly sweep: Sweep) {
    this.#groups = sweep.warps.count / limits.warpsPerWarpgroup;
    const { builder } = sweep;
    const only = (chosen: number, act: () => void): void =>
      this.#inEachGroup((group, integers) => buildWhen(builder, integers.compare("eq", group, chosen), act));
    const first = { id: FIRST_BARRIER, threads };
    sweep.atScopeStart(() => only(this.#groups - 1, () => builder.create(NamedBarrierArriveOp, first)));
    sweep.atScopeEnd(() => only(0, () => builder.create(NamedBarrierSyncOp, first)));
  }

  take(): void {
    this.#inEachGroup((group, integers) => {
      this.sweep.builder.create(NamedBarrierSyncOp, { id: integers.add(group, FIRST_BARRIER), threads });
    });
  }

  pass(): void {
    this.#inEachGroup((group, integers) => {
      const next = integers.remainder(integers.add(group, 1), this.#groups);
      this.sweep.builder.create(NamedBarrierArriveOp, { id: integers.add(next, FIRST_BARRIER), threads });
    });
  }

  #inEachGroup(build: (group: Value, integers: Integers) => void): void {
    const { builder } = this.sweep;
    const integers = new Integers(builder);
    const body = builder.block([index], ([thread]) =>
      build(integers.divide(thread, WARPGROUP_THREADS), integers),
    );
    builder.create(PerThreadOp, { body });
  }
}
