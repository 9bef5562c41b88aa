/** The expected values are worked out by hand from the ISA's pseudocode. */
import { describe, expect, it } from "vitest";
import { kernelCase, output, reportOf, resultOf, simulate } from "./harness/cases.ts";

/** Runs `code` on the inputs in %r1, %r2 and %r3. */
function evaluate(code: string, inputs: number[]): number {
  const body = `${inputs.map((value, index) => `mov.b32 %r${index + 1}, ${value};`).join(" ")}
    ${code}; st.global.b32 [%out], %r0;`;
  return resultOf(kernelCase({ threads: 1, buffers: { out: output("u32", 1) }, body }))[0];
}

const outcome = (code: string) => reportOf(simulate(kernelCase({ body: `${code};` })));

describe("scalar video instructions", () => {
  it.each<[string, number[], number]>([
    ["vadd.s32.s32.s32.sat %r0, %r1, %r2", [0x7fffffff, 5], 0x7fffffff],
    ["vadd.s32.s32.s32 %r0, %r1, %r2", [0x7fffffff, 5], 0x80000004],
    ["vadd.s32.u32.s32 %r0, %r1.b1, %r2.h1", [0xf000, 0xfffe0000], 238],
    ["vadd.s32.u32.s32 %r0, %r1.b0, %r2.h0", [0xf001, 0xfffe0002], 3],
    ["vmin.s32.s32.u32.add %r0, %r1, %r2, %r3", [-1, -1, 10], 9],
    ["vshl.u32.u32.u32.clamp %r0, %r1, %r2", [3, 33], 0],
    ["vshl.u32.u32.u32.wrap %r0, %r1, %r2", [3, 33], 6],
    ["vshr.s32.s32.u32.clamp %r0, %r1.h0, %r2.b1", [0xfff9, 0x100], -4],
    ["vshr.s32.s32.u32.clamp %r0, %r1, %r2", [-7, 99], -1],
    ["vset.s32.u32.lt %r0, %r1, %r2", [-1, -1], 1],
    ["vset.u32.u32.ge.add %r0, %r1.b3, %r2.b0, %r3", [0x05000000, 5, 41], 42],
    ["vmad.s32.s32.s32 %r0, -%r1, %r2, %r3", [6, 7, 2], -40],
    ["vmad.s32.s32.s32 %r0, -%r1, -%r2, -%r3", [6, 7, 2], 40],
    ["vmad.s32.s32.u32.sat %r0, %r1, %r2, %r3", [-2, -1, 0], 0x80000000],
  ])("%s of %j", (code, inputs, expected) => {
    expect(evaluate(code, inputs)).toBe(expected >>> 0);
  });
});

describe("SIMD video instructions", () => {
  it.each<[string, number[], number]>([
    ["vadd4.u32.u32.u32 %r0, %r1, %r2, %r3", [0x01ff7f80, 0x02020180, 0], 0x03018000],
    ["vadd4.u32.u32.u32.sat %r0, %r1, %r2, %r3", [0x01ff7f80, 0x02020180, 0], 0x03ff80ff],
    ["vadd4.s32.s32.s32.sat %r0, %r1, %r2, %r3", [0x01ff7f80, 0x02020180, 0], 0x03017f80],
    ["vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3", [0x0a00ff05, 0x03090005, 1000], 1271],
    ["vsub4.s32.s32.s32.add %r0.b20, %r1, %r2, %r3", [0x01020304, 0x10101010, 0], -26],
    ["vmax4.u32.u32.u32 %r0.b31, %r1.b0123, %r2.b4444, %r3", [0x01020304, 3, 0xaabbccdd], 0x04bb03dd],
    ["vmin2.s32.s32.u32 %r0, %r1.h21, %r2.h03, %r3", [0x00050009, 0x0002ffff, 0], 0xffff0002],
    ["vavrg2.s32.s32.s32 %r0, %r1, %r2, %r3", [0xffff0001, 0xfffe0002, 0], 0xfffe0002],
    ["vset2.s32.s32.lt %r0.h1, %r1, %r2, %r3", [0xffff0000, 1, 0xaaaabbbb], 0x0001bbbb],
    ["vset4.u32.u32.ne.add %r0, %r1, %r2, %r3", [0x01020304, 0x01000300, 5], 7],
  ])("%s of %j", (code, inputs, expected) => {
    expect(evaluate(code, inputs)).toBe(expected >>> 0);
  });
});

it.each([
  ["vadd.u32.u32.u32 %r0, %r1.h2, %r2", /\.h2 names no byte or half/],
  ["vadd4.u32.u32.u32 %r0, %r1.b01, %r2, %r3", /\.b01 does not select 4 parts/],
  ["vadd2.u32.u32.u32 %r0.h01, %r1, %r2, %r3", /\.h01 is no mask of 2 parts/],
  ["vmad.s32.s32.s32 %r0, -%r1, %r2, -%r3", /cannot both be negated/],
  ["vsub.u32.u32.u32.sat %r0, %r1, %r2", /an H200 does not give what the ISA says/],
  ["vsub.s32.s32.s32.sat %r0.b2, %r1, %r2, %r3", /an H200 does not give what the ISA says/],
  ["vabsdiff.u32.s32.u32 %r0.h1, %r1.b0, %r2.b0, %r3", /an H200 does not give what the ISA says/],
  ["vmax.u32.u32.u32.min %r0, %r1, %r2, %r3", /an H200 does not give what the ISA says/],
  ["vmax.s32.u32.u32.min %r0, %r1, %r2, %r3", /an H200 does not give what the ISA says/],
  ["vshl.u32.u32.u32.sat.clamp %r0, %r1, %r2", /an H200 does not give what the ISA says/],
  ["vmad.u32.u32.u32.po.shr7 %r0, %r1.h1, %r2.b0, %r3", /an H200 does not give what the ISA says/],
  ["vmad.u32.u32.u32.shr15 %r0, %r1, %r2, %r3", /an H200 does not give what the ISA says/],
  ["add.s32 %r0, -%r1, %r2", /expected a register, found an operand of kind 'minus'/],
])("refuses %s", (code, message) => {
  expect(outcome(code)).toMatch(message);
});

it.each([
  ["or", 0b0110, 0, 0b101],
  ["or", 0b0001, 0, 0b000],
  ["or", 0b0001, 1, 0b001],
  ["and", 0b0110, 0, 0b100],
  ["and", 0b0110, 1, 0b101],
  ["and", 0b0001, 1, 0b000],
])("lop3.%s of 12 & 14 & %i and the predicate %i", (combination, c, q, expected) => {
  const code = (word: string) => `setp.ne.u32 %p1, %r2, 0; mov.b32 %r0, 0;
    lop3.${combination}.b32 ${word}|%p1, 12, 14, %r1, 0x80, %p1; @%p1 or.b32 %r0, %r0, 1`;
  expect(evaluate(code("%r0"), [c, q])).toBe(expected);
  expect(evaluate(code("_"), [c, q])).toBe(expected & 1);
});
