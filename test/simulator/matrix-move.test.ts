/** The 8-bit shapes of ldmatrix and stmatrix. No GPU has confirmed them: the layouts are the ISA's and CuTe's. */
import { expect, it } from "vitest";
import {
  copyShared,
  input,
  kernelCase,
  moveRegisters,
  output,
  range,
  registers,
  resultOf,
} from "./harness/cases.ts";
import { packed } from "./harness/packing.ts";

/** Lane l names the row that is 31 - l rows into shared memory. */
const ADDRESS = "sub.u32 %r10, 31, %lane; mad.lo.u32 %r10, %r10, 16, %s;";
const element = (bits: number, row: number, column: number) =>
  (Math.imul(16 * row + column + 1, 0x9e3779b1) >>> 11) % 2 ** bits;

/** Each lane's bytes. The padding of a row is all ones. */
function loaded(form: string, bits: number, count: number): number[] {
  const rows = range(32).flatMap((stored) => [
    ...packed(
      bits,
      range(16, (column) => BigInt(element(bits, 31 - stored, column))),
    ).input,
    ...range(16 - 2 * bits, () => 255),
  ]);
  return resultOf(
    kernelCase({
      target: "sm_100a",
      threads: 32,
      buffers: { a: input("u8", 512, (at) => rows[at]), out: output("u8", 128 * count) },
      body: `${copyShared("in", "%a", 0, 512, 32)} bar.sync 0; ${ADDRESS}
        ldmatrix.sync.aligned.${form} ${registers(0, count)}, [%r10]; ${moveRegisters("out", "%out", 0, count)}`,
    }),
  );
}

const ofLanes = (count: number, byte: (lane: number, register: number, index: number) => number) =>
  range(32).flatMap((lane) => range(4 * count, (at) => byte(lane, at >> 2, at & 3)));

it.each<[string, number, number]>([
  ["b8x16.b4x16_p64", 4, 1],
  ["b8x16.b6x16_p32", 6, 4],
])("ldmatrix.m8n16 widens %s", (type, bits, count) => {
  expect(loaded(`m8n16.x${count}.shared.${type}`, bits, count)).toEqual(
    ofLanes(count, (lane, matrix, index) => element(bits, 8 * matrix + (lane >> 2), 4 * (lane % 4) + index)),
  );
});

it.each<[string, number, number]>([
  ["b8", 8, 1],
  ["b8", 8, 2],
  ["b8x16.b4x16_p64", 4, 2],
  ["b8x16.b6x16_p32", 6, 1],
])("ldmatrix.m16n16 transposes %s of %i bits, x%i", (type, bits, count) => {
  expect(loaded(`m16n16.x${count}.trans.shared.${type}`, bits, 2 * count)).toEqual(
    ofLanes(2 * count, (lane, register, index) =>
      element(bits, 16 * (register >> 1) + 4 * (lane % 4) + index, (lane >> 2) + 8 * (register % 2)),
    ),
  );
});

it("stmatrix.m16n8 stores the transpose of an accumulator of bytes", () => {
  const bytes = ofLanes(4, (lane, matrix, index) =>
    element(8, 8 * matrix + 2 * (lane % 4) + (index % 2), (lane >> 2) + 8 * (index >> 1)),
  );
  const testCase = kernelCase({
    target: "sm_100a",
    threads: 32,
    buffers: { out: input("u8", 512, (at) => bytes[at]) },
    body: `${moveRegisters("in", "%out", 0, 4)} ${ADDRESS}
      stmatrix.sync.aligned.m16n8.x4.trans.shared.b8 [%r10], ${registers(0, 4)};
      bar.sync 0; ${copyShared("out", "%out", 0, 512, 32)}`,
  });
  expect(resultOf(testCase)).toEqual(range(512, (at) => element(8, 31 - (at >> 4), at % 16)));
});
