/** MMAs with accumulators in registers: `mma.sync` for a warp and `wgmma` for a warpgroup. */

import {
  anyOf,
  attr,
  i64,
  optional,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { asm, imm, list, opcode, vector } from "../assembly.ts";
import { checkCount, checkRange, checkTypes, defineInstruction, I1, I32, I64, Word } from "../instruction.ts";

/** Inputs of one group may be mixed. `k` is what 32 bytes of a row hold. */
const inputGroups = [
  { inputs: ["f16"], k: 16, outputs: ["f32", "f16"] },
  { inputs: ["bf16"], k: 16, outputs: ["f32"] },
  { inputs: ["tf32"], k: 8, outputs: ["f32"] },
  { inputs: ["e4m3", "e5m2"], k: 32, outputs: ["f32", "f16"] },
  { inputs: ["e2m1"], k: 64, outputs: ["f32"] },
  { inputs: ["s8", "u8"], k: 32, outputs: ["s32"] },
];
const inputType = attr.enum(["f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "e2m1"]);
const productTypes = { aType: inputType, bType: inputType, dType: attr.enum(["f32", "f16", "s32"]) };

/** How many scales each row has in one instruction. */
export const scaleVector = attr.enum(["1X", "2X", "4X"]).optional();

export function scaleVectorOf(count: number): "1X" | "2X" | "4X" {
  return count === 1 ? "1X" : count === 2 ? "2X" : "4X";
}

/** Which lanes of each four hold the metadata of a sparse A, or which byte of their words holds the first scale. */
const selector = attr.int.default(0);

interface MmaProblem {
  readonly aType: string;
  readonly bType: string;
  readonly dType: string;
  readonly c: readonly Value[];
}

/** The K of an instruction that takes 32 bytes of each row. */
export function fullK({ aType }: MmaProblem): number {
  return inputGroups.filter(({ inputs }) => inputs.includes(aType))[0].k;
}

function checkProduct(context: VerifyContext, { aType, bType, dType, c }: MmaProblem, n: number): void {
  const group = inputGroups.find(({ inputs }) => inputs.includes(aType) && inputs.includes(bType));
  if (!group?.outputs.includes(dType)) context.error(`cannot multiply ${aType} by ${bType} into ${dType}`);
  checkCount(context, "accumulator registers", c.length, [dType === "f16" ? n / 4 : n / 2]);
}

export const MmaOp = defineInstruction({
  name: "mma",
  summary:
    "The warp computes a 16x8 D = A B + C from fragments. With metadata A is sparse; four scales to a row are e4m3.",
  operands: {
    a: variadic(Word),
    b: variadic(Word),
    c: variadic(Word),
    metadata: optional(I32),
    scaleA: optional(I32),
    scaleB: optional(I32),
  },
  attributes: { k: attr.int, ...productTypes, selector, scaleVector },
  results: { d: variadic(Word) },
  inferResults: ({ c }) => ({ d: typesOf(c) }),
  verify(mma, context) {
    const full = fullK(mma);
    const stored = mma.metadata ? mma.k / 2 : mma.k;
    const scaling = [mma.scaleA, mma.scaleB, mma.scaleVector];
    checkProduct(context, mma, 8);
    checkCount(context, "as k", mma.k, mma.metadata ? [2 * full] : [full / 2, full]);
    checkCount(context, "registers of A", mma.a.length, [(4 * stored) / full]);
    checkCount(context, "registers of B", mma.b.length, [(2 * mma.k) / full]);
    if ((mma.aType === "e2m1" || scaling.some(Boolean)) && (mma.metadata || !scaling.every(Boolean)))
      context.error("needs both scales and their vector size, and then no metadata");
  },
  requires: ({ aType, scaleA }) => (scaleA ? "scaledMmaSync" : aType.startsWith("e") ? "fp8" : undefined),
  spell({ a, b, c, d, k, aType, bType, dType, metadata, scaleA, scaleB, selector, scaleVector }) {
    const kind =
      scaleVector &&
      `kind::${{ "1X": "mxf8f6f4", "2X": "mxf4", "4X": "mxf4nvf4" }[scaleVector]}.block_scale.scale_vec::${scaleVector}`;
    const types = opcode(
      dType,
      aType,
      bType,
      dType,
      scaleVector && (scaleVector === "4X" ? "ue4m3" : "ue8m0"),
    );
    const name = opcode(
      "mma",
      metadata && "sp::ordered_metadata",
      `sync.aligned.m16n8k${k}.row.col`,
      kind,
      types,
    );
    const scales = [scaleA, scaleB].flatMap((word) => (word ? asm`, ${word}, {${selector}, 0}` : []));
    return asm`${name} ${list(d)}, ${list(a)}, ${list(b)}, ${list(c)}${metadata && asm`, ${metadata}, ${selector}`}${scales}`;
  },
});

export const WgmmaOp = defineInstruction({
  name: "wgmma",
  summary:
    "The warpgroup starts a 64xN D = A B + C in place. A is a descriptor or four registers; " +
    "C is ignored unless `accumulate` holds.",
  operands: {
    c: variadic(Word),
    a: variadic(anyOf(Word, I64)),
    b: I64,
    accumulate: I1,
    metadata: optional(I32),
  },
  attributes: { n: attr.int, ...productTypes, transposeA: attr.flag, transposeB: attr.flag, selector },
  results: { d: variadic(Word) },
  inferResults: ({ c }) => ({ d: typesOf(c) }),
  verify(wgmma, context) {
    const { a, n, transposeA, transposeB } = wgmma;
    const step = wgmma.dType === "s32" && n > 32 ? 16 : 8;
    checkRange(context, "n", n, 8, 256);
    if (n % step !== 0) context.error(`needs n to be a multiple of ${step}, but got ${n}`);
    checkProduct(context, wgmma, n);
    if (wgmma.aType === "e2m1") context.error("cannot multiply e2m1");
    checkCount(context, "values of A", a.length, [1, 4]);
    checkTypes(context, "A", a, a.length === 1 ? I64 : Word);
    if ((transposeA || transposeB) && fullK(wgmma) !== 16) context.error(`cannot transpose ${wgmma.aType}`);
    if (transposeA && a.length > 1) context.error("cannot transpose an A that is in registers");
  },
  requires: () => "wgmma",
  tied: ({ c }) => c,
  flight: "starts",
  heldAfterIssue: ({ a, metadata }) => [...(a[0].type === i64 ? [] : a), ...(metadata ? [metadata] : [])],
  spell(wgmma) {
    const { a, b, d, n, accumulate, aType, bType, dType, metadata, selector } = wgmma;
    const k = fullK(wgmma);
    const scales = dType !== "s32" && ", 1, 1";
    const majors = k !== 16 ? [] : a.length === 1 ? [wgmma.transposeA, wgmma.transposeB] : [wgmma.transposeB];
    const tail = majors.map((transposed) => `, ${Number(transposed)}`).join("");
    return asm`wgmma.mma_async${metadata && ".sp"}.sync.aligned.m64n${n}k${metadata ? 2 * k : k}.${dType}.${aType}.${bType} ${list(d)}, ${vector(a)}, ${b}${metadata && asm`, ${metadata}, ${selector}`}, ${imm(accumulate)}${scales}${tail}`;
  },
});

export const WgmmaFenceOp = defineInstruction({
  name: "wgmma_fence",
  summary: "Orders earlier accesses to the registers, which pass through in place, before later `wgmma`s.",
  operands: { registers: variadic(Word) },
  results: { results: variadic(Word) },
  inferResults: ({ registers }) => ({ results: typesOf(registers) }),
  requires: () => "wgmma",
  tied: ({ registers }) => registers,
  spell: () => asm`wgmma.fence.sync.aligned`,
});

export const WgmmaCommitOp = defineInstruction({
  name: "wgmma_commit",
  summary: "Closes a group of `wgmma`s.",
  requires: () => "wgmma",
  spell: () => asm`wgmma.commit_group.sync.aligned`,
});

export const WgmmaWaitOp = defineInstruction({
  name: "wgmma_wait",
  summary:
    "Waits until at most the newest `pending` groups are unfinished. The registers pass through in place.",
  operands: { registers: variadic(Word) },
  attributes: { pending: attr.int },
  results: { results: variadic(Word) },
  inferResults: ({ registers }) => ({ results: typesOf(registers) }),
  verify: ({ pending }, context) => checkRange(context, "a count", pending, 0, limits.pendingWgmmaGroups),
  requires: () => "wgmma",
  tied: ({ registers }) => registers,
  flight: "ends",
  spell: ({ pending }) => asm`wgmma.wait_group.sync.aligned ${pending}`,
});
