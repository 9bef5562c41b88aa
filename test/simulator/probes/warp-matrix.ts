/** wmma, and mma.sync on doubles, single bits and a sparse A, with random operands. */
import { seededRandom } from "../../../simulator/machine/grid.ts";
import { input, kernelCase, moveRegisters, output, randomInput, range, registers } from "../harness/cases.ts";
import { widthOf } from "../harness/packing.ts";
import { WMMA_FORMS, type WmmaForm, wmmaBody } from "../harness/wmma.ts";
import { randomWords } from "./matrix.ts";
import { wholeOutput } from "./probe.ts";

const THREADS = 128;

/** Doubles with full fractions, so that every step rounds. */
function randomOperand(type: string, words: number, seed: number) {
  if (type !== "f64") return randomWords(type, words, seed);
  const random = seededRandom(seed);
  return input("f64", words / 2, () => (random(2 ** 24) - 2 ** 23) / (1 + random(2 ** 24)));
}

function doubles(m: number, k: number, rounding: string) {
  const counts = { a: (m * k) / 32, b: k / 4, out: m / 4 };
  const list = (name: string) => `{${range(counts[name], (index) => `%f${name}${index}`).join(", ")}}`;
  const each = (name: string, move: (register: string, place: string) => string) =>
    `mad.wide.u32 %d0, %t, ${8 * counts[name]}, %${name};
    ${range(counts[name], (index) => move(`%f${name}${index}`, `[%d0+${8 * index}]`)).join(" ")}`;
  const form = `m${m}n8k${k}.row.col.f64.f64.f64.f64${rounding}`;
  return kernelCase({
    name: `mma.${form}`,
    threads: THREADS,
    buffers: Object.fromEntries(
      Object.entries(counts).map(([name, count], seed) => [
        name,
        randomOperand("f64", 2 * THREADS * count, seed + 1),
      ]),
    ),
    body: `.reg .f64 %fa<8>, %fb<4>, %fout<4>;
      ${Object.keys(counts)
        .map((name) => each(name, (register, place) => `ld.global.f64 ${register}, ${place};`))
        .join("\n")}
      mma.sync.aligned.${form} ${list("out")}, ${list("a")}, ${list("b")}, ${list("out")};
      ${each("out", (register, place) => `st.global.f64 ${place}, ${register};`)}`,
  });
}

/** The form is sparse if it has a selector. */
function inWords(form: string, selector?: number) {
  const [, m, k, d, a, b] = /m(\d+)n8k(\d+)\.row\.col\.(\w+)\.(\w+)\.(\w+)/.exec(form);
  const sparse = selector !== undefined;
  const bCount = (Number(k) * widthOf(a)) / 128;
  const aCount = (bCount * Number(m)) / (sparse ? 16 : 8);
  const dCount = Number(m) / (d === "f16" ? 8 : 4);
  const random = seededRandom(4);
  const codes = a === "tf32" ? [4, 14] : [4, 8, 9, 12, 13, 14];
  const metadata = () => range(8).reduce((word) => 16 * word + codes[random(codes.length)], 0);
  const opcode = `mma${sparse ? ".sp::ordered_metadata" : ""}.sync.aligned.${form}`;
  return kernelCase({
    name: opcode,
    threads: THREADS,
    buffers: {
      a: randomWords(a, THREADS * aCount, 1),
      b: randomWords(b, THREADS * bCount, 2),
      e: input("u32", THREADS, metadata),
      out: randomWords(d, THREADS * dCount, 3),
    },
    body: `${moveRegisters("in", "%a", 0, aCount)} ${moveRegisters("in", "%b", 10, bCount)}
      ${moveRegisters("in", "%out", 20, dCount)} ${moveRegisters("in", "%e", 30, 1)}
      ${opcode} ${registers(20, dCount)}, ${registers(0, aCount)}, ${registers(10, bCount)}, ${registers(20, dCount)}${sparse ? `, %r30, ${selector}` : ""};
      ${moveRegisters("out", "%out", 20, dCount)}`,
  });
}

const STRIDE = 128;

function wmma(form: WmmaForm) {
  const matrix = (type: string, seed: number) => randomOperand(type, STRIDE * widthOf(type), seed);
  const { shape, type, sum, layouts } = form;
  return kernelCase({
    name: `wmma ${shape} ${type} ${sum} ${layouts}`,
    threads: 32,
    buffers: { a: matrix(type, 1), b: matrix(type, 2), c: matrix(sum, 3), out: matrix(sum, 4) },
    body: wmmaBody(form, STRIDE),
  });
}

/** The ISA hides the layout, but kernels that reach into a fragment count on it. */
function wmmaLayout(form: string, count: number) {
  return kernelCase({
    name: `the registers of wmma.load.${form}`,
    threads: 32,
    buffers: { a: randomInput("u32", 256, 1), out: output("u32", 32 * count) },
    body: `wmma.load.${form.replace(".", ".sync.aligned.m16n16k16.")} ${registers(0, count)}, [%a];
      ${moveRegisters("out", "%out", 0, count)}`,
  });
}

export const warpMatrixProbes = [
  ...["", ".rz", ".rm", ".rp"].map((rounding) => doubles(8, 4, rounding)),
  ...[4, 8, 16].map((k) => doubles(16, k, "")),
  ...["m8n8k128.row.col.s32.b1.b1.s32.xor.popc", "m16n8k256.row.col.s32.b1.b1.s32.and.popc"].map((form) =>
    inWords(form),
  ),
  ...Object.entries({
    "m16n8k16.row.col.f32.f16.f16.f32": 3,
    "m16n8k32.row.col.f16.f16.f16.f16": 0,
    "m16n8k32.row.col.f32.bf16.bf16.f32": 1,
    "m16n8k8.row.col.f32.tf32.tf32.f32": 2,
    "m16n8k16.row.col.f32.tf32.tf32.f32": 1,
    "m16n8k32.row.col.s32.s8.u8.s32": 1,
    "m16n8k64.row.col.s32.u8.s8.s32": 0,
    "m16n8k64.row.col.s32.s4.u4.s32": 1,
    "m16n8k128.row.col.s32.u4.s4.s32": 0,
  }).map(([form, selector]) => inWords(form, selector)),
  ...WMMA_FORMS.map(wmma),
  ...["a.row.f16", "a.col.f16", "b.row.f16", "b.col.f16", "c.row.f32"].map((form) => wmmaLayout(form, 8)),
  ...["a.row.bf16", "b.col.bf16", "c.row.f16"].map((form) => wmmaLayout(form, 4)),
].map(wholeOutput);
