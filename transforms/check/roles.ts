/** What the roles of one group owe each other: a fair share of registers, and barriers between conflicts. */

import { Handshakes } from "../../analysis/handshakes.ts";
import { entryRegisters } from "../../analysis/role-registers.ts";
import type { Step } from "../../analysis/steps.ts";
import { type GridTouches, type Touch, touchesConflict } from "../../analysis/touches.ts";
import { GridOp, RoleOp } from "../../dialects/tile/index.ts";
import type { Grid, Role } from "../../dialects/tile/scope.ts";
import { DiagnosticError, opError } from "../../ir/index.ts";
import { limits } from "../../targets/index.ts";

const { warpsPerWarpgroup, warpSize } = limits;

function checkRegisters(roles: readonly Role[], grid: Grid): void {
  const [entry, blockWarps] = [entryRegisters(grid), grid.warps];
  const shares: number[] = [];
  let asked = 0;
  for (let first = 0; first < blockWarps; first += warpsPerWarpgroup) {
    const end = Math.min(first + warpsPerWarpgroup, blockWarps);
    const [role, ...others] = roles.filter(({ firstWarp, endWarp }) => firstWarp < end && first < endWarp);
    const other = others.find(({ registers }) => registers !== role.registers);
    if (other) {
      const spelled = ({ registers }: Role): string =>
        registers ? `registers(${registers})` : "no 'registers'";
      throw opError(
        other.op,
        `has ${spelled(other)}, but all roles of warpgroup ${first / warpsPerWarpgroup} must agree`,
        [{ location: role.op.location, message: `this one has ${spelled(role)}` }],
      );
    }
    if (role?.registers !== undefined && end - first < warpsPerWarpgroup) {
      throw opError(
        role.op,
        `sets registers for a whole warpgroup, but the grid's ${blockWarps} warps end inside it`,
      );
    }
    shares.push(role?.registers ?? entry);
    asked += (role?.registers ?? entry) * (end - first);
  }
  const greediest = roles.toSorted((a, b) => (b.registers ?? 0) - (a.registers ?? 0))[0];
  if (asked > entry * blockWarps) {
    throw opError(
      greediest.op,
      `would wait forever for registers: the warpgroups ask for ${shares.join(" + ")} a thread, but start with ` +
        `${entry} each (${asked * warpSize} against a pool of ${entry * blockWarps * warpSize})`,
    );
  }
}

/** Roles commonly split a global tensor by run-time tile numbers, so there only a sure overlap counts. */
function conflict(a: Touch, b: Touch, { footprints }: GridTouches): boolean {
  if (!touchesConflict(a.kind, b.kind) || !footprints.mayOverlap(a.footprint, b.footprint)) return false;
  const [{ space, spans = [] }, { spans: others = [] }] = [a.footprint, b.footprint];
  return (
    space !== "global" ||
    spans.every(({ start }, axis) => footprints.difference(start, others[axis].start).terms.size === 0)
  );
}

function checkConflicts(group: readonly Step[], touches: GridTouches): void {
  const handshakes = new Handshakes(group, touches.steps, touches.facts);
  const byRole = group.map((role) =>
    touches.within(role).filter(({ access, completed }) => access && !completed),
  );
  const verb = ({ kind }: Touch): string => (kind === "read" ? "reads" : "writes");
  for (const [position, own] of byRole.entries()) {
    const earlier = byRole.slice(0, position).flat();
    for (const touch of own) {
      const other = earlier.find(
        (candidate) =>
          conflict(candidate, touch, touches) &&
          !handshakes.couldOrder(candidate.step, touch.step, true) &&
          !handshakes.couldOrder(touch.step, candidate.step, true),
      );
      if (!other) continue;
      throw new DiagnosticError(
        touch.step.op.location,
        `'${touch.step.op.name}' op ${verb(touch)} ${touch.footprint.buffer.type}, which another role ${verb(other)}, ` +
          "and no barrier orders the two",
        [{ location: other.step.op.location, message: `the other role ${verb(other)} it here` }],
      );
    }
  }
}

export function checkRoles(touches: GridTouches): void {
  for (const step of touches.steps) {
    if (step.group?.[0] !== step) continue;
    const roles = step.group.map(({ op }) => RoleOp.view(op));
    checkRegisters(roles, GridOp.view(touches.grid));
    checkConflicts(step.group, touches);
  }
}
