/** Instructions that only compute. */

import { InfersRanges } from "../../../interfaces/integer-ranges.ts";
import {
  anyOf,
  attr,
  bitWidth,
  exactly,
  type FoldResult,
  f32,
  i8,
  i16,
  i32,
  i64,
  integerType,
  SameOperandsAndResultType,
  sameTypes,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import { type IntegerRange, integerRange } from "../../../numerics/ranges.ts";
import { limits } from "../../../targets/index.ts";
import type { Scope, Statement } from "../assembly.ts";
import { andAlso, asm, imm, list, opcode } from "../assembly.ts";
import { carriers, conversions, cvtFormats } from "../cvt-formats.ts";
import {
  checkCount,
  checkRange,
  checkTypes,
  defineInstruction,
  I32,
  I64,
  scalarOfWidth,
} from "../instruction.ts";
import { isKernel, threadsOf } from "../kernel.ts";

const specialRegisters = [
  ...(["tid.x", "tid.y", "tid.z", "ntid.x", "ntid.y", "ntid.z"] as const),
  ...(["ctaid.x", "ctaid.y", "ctaid.z", "nctaid.x", "nctaid.y", "nctaid.z"] as const),
  ...(["laneid", "smid", "cluster_ctarank", "cluster_nctarank", "clusterid.x", "nclusterid.x"] as const),
];

export const SpecialOp = defineInstruction({
  name: "special",
  summary: "Reads a special register.",
  effect: "pure",
  attributes: { register: attr.enum(specialRegisters) },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  requires: ({ register }) => (register.includes("cluster") ? "clusters" : undefined),
  spell: ({ result, register }) => asm`mov.u32 ${result}, %${register}`,
});

function rangeOfRegister(register: string, threads: number): IntegerRange {
  if (register === "laneid") return integerRange(0, limits.warpSize - 1);
  if (register.startsWith("tid")) return integerRange(0, threads - 1);
  if (register.startsWith("ntid")) return integerRange(1, threads);
  return integerRange(0, register.startsWith("cluster_") ? 16 : limits.maxDimension);
}

InfersRanges.attach(SpecialOp, ({ register, result }) => (ranges) => {
  const kernel = ranges.ancestors.find(isKernel);
  ranges.set(
    result,
    rangeOfRegister(register, kernel ? threadsOf(kernel) : limits.warpsPerBlock * limits.warpSize),
  );
});

export const DYNAMIC_SHARED_SYMBOL = "__dynamic_shared";

export const DynamicSharedOp = defineInstruction({
  name: "dynamic_shared",
  summary: "The address of the block's dynamic shared memory, a multiple of 1024.",
  effect: "pure",
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  spell: ({ result }) => asm`mov.u32 ${result}, ${DYNAMIC_SHARED_SYMBOL}`,
});

const Part = scalarOfWidth(4, 8, 16, 32);
const Packed = anyOf(exactly(i8), exactly(i16), I32, I64);

function totalWidth(parts: readonly Value[]): number {
  return parts.reduce((sum, part) => sum + bitWidth(part.type), 0);
}

function checkParts(context: VerifyContext, parts: readonly Value[], word: Value): void {
  if (parts.length < 2 || totalWidth(parts) !== bitWidth(word.type)) {
    context.error(`needs two or more parts that fill ${word.type}, but has (${typesOf(parts).join(", ")})`);
  }
  checkTypes(context, "every part", parts, scalarOfWidth(bitWidth(parts[0].type)));
}

export const PackOp = defineInstruction({
  name: "pack",
  summary: "Joins narrow scalars into one integer, the first in the lowest bits.",
  effect: "pure",
  operands: { parts: variadic(Part) },
  results: { result: Packed },
  inferResults: ({ parts }) => ({ result: integerType(totalWidth(parts)) }),
  verify: ({ parts, result }, context) => checkParts(context, parts, result),
  fold({ parts }, context): FoldResult {
    const source = context.producer(parts[0], UnpackOp);
    const whole = source?.parts.length === parts.length && source.parts.every((part, i) => part === parts[i]);
    return whole ? source.word : undefined;
  },
  spell: ({ parts, result }) =>
    bitWidth(parts[0].type) > 8 ? asm`mov.b${totalWidth(parts)} ${result}, ${list(parts)}` : undefined,
});

export const UnpackOp = defineInstruction({
  name: "unpack",
  summary: "Splits an integer into narrow scalars, the lowest bits first.",
  effect: "pure",
  operands: { word: Packed },
  results: { parts: variadic(Part) },
  verify: ({ parts, word }, context) => checkParts(context, parts, word),
  fold({ word, parts }, context): FoldResult {
    const source = context.producer(word, PackOp);
    return source && sameTypes(typesOf(source.parts), typesOf(parts)) ? source.parts : undefined;
  },
  spell: ({ parts, word }) =>
    bitWidth(parts[0].type) > 8 ? asm`mov.b${totalWidth(parts)} ${list(parts)}, ${word}` : undefined,
});

export const PrmtOp = defineInstruction({
  name: "prmt",
  summary: "Picks four of the eight bytes of a and b, one for each nibble of the selector.",
  effect: "pure",
  operands: { a: I32, b: I32, selector: I32 },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  spell: ({ result, a, b, selector }) => asm`prmt.b32 ${result}, ${imm(a)}, ${imm(b)}, ${imm(selector)}`,
});

export const Lop3Op = defineInstruction({
  name: "lop3",
  summary: "Any bitwise function of three words, given by its truth table.",
  effect: "pure",
  operands: { a: I32, b: I32, c: I32 },
  attributes: { table: attr.int },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  verify: ({ table }, context) => checkRange(context, "a table", table, 0, 255),
  spell: ({ result, a, b, c, table }) => asm`lop3.b32 ${result}, ${imm(a)}, ${imm(b)}, ${imm(c)}, ${table}`,
});

export const MulHiOp = defineInstruction({
  name: "mul_hi",
  summary: "The upper half of a full product.",
  effect: "pure",
  operands: { a: anyOf(I32, I64), b: anyOf(I32, I64) },
  attributes: { signed: attr.flag },
  results: { result: anyOf(I32, I64) },
  inferResults: ({ a }) => ({ result: a.type }),
  verify: ({ op }, context) => SameOperandsAndResultType.verify?.(op, context),
  spell: ({ result, a, b, signed }) =>
    asm`mul.hi.${signed ? "s" : "u"}${bitWidth(a.type)} ${result}, ${imm(a)}, ${imm(b)}`,
});

export type { CvtFormat } from "../cvt-formats.ts";

const cvtFormat = attr.enum(cvtFormats);

export const CvtOp = defineInstruction({
  name: "cvt",
  summary:
    "Converts a pair of floats at once, the low half first, or rounds to tf32. fp8 and fp4 results saturate.",
  effect: "pure",
  operands: { sources: variadic(scalarOfWidth(8, 16, 32)) },
  attributes: { from: cvtFormat, to: cvtFormat },
  results: { result: scalarOfWidth(8, 16, 32) },
  inferResults: ({ to }) => ({ result: carriers[to] }),
  verify({ sources, from, to }, context) {
    if (!conversions.includes(`${to}.${from}`)) context.error(`cannot convert ${from} to ${to}`);
    checkCount(context, "sources", sources.length, [from === "f32" && to !== "tf32" ? 2 : 1]);
    checkTypes(context, "its sources", sources, exactly(carriers[from]));
  },
  requires({ from, to }) {
    const narrowest = Math.min(carriers[from].width, carriers[to].width);
    return narrowest === 8 ? "fp4" : narrowest === 16 ? "fp8" : undefined;
  },
  spell({ result, sources, from, to }) {
    const name = opcode(
      "cvt",
      to === "tf32" ? "rna" : "rn",
      carriers[to].width < 32 && "satfinite",
      to,
      from,
    );
    const convert = (into: Value | string, first: Value | string): Statement =>
      asm`${name} ${into}${andAlso(sources.at(1))}, ${first}`;
    // Only here does an instruction insist on a register of 8 bits.
    const viaByte = (...steps: Statement[]): Scope => ({
      lines: [asm`.reg .b8 pair`, ...steps].map((line) => [...line, ";"]),
    });
    if (carriers[to] === i8) return viaByte(convert("pair", sources[0]), asm`cvt.u16.u8 ${result}, pair`);
    if (carriers[from] === i8) return viaByte(asm`cvt.u8.u16 pair, ${sources[0]}`, convert(result, "pair"));
    return convert(result, sources[0]);
  },
});

export const ApproxOp = defineInstruction({
  name: "approx",
  summary: "A special function unit's estimate. Subnormal numbers count as zero unless they are asked for.",
  effect: "pure",
  operands: { operand: exactly(f32) },
  attributes: {
    function: attr.enum(["ex2", "lg2", "rcp", "rsqrt", "sqrt", "tanh", "sin", "cos"]),
    subnormals: attr.flag,
  },
  results: { result: exactly(f32) },
  inferResults: () => ({ result: f32 }),
  spell: ({ result, operand, function: name, subnormals }) =>
    asm`${opcode(name, "approx", !subnormals && name !== "tanh" && "ftz", "f32")} ${result}, ${operand}`,
});

export const F32x2Op = defineInstruction({
  name: "f32x2",
  summary:
    "Adds, subtracts or multiplies two pairs of f32, or fuses a product and a sum. With `contract`, ptxas may fuse.",
  effect: "pure",
  operands: { pairs: variadic(I64) },
  attributes: { kind: attr.enum(["add", "sub", "mul", "fma"]), contract: attr.flag, upward: attr.flag },
  results: { result: I64 },
  inferResults: () => ({ result: i64 }),
  verify: ({ kind, pairs }, context) => checkCount(context, "pairs", pairs.length, [kind === "fma" ? 3 : 2]),
  requires: () => "f32x2",
  spell: ({ result, pairs, kind, contract, upward }) =>
    asm`${opcode(kind, upward ? "rp" : (kind === "fma" || !contract) && "rn", "f32x2")} ${result}${pairs.flatMap(andAlso)}`,
});

export const LimitMagnitudeOp = defineInstruction({
  name: "limit_magnitude",
  summary: "The value, brought within plus or minus a positive limit. NaN stays NaN.",
  effect: "pure",
  operands: { value: exactly(f32), limit: exactly(f32) },
  results: { result: exactly(f32) },
  inferResults: () => ({ result: f32 }),
  requires: () => "f32x2",
  spell: ({ result, value, limit }) => asm`min.NaN.xorsign.abs.f32 ${result}, ${value}, ${limit}`,
});

export const MapaOp = defineInstruction({
  name: "mapa",
  summary: "The same shared address in another block of the cluster.",
  effect: "pure",
  operands: { address: I32, rank: I32 },
  results: { result: I32 },
  inferResults: () => ({ result: i32 }),
  requires: () => "clusters",
  spell: ({ result, address, rank }) => asm`mapa.shared::cluster.u32 ${result}, ${address}, ${imm(rank)}`,
});

export const CreatepolicyOp = defineInstruction({
  name: "createpolicy",
  summary: "An L2 eviction policy, for the `policy` operand of loads, stores and bulk copies.",
  effect: "pure",
  attributes: { priority: attr.enum(["evict_first", "evict_last", "evict_normal"]) },
  results: { result: I64 },
  inferResults: () => ({ result: i64 }),
  spell: ({ result, priority }) => asm`createpolicy.fractional.L2::${priority}.b64 ${result}, 1.0`,
});
