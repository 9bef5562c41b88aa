/**
 * A group of roles becomes one chain of branches on the warp's number, so that no path leads from one role
 * into another and ptxas can allocate each within its own registers:
 *
 *     if warp < 4        { setmaxnreg.dec 40;  if warp < 1 { producer } else if warp < 2 { MMA warp } }
 *     else if warp < 12  { setmaxnreg.inc 232; consumer }
 *
 * All the warps of a warpgroup run its `setmaxnreg`, including those that no role names.
 */

import { entryRegisters, registerSpans } from "../../analysis/role-registers.ts";
import * as arith from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import { RoleOp, WarpIdOp } from "../../dialects/tile/index.ts";
import { type Grid, mapGrids, type Role, roleGroups } from "../../dialects/tile/scope.ts";
import {
  type Block,
  Builder,
  findOp,
  i32,
  integerAttr,
  mapBlocks,
  type Operation,
  opError,
  replaceOps,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { limits, type Target, targets } from "../../targets/index.ts";
import { targetOption } from "../../transforms/target-option.ts";

interface WarpRange {
  readonly firstWarp: number;
  readonly endWarp: number;
}

interface Branch extends WarpRange {
  build(): void;
}

class RoleLowering {
  /** Each warpgroup's registers, as of the roles lowered so far. */
  private readonly registers = new Map<number, number>();

  constructor(
    private readonly grid: Grid,
    private readonly warp: Value,
    private readonly target: Target,
  ) {}

  get movesRegisters(): boolean {
    return this.registers.size > 0;
  }

  lower(block: Block): Block {
    const groups = new Map(roleGroups(block).map((group) => [group[group.length - 1].op, group]));
    if (groups.size === 0 && block.operations.every((op) => op.regions.length === 0)) return block;
    // The pure ops between a group's roles stay where they are, which is now ahead of them all.
    return block.withOperations(
      block.operations.flatMap((op) => {
        const group = groups.get(op);
        if (group) return this.lowerGroup(group);
        return RoleOp.is(op) ? [] : mapBlocks(op, (inner) => this.lower(inner));
      }),
    );
  }

  private lowerGroup(group: readonly Role[]): Operation[] {
    const builder = new Builder(group[0].op.location);
    const branchOf = (role: Role): Branch => ({
      ...role,
      build: () => builder.insertAll(role.body.operations),
    });
    // On other chips the counts are only a hint.
    const spans = this.target.features.has("setmaxnreg") ? registerSpans(group, this.grid) : [];
    const alone = new Set(group);
    const branches = spans.map((span): Branch => {
      const roles = group.filter((role) => role.firstWarp < span.endWarp && span.firstWarp < role.endWarp);
      for (const role of roles) {
        if (role.firstWarp < span.firstWarp || (role.registers ?? span.registers) !== span.registers) {
          throw opError(
            role.op,
            `shares a warpgroup with a role that has registers(${span.registers}), so it must too`,
          );
        }
        alone.delete(role);
      }
      return {
        ...span,
        build: () => {
          this.setRegisters(builder, span, span.registers);
          this.chain(builder, roles.map(branchOf), span);
        },
      };
    });
    this.chain(builder, [...branches, ...[...alone].map(branchOf)], {
      firstWarp: 0,
      endWarp: this.grid.warps,
    });
    return builder.take();
  }

  private setRegisters(builder: Builder, { firstWarp, endWarp }: WarpRange, count: number): void {
    const before = this.registers.get(firstWarp) ?? entryRegisters(this.grid);
    if (count === before) return;
    if (endWarp % limits.warpsPerWarpgroup !== 0) {
      throw opError(
        this.grid.op,
        `has roles that set registers, so its ${this.grid.warps} warps must be whole warpgroups`,
      );
    }
    for (let warp = firstWarp; warp < endWarp; warp += limits.warpsPerWarpgroup)
      this.registers.set(warp, count);
    builder.create(ptx.SetmaxnregOp, { action: count < before ? "dec" : "inc", count });
  }

  /** Sends each of the warps `within` to its branch, if it has one. */
  private chain(builder: Builder, branches: readonly Branch[], within: WarpRange): void {
    const [first, ...others] = branches.toSorted((a, b) => a.firstWarp - b.firstWarp);
    const test = (predicate: "ult" | "uge", bound: number): Value =>
      builder.create(arith.CmpIOp, { predicate, lhs: this.warp, rhs: arith.constant(builder, bound, i32) })
        .result;
    const taken = (): undefined => {
      if (first.firstWarp === within.firstWarp) first.build();
      else scf.buildWhen(builder, test("uge", first.firstWarp), first.build);
    };
    const passed = (): undefined => {
      this.chain(builder, others, { ...within, firstWarp: first.endWarp });
    };
    if (first.endWarp === within.endWarp) taken();
    else scf.buildIf(builder, test("ult", first.endWarp), taken, others.length > 0 ? passed : undefined);
  }
}

/** A shuffle from lane 0 tells ptxas that the number is the same in all lanes. */
function buildWarpId(builder: Builder): Value {
  const thread = builder.create(ptx.SpecialOp, { register: "tid.x" }).result;
  const shift = arith.constant(builder, Math.log2(limits.warpSize), i32);
  const value = builder.create(arith.ShRUIOp, { lhs: thread, rhs: shift }).result;
  return builder.create(ptx.ShflOp, { value, lane: arith.constant(builder, 0, i32), mode: "idx" }).result;
}

function lowerGrid(grid: Grid, target: Target): Operation {
  if (!findOp(grid.op, (op) => RoleOp.is(op) || WarpIdOp.is(op))) return grid.op;
  const builder = new Builder(grid.op.location);
  const warp = buildWarpId(builder);
  const roles = new RoleLowering(grid, warp, target);
  const lowered = mapBlocks(
    replaceOps(grid.op, (op) => (WarpIdOp.is(op) ? [warp] : undefined)),
    (body) => body.withOperations([...builder.take(), ...roles.lower(body).operations]),
  );
  if (!roles.movesRegisters) return lowered;
  // The pool that the roles share is what the block starts with, so ptxas must not start it with less.
  const registers = Math.min(entryRegisters(grid), limits.registersPerThread);
  return lowered.withAttribute("max_registers", integerAttr(registers));
}

export const rolesToScfPass = definePass({
  name: "tile-roles-to-scf",
  summary: "Turns roles into branches on the warp's number, and their register counts into setmaxnreg.",
  anchor: FuncOp,
  options: { target: targetOption },
  run: (func, { target }) => mapGrids(func, (grid) => lowerGrid(grid, targets[target])),
});
