import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  accumulatorFragment,
  blockedLayout,
  joinElements,
  lhsFragment,
  planMatrices,
  product,
  registerAt,
  registerOffsets,
  removeAxis,
  resize,
  rhsFragment,
  SharedLayout,
  sameThreads,
  slabWidths,
  splitElements,
  transposingLayout,
} from "../../layout/index.ts";
import { runs } from "../harness/sampling.ts";

const extent = fc.constantFrom(1, 2, 3, 8, 16, 24, 48, 64, 229);
const shapes = fc.array(extent, { minLength: 1, maxLength: 3 }).filter((shape) => product(shape) <= 8192);
const blocked = fc
  .record({
    shape: shapes,
    warps: fc.constantFrom(1, 2, 3, 4, 6, 8),
    elementBytes: fc.constantFrom(1, 2, 4, 8),
  })
  .map((spec) => ({ ...spec, layout: blockedLayout(spec.shape, spec) }));
const place = fc.record({ register: fc.nat(), lane: fc.nat(), warp: fc.nat() });
const wrap = (layout, at) =>
  Object.fromEntries(layout.inputs.map((input) => [input, at[input] % layout.size(input)]));
const flat = (coordinates, shape) => coordinates.reduce((index, at, axis) => index * shape[axis] + at, 0);
const inside = (coordinates, shape) => coordinates.every((at, axis) => at < shape[axis]);

describe("register layouts", () => {
  test("a blocked layout is lawful, uses every thread and covers its shape", () => {
    fc.assert(
      fc.property(blocked, ({ layout, shape, warps }) => {
        expect(layout.flaw).toBeUndefined();
        expect([layout.size("lane"), layout.size("warp")]).toEqual([32, warps]);
        expect(
          inside(
            shape.map((size) => size - 1),
            layout.extents,
          ),
        ).toBe(true);
      }),
    );
  });

  test("locate inverts apply, and registerAt inverts registerOffsets", () => {
    fc.assert(
      fc.property(blocked, place, ({ layout }, anywhere) => {
        const at = wrap(layout, anywhere);
        expect(layout.locate(layout.apply(at))).toEqual(at);
        expect(registerAt(layout, registerOffsets(layout)[at.register])).toBe(at.register);
      }),
    );
  });

  test("a reshaped layout keeps every element in its place, and padding outside", () => {
    let reshapes = 0;
    fc.assert(
      fc.property(blocked, place, fc.nat(), ({ layout, shape }, anywhere, pick) => {
        const total = product(shape);
        const divisors = Array.from({ length: total }, (_, i) => i + 1).filter((size) => total % size === 0);
        const inner = divisors[pick % divisors.length];
        const to = [total / inner, inner];
        const reshaped = layout.reshape(shape, to);
        if (!reshaped) return;
        reshapes++;
        const [before, after] = [layout, reshaped].map((each) => each.apply(wrap(layout, anywhere)));
        expect(inside(after, to)).toBe(inside(before, shape));
        if (inside(before, shape)) expect(flat(after, to)).toBe(flat(before, shape));
      }),
      { numRuns: runs(400) },
    );
    expect(reshapes).toBeGreaterThan(20);
  });

  test("removing an axis keeps each thread on its line", () => {
    fc.assert(
      fc.property(blocked, place, fc.nat(), ({ layout }, { lane, warp }, pick) => {
        const axis = pick % layout.rank;
        const thread = wrap(layout, { register: 0, lane, warp });
        expect(removeAxis(layout, axis).apply(thread)).toEqual(layout.apply(thread).toSpliced(axis, 1));
      }),
    );
  });

  test("joining elements undoes splitting them, and resizing keeps the threads", () => {
    fc.assert(
      fc.property(blocked, extent, ({ layout, shape }, size) => {
        const last = layout.rank - 1;
        expect(joinElements(splitElements(layout, last, 2), last, 2).equals(layout)).toBe(true);
        const resized = resize(layout, shape.with(last, size));
        expect(resized.flaw).toBeUndefined();
        expect(sameThreads(resized, layout) && resized.extents[last] >= size).toBe(true);
      }),
    );
  });

  test("fragments follow the instruction set's formulas", () => {
    for (let lane = 0; lane < 32; lane++) {
      const [g, q] = [lane >> 2, lane % 4];
      for (let i = 0; i < 4; i++) {
        expect(accumulatorFragment.apply({ lane, register: i })).toEqual([g + 8 * (i >> 1), 2 * q + (i % 2)]);
      }
      for (const bytes of [1, 2, 4]) {
        const p = 4 / bytes;
        for (let register = 0; register < 4 * p; register++) {
          const [j, x] = [Math.floor(register / p), register % p];
          expect(lhsFragment(bytes).apply({ lane, register })).toEqual([
            g + 8 * (j % 2),
            4 * p * (j >> 1) + p * q + x,
          ]);
          if (j < 2) expect(rhsFragment(bytes).apply({ lane, register })).toEqual([4 * p * j + p * q + x, g]);
        }
      }
    }
  });

  test("a 16x16 A fragment is one ldmatrix.x4, and a row-major B needs the transposing form", () => {
    const plan = planMatrices(lhsFragment(2), 1, 2);
    expect(plan.rows.size("register")).toBe(1);
    for (let lane = 0; lane < 32; lane++)
      expect(plan.rows.apply({ lane })).toEqual([lane % 16, 8 * (lane >> 4)]);
    expect(planMatrices(rhsFragment(2), 1, 2).transpose).toBe(true);
    expect(planMatrices(rhsFragment(1), 1, 1)).toBeUndefined();
  });
});

describe("shared layouts", () => {
  test("every element has its own bytes inside the buffer", () => {
    const matrices = fc
      .tuple(fc.constantFrom(1, 3), extent, extent)
      .filter((shape) => product(shape) <= 4096);
    fc.assert(
      fc.property(
        matrices,
        fc.constantFrom(1, 2, 4),
        fc.constantFrom(...slabWidths),
        (shape, bytes, width) => {
          const layout = new SharedLayout(shape, bytes, width);
          const [, rows, columns] = shape;
          const offsets = Array.from({ length: product(shape) }, (_, i) =>
            layout.byteOffset([
              Math.floor(i / (rows * columns)),
              Math.floor(i / columns) % rows,
              i % columns,
            ]),
          );
          expect(new Set(offsets).size).toBe(product(shape));
          expect(Math.max(...offsets)).toBeLessThan(layout.bytes);
        },
      ),
    );
  });

  test("the 128-byte swizzle puts element (70, 21) of a bf16 tile where tensor cores read it", () => {
    expect(0x400 + new SharedLayout([128, 64], 2, 128).byteOffset([70, 21])).toBe(0x274a);
  });

  test.each([1, 2, 4, 8])("transposing %i-byte elements meets no bank conflict", (bytes) => {
    const shape = [128, 128];
    const buffer = new SharedLayout(shape, bytes, 128);
    const layout = transposingLayout(shape, 1, 0, bytes, 4);
    /** The most distinct words in one bank among the lanes that the hardware serves together. */
    const conflicts = (rows, swap, accessBytes) => {
      const together = Math.min(32, 128 / accessBytes);
      let worst = 0;
      for (let first = 0; first < 32; first += together) {
        const banks = Array.from({ length: 32 }, () => new Set());
        for (let lane = first; lane < first + together; lane++) {
          const at = rows.apply({ lane });
          const start = buffer.byteOffset(swap ? at.toReversed() : at);
          for (let byte = start; byte < start + accessBytes; byte++) banks[(byte >> 2) % 32].add(byte >> 2);
        }
        worst = Math.max(worst, ...banks.map((words) => words.size));
      }
      return worst;
    };
    expect(conflicts(bytes === 2 ? planMatrices(layout, 1, 2).rows : layout, false, 16)).toBe(1);
    expect(conflicts(layout, true, bytes === 2 ? 4 : bytes)).toBe(1);
  });
});
