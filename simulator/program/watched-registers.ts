/** Finds the instructions that touch the registers of asynchronous operations. */
import type { Instruction, RegisterUse } from "./program.ts";

/** CuTe DSL never waits for a tcgen05.ld, and counts on the hardware to wait when a register of it is read. */
export function watchTmemLoads(code: readonly Instruction[], uses: readonly RegisterUse[]): void {
  const loadsOf = new Map<number, Instruction[]>();
  for (const [pc, load] of code.entries()) {
    if (!load.opcode.startsWith("tcgen05.ld")) continue;
    for (const slot of uses[pc].writes) loadsOf.set(slot, [...(loadsOf.get(slot) ?? []), load]);
  }
  for (const [pc, reader] of code.entries()) {
    const loads = [...new Set(uses[pc].reads.flatMap((slot) => loadsOf.get(slot) ?? []))];
    if (loads.length === 0) continue;
    const { run } = reader;
    reader.run = (warp, mask) => {
      warp.order?.useTmemLoads(loads);
      run(warp, mask);
    };
  }
}

/** Marks the instructions that touch a wgmma's registers, or copies of them. */
export function watchWgmmaRegisters(
  code: readonly Instruction[],
  uses: readonly RegisterUse[],
  watched: Set<number>,
): void {
  if (watched.size === 0) return;
  const copies = new Map<number, number[]>();
  for (const { isCopy, reads, writes } of uses) {
    if (!isCopy) continue;
    const known = copies.get(reads[0]);
    if (known) known.push(writes[0]);
    else copies.set(reads[0], [writes[0]]);
  }
  for (const slot of watched) for (const copy of copies.get(slot) ?? []) watched.add(copy);
  for (const [pc, use] of uses.entries()) {
    const reads = use.reads.filter((slot) => watched.has(slot));
    const writes = use.writes.filter((slot) => watched.has(slot));
    if (reads.length + writes.length > 0 && !code[pc].opcode.startsWith("wgmma.")) {
      code[pc].watched = { reads, writes, isCopy: use.isCopy && reads.length === 1 };
    }
  }
}
