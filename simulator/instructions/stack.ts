/** `alloca` and the stack pointer. A thread's stack lies above its local variables, and grows down towards them. */
import { LIMITS } from "../limits.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { forEachLane } from "./bulk-transfer.ts";

const MIN_ALIGNMENT = 8;
const MAX_ALIGNMENT = 2 ** 23;

export function saveStack(slot: number, bits: number): Run {
  return forEachLane(({ ints, stackPointers }, lane) => {
    ints[slot + lane] = stackPointers[lane];
    if (bits === 64) ints[slot + SLOT + lane] = 0;
  });
}

export function restoreStack(slot: number, bits: number): Run {
  return forEachLane((warp, lane) => {
    const pointer = warp.unsigned(slot, lane, bits);
    if (
      pointer < warp.stackPointers[lane] ||
      pointer > warp.grid.program.localBytes ||
      pointer % MIN_ALIGNMENT
    )
      warp.fail("illegal", lane, `${pointer} is not a saved stack pointer that is still valid`);
    warp.stackPointers[lane] = pointer;
  });
}

function allocate(decoder: Decoder): Run {
  const type = decoder.type("u32 u64");
  const size = decoder.source(1, type);
  const asked = decoder.operandCount > 2 ? decoder.immediate(2, 1, MAX_ALIGNMENT) : MIN_ALIGNMENT;
  if (asked & (asked - 1)) decoder.invalid(`the alignment ${asked} is not a power of two`);
  const alignment = Math.max(asked, MIN_ALIGNMENT);
  const save = saveStack(decoder.result(0, type), type.bits);
  decoder.context.storage.usesStack = true;
  return forEachLane((warp, lane) => {
    const bytes = warp.unsigned(size, lane, type.bits);
    const pointer = Math.floor((warp.stackPointers[lane] - bytes) / alignment) * alignment;
    if (pointer < warp.grid.program.stackLimit) {
      const limit = `the limit of ${LIMITS.stackBytesPerThread} bytes a thread`;
      warp.fail("limit", lane, `${bytes} more bytes, aligned to ${alignment}, take the stack above ${limit}`);
    }
    warp.stackPointers[lane] = pointer;
    save(warp, 1 << lane);
  });
}

export const STACK_INSTRUCTIONS: InstructionTable = {
  alloca: allocate,
  stacksave(decoder) {
    const type = decoder.type("u32 u64");
    return saveStack(decoder.result(0, type), type.bits);
  },
  stackrestore(decoder) {
    const type = decoder.type("u32 u64");
    return restoreStack(decoder.source(0, type), type.bits);
  },
};
