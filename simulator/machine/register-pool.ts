import { WHOLE_WARP } from "../checks/access.ts";
import type { Block } from "./block.ts";
import type { Wait, Warp } from "./warp.ts";

const REGISTERS_PER_MULTIPROCESSOR = 65536;
/** With no register bound, ptxas ignores `setmaxnreg` in blocks of up to this many threads. */
const IGNORED_UP_TO_THREADS = 288;

/** The registers that `setmaxnreg` moves between a block's warps. Counts are per thread of one warp. */
export class RegisterPool {
  private free = 0;
  /** Null if the kernel's directives do not say how many registers it starts with. */
  private readonly held: number[] | null;
  private readonly block: Block;

  constructor(block: Block) {
    const { directives } = block.cluster.grid.program.syntax;
    const threads = (directives.get("reqntid") ?? directives.get("maxntid"))?.reduce((a, b) => a * b, 1);
    const resident = directives.get("minnctapersm")?.[0];
    let entry = directives.get("maxnreg")?.[0] ?? Infinity;
    if (threads && (resident || threads > IGNORED_UP_TO_THREADS)) {
      const allocated = Math.ceil(threads / 128) * 128 * (resident ?? 1);
      entry = Math.min(entry, Math.floor(REGISTERS_PER_MULTIPROCESSOR / allocated / 8) * 8);
    }
    this.held = entry > 255 ? null : block.warps.map(() => Math.ceil(entry / 8) * 8);
    this.block = block;
  }

  resize(warp: Warp, count: number, direction: "inc" | "dec"): Wait | null {
    const { held } = this;
    if (held === null) return null;
    const needed = count - held[warp.index];
    if (direction === "inc" ? needed < 0 : needed > 0) {
      warp.fail(
        "illegal",
        WHOLE_WARP,
        `.${direction} cannot go from ${held[warp.index]} registers to ${count}`,
      );
    }
    const ready = (): boolean => {
      if (held[warp.index] !== count && this.free >= needed) {
        this.free -= needed;
        held[warp.index] = count;
      }
      return held[warp.index] === count;
    };
    const describe = (): string =>
      `for ${needed} more registers a thread; the pool has ${this.free} for one warp, and the warps hold ${held.join(", ")}`;
    return { kind: "barrier", ready, describe, awaited: () => this.block.warps };
  }
}
