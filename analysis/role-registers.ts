/** The registers that a block starts with, which its roles then share out with `setmaxnreg`. */

import type { Grid, Role } from "../dialects/tile/scope.ts";
import { IntegerAttr } from "../ir/index.ts";
import { alignUp } from "../numerics/integers.ts";
import { limits } from "../targets/index.ts";
import { registersAtEntry } from "./register-pressure.ts";

function pinned(grid: Grid, name: string): number | undefined {
  const attribute = grid.op.attributes[name];
  return IntegerAttr.is(attribute) && attribute.value > 0 ? Number(attribute.value) : undefined;
}

/** For each thread. */
export function entryRegisters(grid: Grid): number {
  const most = Math.min(
    pinned(grid, "max_registers") ?? Infinity,
    registersAtEntry(grid.warps, pinned(grid, "min_blocks")),
  );
  // The hardware hands out 256 to a thread that may name 255.
  return alignUp(most, limits.registerStep);
}

/** Some whole warpgroups, with the registers that their roles ask for. */
export interface RegisterSpan {
  readonly firstWarp: number;
  readonly endWarp: number;
  readonly registers: number;
}

/** The warpgroups of a group's roles that set their registers, in order. Roles that share one are merged. */
export function registerSpans(group: readonly Role[], grid: Grid): RegisterSpan[] {
  const spans: RegisterSpan[] = [];
  const size = limits.warpsPerWarpgroup;
  for (const role of group.toSorted((a, b) => a.firstWarp - b.firstWarp)) {
    const last = spans.at(-1);
    const endWarp = Math.min(grid.warps, alignUp(role.endWarp, size));
    if (last && role.firstWarp < last.endWarp) spans[spans.length - 1] = { ...last, endWarp };
    else if (role.registers !== undefined) {
      spans.push({ firstWarp: role.firstWarp - (role.firstWarp % size), endWarp, registers: role.registers });
    }
  }
  return spans;
}
