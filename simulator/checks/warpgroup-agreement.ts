import { formatRanges } from "../diagnostics.ts";
import type { Warp } from "../machine/warp.ts";
import type { Instruction } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import { describeThread, shortName, WHOLE_WARP } from "./access.ts";

interface Step {
  readonly instruction: Instruction;
  readonly operands: string;
  readonly warps: Warp[];
}

/** Checks that the four warps of a warpgroup run the same warpgroup instructions, with the same operands. */
export class WarpgroupAgreement {
  private readonly counts = new Map<Warp, number>();
  /** The steps that not all four warps have taken, by warpgroup and position in its sequence. */
  private readonly open = new Map<number, Step>();

  /** Returns the position of the warp's current instruction in its warpgroup's sequence, from 1. */
  agree(warp: Warp, operands: string): number {
    const position = (this.counts.get(warp) ?? 0) + 1;
    this.counts.set(warp, position);
    const key = 8 * position + (warp.index >> 2);
    const step = this.open.get(key) ?? { instruction: warp.instruction, operands, warps: [] };
    if (step.instruction.opcode !== warp.instruction.opcode || step.operands !== operands) {
      const other = `${describeThread(step.warps[0].actor, WHOLE_WARP)} ran ${shortName(step.instruction)} ${step.operands} at this point`;
      warp.grid.reporter.error("divergence", warp.instruction, step.instruction, () => ({
        message:
          `${warp.describe(WHOLE_WARP)}: the warps of a warpgroup must agree, but this one runs it ${operands}`.trimEnd(),
        notes: [{ message: other, location: locate(step.instruction) }],
      }));
    }
    // A block's last warpgroup may be short. Only a wgmma needs four warps.
    const present = Math.min(4, warp.block.warps.length - (warp.index & ~3));
    if (step.warps.push(warp) === (step.instruction.opcode.startsWith("wgmma") ? 4 : present))
      this.open.delete(key);
    else this.open.set(key, step);
    return position;
  }

  checkEnd({ grid, block }: Warp): void {
    const [step] = this.open.values();
    if (!step) return;
    const ran = formatRanges(step.warps.map(({ index }) => index).sort((a, b) => a - b));
    grid.reporter.error("divergence", step.instruction, null, () => ({
      message: `${shortName(step.instruction)} needs all four warps of a warpgroup, but in block ${block.name} it is run only by warp ${ran}`,
    }));
  }
}
