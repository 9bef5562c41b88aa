import { describe, expect, it } from "vitest";
import { descriptorWords, matrixStrides } from "../../analysis/instructions/matrix-descriptor.ts";
import { tmemLayout } from "../../analysis/tmem/cells.ts";
import { tileLayouts } from "../../analysis/tmem/register-layouts.ts";
import { instructionDescriptor } from "../../conversion/tcgen05-to-ptx/instruction-descriptor.ts";
import { planAccesses } from "../../conversion/tmem-to-ptx/access-shapes.ts";
import { SharedLayout } from "../../layout/index.ts";

// The expected words are what CuTe's make_umma_desc and make_instr_desc give.
describe("matrix descriptors", () => {
  it.each([
    ["bf16, K-major, 128B", [128, 64], 2, 128, "k", 0x4000404000010000n],
    ["bf16, MN-major, 128B", [64, 128], 2, 128, "mn", 0x4000404002000000n],
    ["bf16, K-major, no swizzle", [128, 64], 2, 16, "k", 0x0000400800800000n],
    ["e4m3, K-major, 64B", [128, 64], 1, 64, "k", 0x8000402000010000n],
    ["tf32, MN-major, wide", [32, 128], 4, 128, "mn", 0x2000402001000000n],
  ])("%s", (_, shape, bytes, slab, major, expected) => {
    const strides = matrixStrides(new SharedLayout(shape, bytes, slab, bytes === 4), major);
    const word = (format) => {
      const { low, high } = descriptorWords(strides, format);
      return (BigInt(high >>> 0) << 32n) | BigInt(low);
    };
    expect(word("tcgen05")).toBe(expected);
    expect(word("wgmma")).toBe(expected ^ (1n << 46n));
  });
});

describe("instruction descriptors", () => {
  it.each([
    [{ a: "bf16", b: "bf16", m: 128, n: 256 }, 0x08400490],
    [{ a: "bf16", b: "bf16", m: 128, n: 128, bIsMnMajor: true }, 0x08210490],
    [{ a: "f16", b: "f16", m: 256, n: 256 }, 0x10400010],
    [{ a: "f16", b: "f16", d: "f16", m: 256, n: 256 }, 0x10400000],
    [{ a: "tf32", b: "tf32", m: 128, n: 128 }, 0x08200910],
    [{ a: "e4m3", b: "e5m2", m: 64, n: 64 }, 0x04100410],
    [{ a: "s8", b: "s8", d: "s32", m: 128, n: 128 }, 0x082004a0],
    [{ a: "e4m3", b: "e4m3", m: 128, n: 128, scaleBytes: [0, 0] }, 0x08a00000],
    [{ a: "e4m3", b: "e4m3", m: 128, n: 128, scaleBytes: [3, 1] }, 0x68a00010],
  ])("%j", (mma, expected) => {
    expect(instructionDescriptor({ d: "f32", aIsMnMajor: false, bIsMnMajor: false, ...mma })).toBe(expected);
  });
});

describe("tensor memory", () => {
  const place = (shape, elementBytes, scales, element) =>
    tmemLayout({ shape, elementBytes, scales }).locate(element);

  it("puts 64 rows in the first half of each warp's lanes", () => {
    expect(place([64, 32], 4, false, [37, 5])).toEqual({ lane: 69, slot: 5 });
  });

  it("repeats blocks of rows, then leading axes, along the columns", () => {
    expect(place([2, 256, 24], 2, false, [1, 130, 3])).toEqual({ lane: 2, slot: 3 * 24 + 3 });
  });

  it("folds scales into 32 lanes", () => {
    expect(place([256, 8], 1, true, [200, 6])).toEqual({ lane: 8, slot: (8 + 6) * 4 + 2 });
  });

  it("has instructions for every layout that it offers, and all five shapes among them", () => {
    const shapes = new Set();
    for (const [rows, columns, elementBytes, warpgroups] of [
      [128, 192, 2, 1],
      [256, 40, 4, 2],
      [64, 48, 1, 3],
      [128, 7, 4, 4],
    ]) {
      const perCell = 4 / elementBytes;
      const cells = tmemLayout({ shape: [rows, columns], elementBytes, scales: false });
      const layouts = tileLayouts({
        rows,
        columns,
        elementBytes,
        warpgroups,
        rowsPerBlock: Math.min(rows, 128),
      });
      expect(layouts.length).toBeGreaterThan(0);
      for (const layout of layouts) {
        expect([layout.flaw, layout.extents, layout.size("warp")]).toEqual([
          undefined,
          [rows, columns],
          4 * warpgroups,
        ]);
        const cellsOf = (input, step) =>
          Array.from({ length: layout.size(input) / step }, (_, i) => {
            const { lane, slot } = cells.locate(layout.apply({ [input]: i * step }));
            return { lane, column: slot / perCell };
          });
        const words = cellsOf("register", perCell);
        const accesses = planAccesses({ threads: cellsOf("lane", 1), words }, 64);
        expect(accesses.flatMap((access) => access.words).sort((a, b) => a - b)).toEqual([...words.keys()]);
        for (const { shape } of accesses) shapes.add(shape);
      }
    }
    expect(shapes.size).toBe(5);
  });
});
