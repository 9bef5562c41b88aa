/** Every instruction that is modelled, by the start of its opcode. */

import type { Decode } from "../program/decoder.ts";
import { ATOMIC_INSTRUCTIONS } from "./atomic.ts";
import { BARRIER_INSTRUCTIONS } from "./barrier.ts";
import { BIT_INSTRUCTIONS } from "./bits.ts";
import { BULK_COPY_INSTRUCTIONS } from "./bulk-copy.ts";
import { COMPARE_INSTRUCTIONS } from "./compare.ts";
import { CONTROL_INSTRUCTIONS } from "./control.ts";
import { CONVERT_INSTRUCTIONS } from "./convert.ts";
import { CP_ASYNC_INSTRUCTIONS } from "./cp-async.ts";
import { EXTERNAL_FUNCTIONS } from "./external.ts";
import { FILL_INSTRUCTIONS } from "./fill.ts";
import { FLOAT_INSTRUCTIONS } from "./float.ts";
import { INTEGER_INSTRUCTIONS } from "./integer.ts";
import { LAUNCH_CONTROL_INSTRUCTIONS } from "./launch-control.ts";
import { LOAD_STORE_INSTRUCTIONS } from "./load-store.ts";
import { MATRIX_MOVE_INSTRUCTIONS } from "./matrix-move.ts";
import { MBARRIER_INSTRUCTIONS } from "./mbarrier.ts";
import { FENCE_INSTRUCTIONS } from "./memory-order.ts";
import { MMA_SYNC_INSTRUCTIONS } from "./mma-sync.ts";
import { MOVE_INSTRUCTIONS } from "./move.ts";
import { STACK_INSTRUCTIONS } from "./stack.ts";
import { TCGEN05_CONTROL_INSTRUCTIONS } from "./tcgen05-control.ts";
import { TCGEN05_COPY_INSTRUCTIONS } from "./tcgen05-copy.ts";
import { TCGEN05_MMA_INSTRUCTIONS } from "./tcgen05-mma.ts";
import { TCGEN05_MOVE_INSTRUCTIONS } from "./tcgen05-move.ts";
import { TENSOR_COPY_INSTRUCTIONS } from "./tensor-copy.ts";
import { TENSOR_MAP_EDIT_INSTRUCTIONS } from "./tensor-map-edit.ts";
import { VIDEO_INSTRUCTIONS } from "./video.ts";
import { COLLECTIVE_INSTRUCTIONS } from "./warp-collective.ts";
import { WGMMA_INSTRUCTIONS } from "./wgmma.ts";
import { WMMA_INSTRUCTIONS } from "./wmma.ts";

/** Names such as `add` are in both arithmetic tables, and the type decides. */
const ARITHMETIC = Object.keys(FLOAT_INSTRUCTIONS)
  .filter((name) => name in INTEGER_INSTRUCTIONS)
  .map((name): [string, Decode] => [
    name,
    (decoder) =>
      (decoder.peekType()?.kind === "float" ? FLOAT_INSTRUCTIONS : INTEGER_INSTRUCTIONS)[name](decoder),
  ]);

const INSTRUCTIONS: ReadonlyMap<string, Decode> = new Map([
  ...[
    INTEGER_INSTRUCTIONS,
    FLOAT_INSTRUCTIONS,
    BIT_INSTRUCTIONS,
    COMPARE_INSTRUCTIONS,
    CONVERT_INSTRUCTIONS,
    MOVE_INSTRUCTIONS,
    CONTROL_INSTRUCTIONS,
    COLLECTIVE_INSTRUCTIONS,
    LOAD_STORE_INSTRUCTIONS,
    ATOMIC_INSTRUCTIONS,
    FENCE_INSTRUCTIONS,
    BARRIER_INSTRUCTIONS,
    MBARRIER_INSTRUCTIONS,
    CP_ASYNC_INSTRUCTIONS,
    BULK_COPY_INSTRUCTIONS,
    TENSOR_COPY_INSTRUCTIONS,
    TENSOR_MAP_EDIT_INSTRUCTIONS,
    LAUNCH_CONTROL_INSTRUCTIONS,
    VIDEO_INSTRUCTIONS,
    FILL_INSTRUCTIONS,
    STACK_INSTRUCTIONS,
    WMMA_INSTRUCTIONS,
    MATRIX_MOVE_INSTRUCTIONS,
    MMA_SYNC_INSTRUCTIONS,
    WGMMA_INSTRUCTIONS,
    TCGEN05_CONTROL_INSTRUCTIONS,
    TCGEN05_MOVE_INSTRUCTIONS,
    TCGEN05_COPY_INSTRUCTIONS,
    TCGEN05_MMA_INSTRUCTIONS,
  ].flatMap((table) => Object.entries(table)),
  ...ARITHMETIC,
]);

const LONGEST_NAME = Math.max(...[...INSTRUCTIONS.keys()].map((name) => name.split(".").length));

/** The instruction with the longest name that starts the opcode, and the modifiers after that name. */
export function findInstruction(opcode: string): { decode: Decode; modifiers: string[] } | undefined {
  const parts = opcode.split(".");
  for (let length = Math.min(parts.length, LONGEST_NAME); length > 0; length--) {
    const decode = INSTRUCTIONS.get(parts.slice(0, length).join("."));
    if (decode) return { decode, modifiers: parts.slice(length) };
  }
  return undefined;
}

export function externalFunction(name: string): Decode | undefined {
  return Object.hasOwn(EXTERNAL_FUNCTIONS, name) ? EXTERNAL_FUNCTIONS[name] : undefined;
}
