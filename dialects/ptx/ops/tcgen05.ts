/** Tensor memory and its MMAs. With `pair`, an instruction acts for both blocks of a pair. */

import {
  anyOf,
  attr,
  exactly,
  i16,
  i32,
  optional,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import { andAlso, asm, at, list, opcode } from "../assembly.ts";
import { checkCount, defineInstruction, guard, I1, I32, I64, offset, Word } from "../instruction.ts";
import { scaleVector } from "./mma.ts";

const pair = attr.flag;
const requires = (): "tcgen05" => "tcgen05";

function group(pair: boolean): string {
  return pair ? "cta_group::2" : "cta_group::1";
}

function checkColumns({ columns }: { readonly columns: number }, context: VerifyContext): void {
  checkCount(context, "columns", columns, [32, 64, 128, 256, 512]);
}

export const Tcgen05AllocOp = defineInstruction({
  name: "tcgen05_alloc",
  summary: "One whole warp allocates columns of tensor memory and writes their address to shared memory.",
  operands: { address: I32, guard },
  attributes: { offset, columns: attr.int, pair },
  verify: checkColumns,
  requires,
  spell: ({ address, offset, columns, pair }) =>
    asm`tcgen05.alloc.${group(pair)}.sync.aligned.shared::cta.b32 ${at(address, offset)}, ${columns}`,
});

export const Tcgen05DeallocOp = defineInstruction({
  name: "tcgen05_dealloc",
  summary: "One whole warp frees an allocation.",
  operands: { address: I32, guard },
  attributes: { columns: attr.int, pair },
  verify: checkColumns,
  requires,
  spell: ({ address, columns, pair }) =>
    asm`tcgen05.dealloc.${group(pair)}.sync.aligned.b32 ${address}, ${columns}`,
});

export const Tcgen05RelinquishOp = defineInstruction({
  name: "tcgen05_relinquish",
  summary: "One whole warp gives up the block's right to allocate.",
  operands: { guard },
  attributes: { pair },
  requires,
  spell: ({ pair }) => asm`tcgen05.relinquish_alloc_permit.${group(pair)}.sync.aligned`,
});

export const Tcgen05MmaOp = defineInstruction({
  name: "tcgen05_mma",
  summary: "One thread starts D = A B (+ D). A is a descriptor (i64) or an address in tensor memory (i32).",
  operands: {
    d: I32,
    a: anyOf(I32, I64),
    b: I64,
    descriptor: I32,
    accumulate: I1,
    scaleA: optional(I32),
    scaleB: optional(I32),
    metadata: optional(I32),
    guard,
  },
  attributes: {
    kind: attr.enum(["f16", "tf32", "f8f6f4", "i8", "mxf8f6f4", "mxf4", "mxf4nvf4"]),
    scaleVector,
    pair,
  },
  verify({ kind, scaleA, scaleB, scaleVector }, context) {
    if (kind.startsWith("mx") ? !(scaleA && scaleB) : scaleA || scaleB || scaleVector) {
      context.error(`of kind ${kind} ${kind.startsWith("mx") ? "needs both scales" : "takes no scales"}`);
    }
  },
  requires: ({ kind }) => (kind === "i8" ? "tcgen05Int8" : "tcgen05"),
  spell({ d, a, b, descriptor, accumulate, scaleA, scaleB, metadata, kind, scaleVector, pair }, target) {
    // PTX 8.8 has a new spelling, which alone the targets that came with it accept.
    const size =
      Number(target.ptxVersion) >= 8.8
        ? `block${scaleVector === "4X" ? 16 : 32}`
        : `scale_vec::${scaleVector ?? (kind === "mxf8f6f4" ? "1X" : "2X")}`;
    const scaling = scaleA && `block_scale.${size}`;
    const name = opcode("tcgen05.mma", metadata && "sp", group(pair), `kind::${kind}`, scaling);
    const scales = scaleA && scaleB && asm`, ${at(scaleA)}, ${at(scaleB)}`;
    return asm`${name} ${at(d)}, ${a.type === i32 ? at(a) : a}, ${b}${metadata && asm`, ${at(metadata)}`}, ${descriptor}${scales}, ${accumulate}`;
  },
});

export const Tcgen05CommitOp = defineInstruction({
  name: "tcgen05_commit",
  summary:
    "Arrives on an mbarrier, in each block of the mask, when the thread's MMAs and copies are complete.",
  operands: { address: I32, mask: optional(exactly(i16)), guard },
  attributes: { offset, pair },
  requires,
  spell: ({ address, offset, mask, pair }) =>
    asm`tcgen05.commit.${group(pair)}.mbarrier::arrive::one.shared::cluster${mask && ".multicast::cluster"}.b64 ${at(address, offset)}${andAlso(mask)}`,
});

export const Tcgen05CpOp = defineInstruction({
  name: "tcgen05_cp",
  summary: "One thread starts a copy from the shared memory that a descriptor names to tensor memory.",
  operands: { address: I32, source: I64, guard },
  attributes: {
    offset,
    shape: attr.enum([
      "128x256b",
      "128x128b",
      "4x256b",
      "32x128b.warpx4",
      "64x128b.warpx2::02_13",
      "64x128b.warpx2::01_23",
    ]),
    pair,
  },
  requires,
  spell: ({ address, offset, source, shape, pair }) =>
    asm`tcgen05.cp.${group(pair)}.${shape} ${at(address, offset)}, ${source}`,
});

const registersPerRepeat = { "32x32b": 1, "16x64b": 1, "16x128b": 2, "16x256b": 4, "16x32bx2": 1 };
const transfer = {
  offset,
  shape: attr.enum(["32x32b", "16x64b", "16x128b", "16x256b", "16x32bx2"]),
  packed: attr.flag,
  half: attr.int.optional(),
};

interface Transfer {
  readonly values: readonly Value[];
  readonly shape: keyof typeof registersPerRepeat;
  readonly half: number | undefined;
}

/** The N of `.xN`. */
export function repeatsOf({ values, shape }: Transfer): number {
  return values.length / registersPerRepeat[shape];
}

function checkTransfer({ values, shape, half }: Transfer, context: VerifyContext): void {
  const counts = [1, 2, 4, 8, 16, 32, 64, 128].filter((count) => count >= registersPerRepeat[shape]);
  checkCount(context, "values", values.length, counts);
  if ((shape === "16x32bx2") !== (half !== undefined))
    context.error("takes `half` with shape 16x32bx2 alone");
}

export const Tcgen05LdOp = defineInstruction({
  name: "tcgen05_ld",
  summary: "The warp starts loading from its lanes of tensor memory.",
  operands: { address: I32 },
  attributes: transfer,
  results: { values: variadic(Word) },
  verify: checkTransfer,
  requires,
  spell: (load) =>
    asm`tcgen05.ld.sync.aligned.${load.shape}.x${repeatsOf(load)}${load.packed && ".pack::16b"}.b32 ${list(load.values)}, ${at(load.address, load.offset)}${load.half !== undefined && `, ${load.half}`}`,
});

export const Tcgen05StOp = defineInstruction({
  name: "tcgen05_st",
  summary: "The warp starts storing to its lanes of tensor memory.",
  operands: { address: I32, values: variadic(Word) },
  attributes: transfer,
  verify: checkTransfer,
  requires,
  spell: (store) =>
    asm`tcgen05.st.sync.aligned.${store.shape}.x${repeatsOf(store)}${store.packed && ".unpack::16b"}.b32 ${at(store.address, store.offset)}${store.half !== undefined && `, ${store.half}`}, ${list(store.values)}`,
});

export const Tcgen05WaitOp = defineInstruction({
  name: "tcgen05_wait",
  summary: "The warp waits for its earlier loads or stores. The registers pass through in place.",
  operands: { registers: variadic(Word) },
  attributes: { kind: attr.enum(["ld", "st"]) },
  results: { results: variadic(Word) },
  inferResults: ({ registers }) => ({ results: typesOf(registers) }),
  requires,
  tied: ({ registers }) => registers,
  spell: ({ kind }) => asm`tcgen05.wait::${kind}.sync.aligned`,
});

export const Tcgen05FenceOp = defineInstruction({
  name: "tcgen05_fence",
  summary: "Orders tcgen05 instructions before or after a synchronisation with other threads.",
  operands: { guard },
  attributes: { when: attr.enum(["before", "after"]) },
  requires,
  spell: ({ when }) => asm`tcgen05.fence::${when}_thread_sync`,
});
