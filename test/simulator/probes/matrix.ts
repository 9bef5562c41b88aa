/** Matrix instructions on random operands. Shared memory is random throughout, so any descriptor is a fair test. */
import type { CaseTypeName } from "../../../simulator/cases/index.ts";
import {
  copyShared,
  kernelCase,
  moveRegisters,
  output,
  randomInput,
  range,
  registers,
} from "../harness/cases.ts";
import { wholeOutput } from "./probe.ts";

const STORED: Record<string, CaseTypeName> = {
  f16: "f16",
  bf16: "bf16",
  tf32: "f32",
  f32: "f32",
  e4m3: "f8e4m3",
  e5m2: "f8e5m2",
};

export function randomWords(type: string, words: number, seed: number) {
  const dtype = STORED[type] ?? "u8";
  return randomInput(dtype, (4 * words) / output(dtype, 1).bytes, seed);
}

function mmaSync(form: string) {
  const [, m, k, d, a, b] = /m(\d+)n8k(\d+)\.row\.col(?:\.satfinite)?\.(\w+)\.(\w+)\.(\w+)/.exec(form);
  const rowBits = Number(k) * Number(a.startsWith("e") ? 8 : /\d+/.exec(a)[0]);
  const [aCount, bCount, dCount] = [
    (Number(m) * rowBits) / 1024,
    rowBits / 128,
    Number(m) / (d === "f16" ? 8 : 4),
  ];
  return kernelCase({
    name: `mma.${form}`,
    threads: 256,
    buffers: {
      a: randomWords(a, 256 * aCount, 1),
      b: randomWords(b, 256 * bCount, 2),
      out: randomWords(d, 256 * dCount, 3),
    },
    body: `${moveRegisters("in", "%a", 0, aCount)} ${moveRegisters("in", "%b", 10, bCount)} ${moveRegisters("in", "%out", 20, dCount)}
      mma.sync.aligned.${form} ${registers(20, dCount)}, ${registers(0, aCount)}, ${registers(10, bCount)}, ${registers(20, dCount)};
      ${moveRegisters("out", "%out", 20, dCount)}`,
  });
}

const SWIZZLE_CODES = { 0: 0n, 32: 3n, 64: 2n, 128: 1n };
const OPERAND_BYTES = 16384;

/** Sets a register to the descriptor of an operand at `offset`, with offsets that leave gaps. */
function descriptor(register: string, offset: number, swizzle: number): string {
  const [leading, stride] = swizzle === 0 ? [1280, 128] : [2048, 8 * swizzle];
  const fields =
    (SWIZZLE_CODES[swizzle] << 62n) | (BigInt(stride >> 4) << 32n) | (BigInt(leading >> 4) << 16n);
  return `add.u32 %r200, %s, ${offset}; bfe.u32 %r200, %r200, 4, 14; cvt.u64.u32 ${register}, %r200; or.b64 ${register}, ${register}, 0x${fields.toString(16)};`;
}

function wgmma(form: string, tail: string, swizzle: number, fromRegisters = false) {
  const [, n, d, a, b] = /n(\d+)k\d+(?:\.satfinite)?\.(\w+)\.(\w+)\.(\w+)/.exec(form);
  const count = Number(n) / (d === "f16" ? 4 : 2);
  const alongK = swizzle > 32 && !/, 1(, \d)?$/.test(tail) ? 32 : 0;
  return kernelCase({
    name: `wgmma.${form} ${fromRegisters ? "RS" : "SS"} ${tail} swizzle ${swizzle}`,
    threads: 128,
    shared: 2 * OPERAND_BYTES,
    buffers: {
      a: randomWords(a, OPERAND_BYTES / 4, 1),
      b: randomWords(b, OPERAND_BYTES / 4, 2),
      out: randomWords(d, 128 * count, 3),
    },
    body: `${copyShared("in", "%a", 0, OPERAND_BYTES, 128)} ${copyShared("in", "%b", OPERAND_BYTES, OPERAND_BYTES, 128)}
      ${moveRegisters("in", "%a", 0, 4)} ${moveRegisters("in", "%out", 20, count)}
      ${descriptor("%d0", alongK, swizzle)} ${descriptor("%d1", OPERAND_BYTES + alongK, swizzle)}
      fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.${form} ${registers(20, count)}, ${fromRegisters ? registers(0, 4) : "%d0"}, %d1, ${tail};
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      ${moveRegisters("out", "%out", 20, count)}`,
  });
}

function matrixMove(count: number, transpose: string) {
  const form = `sync.aligned.m8n8.x${count}${transpose}.shared.b16`;
  return kernelCase({
    name: `ldmatrix and stmatrix .x${count}${transpose}`,
    threads: 32,
    buffers: { a: randomInput("u32", 256, 1), out: output("u32", 256) },
    body: `${copyShared("in", "%a", 0, 1024, 32)} bar.sync 0;
      xor.b32 %r10, %lane, 21; mad.lo.u32 %r10, %r10, 32, %s; mad.lo.u32 %r11, %lane, 32, %s;
      ldmatrix.${form} ${registers(0, count)}, [%r10];
      ${range(count, (index) => `add.u32 %r${index}, %r${index}, %lane;`).join(" ")}
      stmatrix.${form} [%r11+16], ${registers(0, count)};
      bar.sync 0; ${copyShared("out", "%out", 0, 1024, 32)}`,
  });
}

export const matrixProbes = [
  ...[
    "m16n8k16.row.col.f32.f16.f16.f32",
    "m16n8k16.row.col.f32.bf16.bf16.f32",
    "m16n8k16.row.col.f16.f16.f16.f16",
    "m16n8k8.row.col.f32.bf16.bf16.f32",
    "m16n8k8.row.col.f32.tf32.tf32.f32",
    "m16n8k4.row.col.f32.tf32.tf32.f32",
    "m16n8k32.row.col.s32.s8.u8.s32",
    "m16n8k16.row.col.satfinite.s32.u8.s8.s32",
    "m8n8k16.row.col.s32.s8.s8.s32",
    "m16n8k64.row.col.s32.s4.u4.s32",
  ].map(mmaSync),
  ...[0, 32, 64, 128].flatMap((swizzle) => [
    wgmma("m64n72k16.f32.bf16.bf16", "1, 1, 1, 0, 0", swizzle),
    wgmma("m64n80k16.f32.f16.f16", "1, 1, -1, 1, 1", swizzle),
    wgmma("m64n24k16.f32.f16.f16", "0, -1, 1, 1", swizzle, true),
  ]),
  wgmma("m64n32k16.f16.f16.f16", "1, 1, 1, 0, 0", 128),
  wgmma("m64n16k8.f32.tf32.tf32", "1, 1, -1", 64),
  wgmma("m64n16k8.f32.tf32.tf32", "1, 1, -1", 32, true),
  wgmma("m64n64k32.f32.e4m3.e4m3", "1, 1, 1", 128),
  wgmma("m64n64k32.f32.e5m2.e4m3", "0, 1, 1", 0, true),
  wgmma("m64n16k32.f16.e4m3.e5m2", "1, 1, 1", 32),
  wgmma("m64n48k32.s32.s8.u8", "1", 64),
  wgmma("m64n16k32.satfinite.s32.u8.s8", "1", 128, true),
  ...[1, 2, 4].flatMap((count) => ["", ".trans"].map((transpose) => matrixMove(count, transpose))),
].map(wholeOutput);
