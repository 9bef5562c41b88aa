/** tcgen05.cp and shifts. No GPU has confirmed these. */
import { describe, expect, it } from "vitest";
import { e2m1, e3m2, e4m3, f32 } from "../../numerics/index.ts";
import { range, reportOf, simulate } from "./harness/cases.ts";
import { product } from "./harness/expecting.ts";

import {
  a,
  b,
  F32_D,
  grid,
  IMAGE_BYTES,
  idesc,
  operands,
  run,
  tmemCase,
  writeOperand,
} from "./harness/tmem.ts";

describe("tcgen05.cp", () => {
  it.each<[string, number, (lane: number) => number | undefined]>([
    ["128x256b", 8, (lane) => lane],
    ["128x128b", 4, (lane) => lane],
    ["64x128b.warpx2::02_13", 4, (lane) => lane % 64],
    ["64x128b.warpx2::01_23", 4, (lane) => (lane % 32) + 32 * (lane >> 6)],
    ["32x128b.warpx4", 4, (lane) => lane % 32],
    ["4x256b", 8, (lane) => (lane % 32 === 0 ? lane / 32 : undefined)],
  ])("%s fills its lanes in both blocks of a pair", (shape, columns, rowOf) => {
    const shared = range(2, () => new Uint8Array(IMAGE_BYTES));
    const value = (row: number, column: number, rank: number) => 1 + 10000 * rank + 8 * row + column;
    const [source] = shared.map((image, rank) =>
      writeOperand(image, 0, 128, f32, 4, (row, column) => value(row, column, rank)),
    );
    const cell = run({ shared, group: 2, issue: `tcgen05.cp.cta_group::2.${shape} [%r0], ${source};` });
    const expected = (lane: number, column: number) =>
      column < columns && rowOf(lane % 128) !== undefined ? value(rowOf(lane % 128), column, lane >> 7) : 0;
    expect(grid(256, 9, (lane, column) => f32.decode(cell(lane % 128, column, lane >> 7)))).toEqual(
      grid(256, 9, expected),
    );
  });
});

describe("a widening tcgen05.cp", () => {
  it.each([
    ["b4x16_p64", e2m1, 5, 2],
    ["b6x16_p32", e3m2, 4, 1],
  ])("from %s centres each element in a byte, where an MMA finds it", (source, format, code, shift) => {
    const setup = operands(128, 8, 1, [format, e4m3], 16);
    const cell = run({
      ...setup,
      issue: `tcgen05.cp.cta_group::1.128x256b.b8x16.${source} [%r0+64], ${setup.aDescriptor};
        tcgen05.mma.cta_group::1.kind::f8f6f4 [%r0], [%r0+64], ${setup.bDescriptor}, ${idesc(128, 8, F32_D | (code << 7))}, 0;`,
    });
    expect(grid(128, 32, (row, k) => (cell(row, 64 + (k >> 2)) >>> (8 * (k & 3))) & 255)).toEqual(
      grid(128, 32, (row, k) => format.encode(a(row, k)) << shift),
    );
    expect(grid(128, 8, (row, column) => f32.decode(cell(row, column)))).toEqual(
      grid(128, 8, product(a, b, 32)),
    );
  });
});

describe("shifts", () => {
  const next = (lane: number) => (lane % 32 === 31 ? lane : lane + 1);
  const setup = operands(128, 8);
  const copy = (shape: string, address: number) =>
    `tcgen05.cp.cta_group::1.${shape} [%r0+${address}], ${setup.aDescriptor};`;
  const mma = (d: number, modifier = "") =>
    `tcgen05.mma.cta_group::1.kind::f16${modifier} [%r0+${d}], [%r0+64], ${setup.bDescriptor}, ${idesc(128, 8, F32_D)}, 0;`;
  const SHIFT = "tcgen05.shift.cta_group::1.down [%r0+64];";

  it("tcgen05.shift moves eight columns by a row, within each quarter of both blocks", () => {
    const cells = (lane: number, column: number, rank: number) => 100000 * rank + 200 * lane + column;
    const cell = run({ cells, group: 2, issue: "tcgen05.shift.down.cta_group::2 [%r0+1];" });
    expect(grid(256, 10, (lane, column) => cell(lane % 128, column, lane >> 7))).toEqual(
      grid(256, 10, (lane, column) =>
        cells(column % 9 === 0 ? lane % 128 : next(lane % 128), column, lane >> 7),
      ),
    );
  });

  it.each([mma(0, ".ashift"), mma(0) + SHIFT])(
    "an MMA sees A before its shift, and the next one after it (%#)",
    (first) => {
      const cell = run({
        ...setup,
        issue: copy("128x256b", 64) + first + copy("4x256b", 64 + (31 << 16)) + mma(8),
      });
      const shifted = (row: number, k: number) => a(row % 32 === 31 ? row >> 5 : row + 1, k);
      expect(grid(128, 8, (row, column) => f32.decode(cell(row, column)))).toEqual(
        grid(128, 8, product(a, b, 16)),
      );
      expect(grid(128, 8, (row, column) => f32.decode(cell(row, 8 + column)))).toEqual(
        grid(128, 8, product(shifted, b, 16)),
      );
    },
  );

  it.each([copy("128x256b", 64) + SHIFT, SHIFT + copy("128x256b", 64), SHIFT + SHIFT])(
    "pairs that form no pipeline race (%#)",
    (issue) => {
      expect(reportOf(simulate(tmemCase({ ...setup, issue })))).toMatch(/error: race/);
    },
  );
});
