/** These hold the simulator to the ISA's layouts, and to the chip where there is one. None has run them yet. */
import { describe, expect, it } from "vitest";
import { e2m1, e2m3, e3m2, e4m3, f16, f32 } from "../../numerics/index.ts";
import { range, registers, reportOf, simulate } from "./harness/cases.ts";
import { product, small } from "./harness/expecting.ts";

import {
  a,
  b,
  F32_D,
  grid,
  IMAGE_BYTES,
  idesc,
  operands,
  run,
  type Setup,
  tmemCase,
  writeOperand,
} from "./harness/tmem.ts";

describe("tcgen05.mma", () => {
  type Place = (m: number, n: number) => [lane: number, column: number, rank?: number];
  const layouts: [string, number, number, Place][] = [
    ["cta_group::1", 128, 24, (m, n) => [m, n]],
    ["cta_group::1", 64, 24, (m, n) => [(m % 16) + 32 * (m >> 4), n]],
    ["cta_group::2", 256, 48, (m, n) => [m % 128, n, m >> 7]],
    ["cta_group::2", 128, 32, (m, n) => [(m % 64) + 64 * (n >> 4), n % 16, m >> 6]],
    ["ws.cta_group::1", 64, 64, (m, n) => [m + 64 * (n >> 5), n % 32]],
    ["ws.cta_group::1", 32, 64, (m, n) => [m + 32 * (n >> 4), n % 16]],
  ];

  it.each(layouts)("%s, %ix%i puts D where the ISA says", (form, m, n, place) => {
    const setup = operands(m, n, Number(form.at(-1)));
    const cell = run({
      ...setup,
      issue: `tcgen05.mma.${form}.kind::f16 [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, ${idesc(m, n, F32_D)}, 0;`,
    });
    expect(grid(m, n, (row, column) => f32.decode(cell(...place(row, column))))).toEqual(
      grid(m, n, product(a, b, 16)),
    );
  });

  it.each(layouts.slice(0, 4))("%s, %ix%i takes a packed A from tensor memory", (form, m, n, place) => {
    const setup = operands(m, n, Number(form.at(-1)));
    const rowAt = new Map(
      range(m).flatMap((row) =>
        [0, n - 1].map((column) => place(row, column)).map(([lane, , rank = 0]) => [128 * rank + lane, row]),
      ),
    );
    const cells = (lane: number, column: number, rank: number) =>
      [0, 1].reduce(
        (word, half) =>
          word | (f16.encode(a(rowAt.get(128 * rank + lane) ?? 0, 2 * (column - 64) + half)) << (16 * half)),
        0,
      );
    const cell = run({
      ...setup,
      cells,
      issue: `tcgen05.mma.${form}.kind::f16 [%r0], [%r0+64], ${setup.bDescriptor}, ${idesc(m, n, F32_D)}, 0;`,
    });
    expect(grid(m, n, (row, column) => f32.decode(cell(...place(row, column))))).toEqual(
      grid(m, n, product(a, b, 16)),
    );
  });

  describe("with a sparse A", () => {
    const PAIRS = [
      [0, 1],
      [0, 2],
      [1, 2],
      [0, 3],
      [1, 3],
      [2, 3],
    ];
    const pair = (row: number, chunk: number) => PAIRS[(small(9)(row, chunk) + 3) % 6];
    const word = (codeAt: (place: number) => number[]) =>
      range(8, codeAt).reduce((bits, [first, second], place) => bits + (first + 4 * second) * 16 ** place, 0);
    /** By lane and by column from the metadata's address, as CuTe lays it out. f16 takes selector 1. */
    const metadata = {
      f16: (lane: number, column: number) =>
        column === 1
          ? word((place) =>
              pair(
                16 * (lane >> 4) + (lane % 8) + (place < 4 ? 0 : 8),
                (lane % 16 < 8 ? 0 : 4) + (place % 4),
              ),
            )
          : 0,
      f8f6f4: (lane: number, column: number) => word((place) => pair(lane, 8 * column + place)),
    };

    function sparseSetup(kind: keyof typeof metadata, m: number, group: number, fields: number): Setup {
      const [format, perSlot] = kind === "f16" ? [f16, 8] : [e4m3, 16];
      const setup = operands(m, 8 * group, group, [format, format], perSlot);
      // With eight rows of B in a block, the second half of K follows the first.
      for (const [rank, image] of setup.shared.entries())
        writeOperand(image, 0x2100, 8, format, perSlot, (row, k) => b(8 * rank + row, 2 * perSlot + k));
      return {
        ...setup,
        cells: (lane, column, rank) => metadata[kind](128 * rank + lane, column - 64),
        issue: `tcgen05.mma.sp.cta_group::G.kind::${kind} [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, [%r0+64], ${idesc(m, 8 * group, F32_D | fields)}, 0;`,
      };
    }

    it.each([
      ["f16", 1, 16, 5],
      ["f16", 2, 16, 5],
      ["f8f6f4", 1, 32, 4],
    ] as const)("multiplies %s in %i blocks", (kind, group, stored, fields) => {
      const cell = run(sparseSetup(kind, 128 * group, group, fields));
      const expected = (row: number, column: number) =>
        range(stored).reduce(
          (sum, at) => sum + a(row, at) * b(column, 4 * (at >> 1) + pair(row, at >> 1)[at % 2]),
          0,
        );
      expect(
        grid(128 * group, 8 * group, (row, column) => f32.decode(cell(row % 128, column, row >> 7))),
      ).toEqual(grid(128 * group, 8 * group, expected));
    });

    it.each([
      ["f8f6f4", e2m1, 16, 1, 5 * 0x480, 0],
      ["mxf8f6f4.block_scale", e4m3, 16, 1, 1 << 23, 1],
      ["mxf4nvf4.block_scale.block16", e2m1, 32, 2, 0x480 | (1 << 23), 4],
    ] as const)(
      "multiplies kind::%s, by its own size of chunk",
      (kind, format, perSlot, width, fields, scales) => {
        const setup = operands(128, 8, 1, [format, format], perSlot);
        writeOperand(setup.shared[0], 0x2100, 8, format, perSlot, (row, k) => b(row, 2 * perSlot + k));
        const power = (row: number, byte: number) => (scales ? (row + byte) % 3 : 0);
        const cell = run({
          ...setup,
          cells: (lane, column) =>
            column < 72
              ? metadata.f8f6f4(lane, column - 64)
              : range(4).reduce((bits, byte) => bits + (127 + power(lane % 32, byte)) * 256 ** byte, 0),
          issue: `tcgen05.mma.sp.cta_group::1.kind::${kind} [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, [%r0+64],
          ${idesc(128, 8, fields | 4 | (scales ? 0 : F32_D))}, ${scales ? "[%r0+72], [%r0+80]," : ""} 0;`,
        });
        const term = (row: number, column: number, at: number) => {
          const [unit, byte] = [Math.floor(at / width), Math.floor((at * scales) / (2 * perSlot))];
          const k = width * (4 * (unit >> 1) + pair(row, unit >> 1)[unit % 2]) + (at % width);
          return a(row, at) * b(column, k) * 2 ** (power(row % 32, byte) + power(column, byte));
        };
        expect(grid(128, 8, (row, column) => f32.decode(cell(row, column)))).toEqual(
          grid(128, 8, (row, column) =>
            range(2 * perSlot).reduce((sum, at) => sum + term(row, column, at), 0),
          ),
        );
      },
    );

    it.each([
      [128, 1, /the sparse bit is not set/],
      [128, 4, /the metadata 0b0000 of row 0, chunk 0 is not valid/],
      [64, 5, /a sparse A of 64 rows to a block is not modelled/],
    ])("refuses M = %i with the fields %i", (m, fields, message) => {
      expect(reportOf(simulate(tmemCase(sparseSetup("f16", m, 1, fields))))).toMatch(message);
    });
  });

  it("negates, scales the old D, skips masked lanes, and keeps an f16 D in the low half of a cell", () => {
    const setup = operands(128, 8);
    const cell = run({
      ...setup,
      cells: () => f16.encode(8),
      issue: `mov.b32 %r2, 0; mov.b32 %r3, 5;
        tcgen05.mma.cta_group::1.kind::f16 [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, ${idesc(128, 8, 1 << 13)}, {%r2, %r3, %r2, %r2}, %p2, 2;`,
    });
    expect(grid(128, 8, (row, column) => f16.decode(cell(row, column)))).toEqual(
      grid(128, 8, (row, column) => (row === 32 || row === 34 ? 8 : 2 - product(a, b, 16)(row, column))),
    );
  });

  it.each([
    [e2m3, 3, e2m1, 5],
    [e4m3, 0, e3m2, 4],
  ])("reads 4- and 6-bit elements from padded slots (%#)", (aFormat, aCode, bFormat, bCode) => {
    const setup = operands(128, 8, 1, [aFormat, bFormat], 16);
    const cell = run({
      ...setup,
      issue: `tcgen05.mma.cta_group::1.kind::f8f6f4 [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, ${idesc(128, 8, F32_D | (aCode << 7) | (bCode << 10))}, 0;`,
    });
    expect(grid(128, 8, (row, column) => f32.decode(cell(row, column)))).toEqual(
      grid(128, 8, product(a, b, 32)),
    );
  });

  const scale = (index: number, byte: number) => (index + 2 * byte) % 3;
  it.each([
    {
      kind: "mxf8f6f4.block_scale",
      format: e4m3,
      k: 32,
      run: 32,
      id: 3,
      fields: 1 << 23,
      bits: (power: number) => 127 + power,
    },
    {
      kind: "mxf4.block_scale.block32",
      format: e2m1,
      k: 64,
      run: 32,
      id: 2,
      fields: 0x480 | (1 << 23),
      bits: (power: number) => 127 + power,
    },
    {
      kind: "mxf4nvf4.block_scale.block16",
      format: e2m1,
      k: 64,
      run: 16,
      id: 0,
      fields: 0x480,
      bits: (power: number) => e4m3.encode(2 ** power),
    },
  ])("kind::$kind scales runs of $run", ({ kind, format, k, run: length, id, fields, bits }) => {
    const setup = operands(128, 40, 1, [format, format], k / 2);
    const cells = (lane: number, column: number) =>
      range(4).reduce(
        (word, byte) => word | (bits(scale(32 * (column - 64) + (lane % 32) + 999 * 32, byte)) << (8 * byte)),
        0,
      );
    const issue = `tcgen05.mma.cta_group::1.kind::${kind} [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, ${idesc(128, 40, fields | (id << 4) | (id << 29))}, [%r0+${64 + id * 2 ** 30}], [%r0+68], 0;`;
    const scaled = (values: typeof a, first: number) => (row: number, index: number) =>
      values(row, index) * 2 ** scale(first + row + 999 * 32, id + Math.floor(index / length));
    const cell = run({ ...setup, cells, issue });
    expect(grid(128, 40, (row, column) => f32.decode(cell(row, column)))).toEqual(
      grid(128, 40, product(scaled(a, 0), scaled(b, 128), k)),
    );
    expect(
      reportOf(
        simulate(
          tmemCase({
            ...setup,
            issue,
            cells: (lane, column) => cells(lane, column) ^ (lane === 70 ? -1 : 0),
          }),
        ),
      ),
    ).toMatch(/scale of row or column 6 differs/);
  });

  it("takes K = 96 on sm_103a, with scales that run on into further columns", () => {
    // The third 16 bytes of a row are the first of the row eight below it.
    const setup = operands(136, 16, 1, [e2m1, e2m1], 32);
    const cells = (lane: number, column: number) =>
      range(4).reduce((word, byte) => word + (127 + scale(lane % 32, byte + (column & 4))) * 256 ** byte, 0);
    const fields = 0x480 | (1 << 23) | (3 << 4) | (3 << 29) | (1 << 31);
    const issue = `tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32 [%r0], ${setup.aDescriptor}, ${setup.bDescriptor}, ${idesc(128, 8, fields)}, [%r0+64], [%r0+72], 0;`;
    const scaled = (values: typeof a) => (row: number, k: number) =>
      values(row + 8 * (k >> 6), k % 64) * 2 ** scale(row % 32, 3 + (k >> 5));
    const cell = run({ ...setup, cells, issue, target: "sm_103a" });
    expect(grid(128, 8, (row, column) => f32.decode(cell(row, column)))).toEqual(
      grid(128, 8, product(scaled(a), scaled(b), 96)),
    );
    expect(reportOf(simulate(tmemCase({ ...setup, issue })))).toMatch(/reserved bits are set/);
  });

  // Addresses of element (70, 21) of a tile, as CuTe's layouts give them.
  it.each([
    {
      name: "bf16 K-major 128B",
      descriptor: 0x4000404000010040n,
      step: 2,
      address: 0x274a,
      one: [0x80, 0x3f],
      fields: 0x490,
    },
    {
      name: "bf16 MN-major 128B",
      descriptor: 0x4000404002000440n,
      step: 0x80,
      address: 0x6edc,
      one: [0x80, 0x3f],
      fields: 0x8490,
    },
    {
      name: "bf16 K-major unswizzled",
      descriptor: 0x0000400800800040n,
      step: 0x100,
      address: 0x186a,
      one: [0x80, 0x3f],
      fields: 0x490,
    },
    {
      name: "tf32 MN-major with 32-byte atoms",
      descriptor: 0x2000402001000040n,
      step: 0x40,
      address: 0x2eb8,
      one: [0, 0, 0x80, 0x3f],
      fields: 0x8910,
    },
  ])("finds an element of a $name tile", ({ descriptor, step, address, one, fields }) => {
    const k = 32 / one.length;
    const image = new Uint8Array(IMAGE_BYTES);
    image.set(one, address - 0x400);
    // B is an identity matrix, so D is A.
    for (const row of range(k))
      image.set(
        one,
        0x7e00 +
          256 * (row >> 3) +
          16 * (row & 7) +
          128 * Math.floor((2 * row) / k) +
          one.length * (row % (k / 2)),
      );
    const issue = `tcgen05.mma.cta_group::1.kind::${k === 8 ? "tf32" : "f16"} [%r0], ${descriptor + BigInt(step * Math.floor(21 / k))}, 0x401000080820, ${idesc(128, k, fields)}, 0;`;
    const cell = run({ shared: [image], issue });
    expect(grid(128, k, (row, column) => f32.decode(cell(row, column)))).toEqual(
      grid(128, k, (row, column) => (row === 70 && column === 21 % k ? 1 : 0)),
    );
  });
});

describe("tcgen05.ld and st", () => {
  /** The thread and register that hold a cell of the 16 lanes. */
  const shapes: [string, number, number, (lane: number, column: number) => [number, number]][] = [
    ["16x64b.x2", 2, 4, (lane, column) => [4 * (lane % 8) + 2 * (column % 2) + (lane >> 3), column >> 1]],
    ["16x128b.x2", 4, 8, (lane, column) => [4 * (lane % 8) + (column % 4), 2 * (column >> 2) + (lane >> 3)]],
    [
      "16x256b.x2",
      8,
      16,
      (lane, column) => [
        4 * (lane % 8) + ((column >> 1) % 4),
        4 * (column >> 3) + 2 * (lane >> 3) + (column % 2),
      ],
    ],
    ["16x32bx2.x2", 2, 4, (lane, column) => [lane + 16 * (column >> 1), column % 2]],
  ];

  it.each(shapes)("%s stores from, and loads into, the ISA's registers", (shape, count, columns, holder) => {
    const half = shape.includes("bx2") ? ", 2" : "";
    const cell = run({
      move: `${range(count, (index) => `mad.lo.u32 %r${10 + index}, %lane, 100, ${index};`).join(" ")}
        tcgen05.st.sync.aligned.${shape}.b32 [%r1+0x100000]${half}, ${registers(10, count)}; tcgen05.wait::st.sync.aligned;
        tcgen05.ld.sync.aligned.${shape}.b32 ${registers(30, count)}, [%r1+0x100000]${half}; tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x${count}.b32 [%r1+64], ${registers(30, count)}; tcgen05.wait::st.sync.aligned;`,
    });
    expect(grid(16, columns, (lane, column) => cell(48 + lane, column))).toEqual(
      grid(16, columns, (lane, column) => 100 * holder(lane, column)[0] + holder(lane, column)[1]),
    );
    expect(grid(32, count, (lane, index) => cell(32 + lane, 64 + index))).toEqual(
      grid(32, count, (lane, index) => 100 * lane + index),
    );
  });

  it("packs the low halves of two columns, and unpacks them again", () => {
    const cell = run({
      cells: (lane, column) => 0x7777_0000 + 256 * lane + column,
      move: `tcgen05.ld.sync.aligned.32x32b.x2.pack::16b.b32 {%r10, %r11}, [%r1]; tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x2.b32 [%r1+8], {%r10, %r11};
        tcgen05.st.sync.aligned.32x32b.x2.unpack::16b.b32 [%r1+16], {%r10, %r11}; tcgen05.wait::st.sync.aligned;`,
    });
    expect([cell(0x45, 8), cell(0x45, 9)]).toEqual([0x4501_4500, 0x4503_4502]);
    expect(range(4, (column) => cell(0x45, 16 + column) & 0xffff)).toEqual([0x4500, 0x4501, 0x4502, 0x4503]);
  });
});
