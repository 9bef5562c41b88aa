/** The forms of mma.sync beyond the dense 16- and 8-bit ones. Fragments follow the ISA's formulas for each lane. */
import { describe, expect, it } from "vitest";
import type { CaseBuffer } from "../../simulator/cases/index.ts";
import {
  copyShared,
  input,
  kernelCase,
  moveRegisters,
  range,
  registers,
  reportOf,
  resultOf,
  simulate,
} from "./harness/cases.ts";
import { product, small } from "./harness/expecting.ts";
import { encode, packed, packedValues, widthOf } from "./harness/packing.ts";

type Matrix = (row: number, column: number) => number;
const [A, B, C] = [small(1), small(2), small(3)];

/** The elements of all lanes, from each one's group, place in the group and index. */
function ofLanes<T>(count: number, element: (group: number, place: number, index: number) => T): T[] {
  return range(32).flatMap((lane) => range(count, (index) => element(lane >> 2, lane & 3, index)));
}

const accumulator = (m: number, matrix: Matrix) =>
  ofLanes(m / 4, (group, place, i) => matrix(group + 8 * (i >> 1), 2 * place + (i & 1)));

/** With `per` elements to a register. */
function fragmentA(m: number, k: number, per: number, matrix: Matrix): number[] {
  return ofLanes((m * k) / 32, (group, place, i) => {
    const register = Math.floor(i / per);
    return matrix(group + 8 * (register & 1), 4 * per * (register >> 1) + per * place + (i % per));
  });
}

const fragmentB = (k: number, per: number, matrix: Matrix) =>
  ofLanes(k / 4, (group, place, i) => matrix(group, 4 * per * Math.floor(i / per) + per * place + (i % per)));

/** The lanes' words of `extra` go to %r40 and on. */
function mmaCase(
  form: string,
  a: CaseBuffer,
  b: CaseBuffer,
  out: CaseBuffer,
  tail = "",
  extra: number[][] = [[0]],
) {
  const [aWords, bWords, dWords] = [a, b, out].map(({ bytes }) => bytes / 128);
  const wide = form.includes("f64");
  const doubles = (first: number, words: number) => range(words / 2, (index) => first + 2 * index);
  const list = (first: number, words: number) =>
    wide ? `{${doubles(first, words).map((at) => `%wide${at}`)}}` : registers(first, words);
  const join = (at: number) => `mov.b64 %wide${at}, {%r${at}, %r${at + 1}};`;
  const split = (at: number) => `mov.b64 {%r${at}, %r${at + 1}}, %wide${at};`;
  return kernelCase({
    target: "sm_120a",
    threads: 32,
    buffers: {
      a,
      b,
      out,
      extra: input(
        "u32",
        32 * extra.length,
        (at) => extra[at % extra.length][Math.floor(at / extra.length)] ?? 0,
      ),
    },
    body: `.reg .b64 %wide<40>; ${moveRegisters("in", "%a", 0, aWords)} ${moveRegisters("in", "%b", 16, bWords)}
      ${moveRegisters("in", "%out", 24, dWords)} ${moveRegisters("in", "%extra", 40, extra.length)}
      ${wide ? doubles(0, 32).map(join).join(" ") : ""}
      mma.${form} ${list(24, dWords)}, ${list(0, aWords)}, ${list(16, bWords)}, ${list(24, dWords)}${tail};
      ${wide ? doubles(24, dWords).map(split).join(" ") : ""} ${moveRegisters("out", "%out", 24, dWords)}`,
  });
}

function sums(type: "f32" | "f64" | "s32", m: number, matrix: Matrix = C): CaseBuffer {
  const values = accumulator(m, matrix);
  return input(type === "s32" ? "i32" : type, values.length, (index) => values[index]);
}

const plusC = (m: number, matrix: Matrix) =>
  accumulator(m, (row, column) => matrix(row, column) + C(row, column));

describe("doubles", () => {
  const doubleCase = (m: number, k: number, rounding: string, a: Matrix, b: Matrix, c: Matrix) =>
    mmaCase(
      `sync.aligned.m${m}n8k${k}.row.col.f64.f64.f64.f64${rounding}`,
      packedValues("f64", fragmentA(m, k, 1, a)),
      packedValues("f64", fragmentB(k, 1, b)),
      sums("f64", m, c),
    );

  it.each([
    [8, 4],
    [16, 4],
    [16, 8],
    [16, 16],
  ])("m%in8k%i", (m, k) => {
    expect(resultOf(doubleCase(m, k, "", A, B, C))).toEqual(plusC(m, product(A, B, k)));
  });

  it.each([
    ["", 1],
    [".rp", 1 + 2 ** -50],
  ])("round each of the four steps%s", (rounding, expected) => {
    const tiny = () => 2 ** -27;
    expect(resultOf(doubleCase(8, 4, rounding, tiny, tiny, () => 1))).toEqual(range(64, () => expected));
  });
});

it.each<[number, number, string]>([
  [8, 128, "xor"],
  [16, 128, "and"],
  [16, 256, "xor"],
])("m%in8k%i counts the bits of %s", (m, k, operation) => {
  const [a, b] = [A, B].map(
    (matrix): Matrix =>
      (row, column) =>
        matrix(row, column) & 1,
  );
  const form = `sync.aligned.m${m}n8k${k}.row.col.s32.b1.b1.s32.${operation}.popc`;
  const count: Matrix = (row, column) =>
    range(k).filter((at) => a(row, at) + b(column, at) === (operation === "and" ? 2 : 1)).length;
  const testCase = mmaCase(
    form,
    packedValues("b1", fragmentA(m, k, 32, a)),
    packedValues("b1", fragmentB(k, 32, b)),
    sums("s32", m),
  );
  expect(resultOf(testCase)).toEqual(plusC(m, count));
});

const PAIRS = [
  [0, 1],
  [0, 2],
  [1, 2],
  [0, 3],
  [1, 3],
  [2, 3],
];

/** A sparse A: what is stored of it, the whole of it, and each lane's metadata. Unused lanes hold invalid zeros. */
function sparseA(bits: number, k: number, selector: number) {
  const width = { 32: 2, 4: 8 }[bits] ?? 4;
  const pair = (row: number, chunk: number) =>
    bits === 32 ? PAIRS[5 * (small(4)(row, chunk) & 1)] : PAIRS[(small(4)(row, chunk) + 3) % 6];
  const kept = (row: number) =>
    range(k).filter((at) =>
      pair(row, Math.floor(at / width)).includes(Math.floor((4 * (at % width)) / width)),
    );
  const whole: Matrix = (row, column) => (kept(row).includes(column) ? A(row, kept(row).indexOf(column)) : 0);
  const lanes = k / width / 4;
  const metadata = range(32, (lane) => {
    const [group, place] = [lane >> 2, (lane & 3) - selector * lanes];
    if (place < 0 || place >= lanes) return 0;
    const codes = range(8, (at) =>
      bits >= 16
        ? pair(group + 8 * (at >> 2), 4 * place + (at & 3))
        : pair(group + 8 * (place & 1), 8 * (place >> 1) + at),
    );
    return codes.reduce((word, [first, second], at) => word + (first + 4 * second) * 16 ** at, 0);
  });
  return { whole, metadata };
}

describe("a sparse A", () => {
  function sparseCase(variant: string, type: string, k: number, selector: number, metadata: number[], b = B) {
    const [per, sum] = [32 / widthOf(type), type[0] === "s" ? ("s32" as const) : ("f32" as const)];
    return mmaCase(
      `${variant}.sync.aligned.m16n8k${k}.row.col.${sum}.${type}.${type}.${sum}`,
      packedValues(type, fragmentA(16, k / 2, per, A)),
      packedValues(type, fragmentB(k, per, b)),
      sums(sum, 16),
      `, %r40, ${selector}`,
      [metadata],
    );
  }
  const everywhere = (code: number) => range(32, () => code * 0x11111111);

  it.each<[string, number, number]>([
    ["f16", 16, 3],
    ["bf16", 32, 1],
    ["tf32", 8, 2],
    ["tf32", 16, 0],
    ["s8", 32, 1],
    ["s8", 64, 0],
    ["e4m3", 64, 0],
    ["s4", 64, 1],
    ["s4", 128, 0],
  ])("of %s with K = %i and selector %i", (type, k, selector) => {
    const { whole, metadata } = sparseA(widthOf(type), k, selector);
    expect(resultOf(sparseCase("sp::ordered_metadata", type, k, selector, metadata))).toEqual(
      plusC(16, product(whole, B, k)),
    );
  });

  it.each<[string, number, number, string]>([
    ["f16", 32, 1, ", 1, 1, 0"],
    ["tf32", 16, 0, ", 1, 1"],
    ["s8", 64, 0, ""],
  ])("of %s in wgmma has the fragments of mma.sp", (type, k, selector, tail) => {
    const [per, sum] = [32 / widthOf(type), type[0] === "s" ? ("s32" as const) : ("f32" as const)];
    const { whole, metadata } = sparseA(widthOf(type), k, selector);
    // Four core matrices of 8 rows by 16 bytes.
    const cores = range(8 * k, (at) =>
      B(Math.floor(at / (k / 4)) % 8, (k / 4) * Math.floor(at / (2 * k)) + (at % (k / 4))),
    );
    const fourTimes = (values: number[]) => range(4).flatMap(() => values);
    const testCase = kernelCase({
      threads: 128,
      buffers: {
        a: packedValues(type, fourTimes(fragmentA(16, k / 2, per, A))),
        b: packedValues(type, cores),
        metadata: input("u32", 128, (thread) => metadata[thread % 32]),
        out: input(sum === "s32" ? "i32" : sum, 512, (at) => accumulator(16, C)[at % 128]),
      },
      body: `${moveRegisters("in", "%a", 0, 4)} ${moveRegisters("in", "%metadata", 40, 1)} ${moveRegisters("in", "%out", 24, 4)}
        ${copyShared("in", "%b", 0, 512, 128)} fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.sp.sync.aligned.m64n8k${k}.${sum}.${type}.${type} ${registers(24, 4)}, ${registers(0, 4)}, 0x80040, %r40, ${selector}, 1${tail};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; ${moveRegisters("out", "%out", 24, 4)}`,
    });
    expect(resultOf(testCase)).toEqual(fourTimes(plusC(16, product(whole, B, k))));
  });

  it("skips infinities of B, and may name its elements in falling order", () => {
    const b: Matrix = (column, at) => (at % 2 ? B(column, at) : Infinity);
    const met: Matrix = (column, at) => B(column, 4 * (at >> 1) + (at % 2 ? 1 : 3));
    expect(resultOf(sparseCase("sp", "f16", 16, 0, everywhere(0b0111), b))).toEqual(
      plusC(16, product(A, met, 8)),
    );
  });

  it.each([
    ["sp", "f16", "0101"],
    ["sp::ordered_metadata", "f16", "0111"],
    ["sp", "tf32", "1000"],
  ])("%s of %s refuses the metadata %s", (variant, type, code) => {
    const testCase = sparseCase(variant, type, 16, 0, everywhere(Number.parseInt(code, 2)));
    expect(reportOf(simulate(testCase))).toContain(`the metadata 0b${code} of row 0, chunk 0 is not valid`);
  });
});

describe("the narrow floats of sm_120", () => {
  const inBytes = (type: string, values: number[]) =>
    packed(
      8,
      values.map((value) => encode(type, value) << (type === "e2m1" ? 2n : 0n)),
    );

  it.each([
    ["e2m1", "e4m3"],
    ["e3m2", "e2m3"],
    ["e5m2", "e2m1"],
  ])("%s x %s, each in a byte", (a, b) => {
    const form = `sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.${a}.${b}.f32`;
    const testCase = mmaCase(
      form,
      inBytes(a, fragmentA(16, 32, 4, A)),
      inBytes(b, fragmentB(32, 4, B)),
      sums("f32", 16),
    );
    expect(resultOf(testCase)).toEqual(plusC(16, product(A, B, 32)));
  });

  /** Byte i of lane l is a scale of 2 ** exponent(l, i). */
  const exponents = [small(5), small(6)];
  function scaledCase(kind: string, k: number, scaleType: string, selectors: number[], metadata?: number[]) {
    const [per, operand] = kind.startsWith("mxf4") ? [8, packedValues] : [4, inBytes];
    const byte = (exponent: number) => (scaleType === "ue8m0" ? 127 + exponent : (7 + exponent) << 3);
    const words = exponents.map((exponent) =>
      range(32, (lane) => range(4).reduce((word, at) => word + byte(exponent(lane, at)) * 256 ** at, 0)),
    );
    return mmaCase(
      `${metadata ? "sp::ordered_metadata." : ""}sync.aligned.m16n8k${k}.row.col.kind::${kind}.f32.e2m1.e2m1.f32.${scaleType}`,
      operand("e2m1", fragmentA(16, metadata ? k / 2 : k, per, A)),
      operand("e2m1", fragmentB(k, per, B)),
      sums("f32", 16),
      `${metadata ? ", %r42, 0" : ""}, %r40, {${selectors.slice(0, 2)}}, %r41, {${selectors.slice(2)}}`,
      [...words, metadata ?? []],
    );
  }

  it.each<[string, number, string, number, number[], boolean]>([
    ["mxf8f6f4.block_scale", 32, "ue8m0", 32, [3, 1, 1, 2], false],
    ["mxf4.block_scale", 64, "ue8m0", 32, [2, 0, 0, 3], false],
    ["mxf4nvf4.block_scale.scale_vec::4X", 64, "ue4m3", 16, [0, 1, 0, 1], false],
    ["mxf4nvf4.block_scale.scale_vec::4X", 128, "ue4m3", 32, [0, 0, 0, 2], true],
  ])("%s with K = %i and %s scales for every %i", (kind, k, scaleType, block, selectors, isSparse) => {
    const [aByte, aThread, bByte, bThread] = selectors;
    const sparse = isSparse ? sparseA(4, k, 0) : undefined;
    const a: Matrix = (row, at) =>
      (sparse?.whole ?? A)(row, at) *
      2 ** exponents[0](4 * (row % 8) + 2 * aThread + (row >> 3), aByte + Math.floor(at / block));
    const b: Matrix = (column, at) =>
      B(column, at) * 2 ** exponents[1](4 * column + bThread, bByte + Math.floor(at / block));
    expect(resultOf(scaledCase(kind, k, scaleType, selectors, sparse?.metadata))).toEqual(
      plusC(16, product(a, b, k)),
    );
  });

  it("refuses a selector that splits a pair of scales", () => {
    const testCase = scaledCase("mxf4.block_scale", 64, "ue8m0", [1, 0, 0, 0]);
    expect(reportOf(simulate(testCase))).toContain("{1, 0} selects no scales");
  });
});
