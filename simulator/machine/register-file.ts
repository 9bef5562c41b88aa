import { SLOT } from "../program/program.ts";
import { RANK_SHIFT, WORD } from "./address-map.ts";
import type { Block } from "./block.ts";

/** What a register holds before it is written: a NaN, and no valid address. */
const POISON_WORD = 0x7fffdead;

/** Registers for a warp of `block`, with the constants and the addresses of variables filled in. */
export function registerFile(block: Block): Int32Array {
  const { program, spareRegisters, globalAddresses } = block.cluster.grid;
  let ints = spareRegisters.pop();
  if (!ints) {
    ints = new Int32Array(program.slots * SLOT).fill(POISON_WORD);
    for (const [slot, word] of program.constants) ints.fill(word, slot, slot + SLOT);
  }
  for (const { slot, variable, offset } of program.addresses) {
    const sharedOffset = program.sharedOffsets.get(variable);
    const base =
      sharedOffset === undefined
        ? (globalAddresses.get(variable) ?? 0)
        : (block.rank << RANK_SHIFT) + sharedOffset;
    ints.fill((base + offset) % WORD, slot, slot + SLOT);
    ints.fill(Math.floor((base + offset) / WORD), slot + SLOT, slot + 2 * SLOT);
  }
  return ints;
}
