/** tcgen05.ld.red. No GPU has confirmed it. */
import { expect, it } from "vitest";
import { input, kernelCase, moveRegisters, range, registers, resultOf } from "./harness/cases.ts";

/** Each lane of tensor memory has four cells. The result is each thread's four registers, then its reduction. */
function reduce(
  dtype: "f32" | "i32",
  cell: (lane: number, column: number) => number,
  load: string,
): number[] {
  return resultOf(
    kernelCase({
      target: "sm_103a",
      threads: 32,
      buffers: { out: input(dtype, 160, (at) => (at % 5 < 4 ? cell(Math.floor(at / 5), at % 5) : 0)) },
      body: `tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s], 32; bar.sync 0; ld.shared.b32 %r9, [%s];
        ${moveRegisters("in", "%out", 10, 5)}
        tcgen05.st.sync.aligned.32x32b.x4.b32 [%r9], ${registers(10, 4)}; tcgen05.wait::st.sync.aligned;
        mov.b32 %r2, 0; mov.b32 %r3, 0; tcgen05.ld.red.sync.aligned.${load}; tcgen05.wait::ld.sync.aligned;
        ${moveRegisters("out", "%out", 0, 5)} tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r9, 32;`,
    }),
  );
}

it.each<[string, number[], number]>([
  ["max.f32", [1, -5, 3, Number.NaN], 3],
  ["min.f32", [1, -5, 3, Number.NaN], -5],
  ["max.abs.f32", [1, -5, 3, 2], 5],
  ["min.NaN.f32", [1, -5, Number.NaN, 2], Number.NaN],
  ["min.s32", [4, -5, 3, 9], -5],
  ["min.u32", [4, -5, 3, 9], 3],
])("%s of %j", (form, cells, expected) => {
  const load = `32x32b.x4.${form} ${registers(0, 4)}, %r4, [%r9]`;
  expect(
    reduce(form.endsWith("f32") ? "f32" : "i32", (lane, column) => (lane + 1) * cells[column], load),
  ).toEqual(range(32).flatMap((lane) => [...cells, expected].map((value) => (lane + 1) * value)));
});

it("reduces each half of a split row on its own", () => {
  const load = `16x32bx2.x2.max.u32 ${registers(0, 2)}, %r4, [%r9], 2`;
  expect(reduce("i32", (lane, column) => 10 * lane + column, load)).toEqual(
    range(32).flatMap((thread) => {
      const first = 10 * (thread % 16) + (thread < 16 ? 0 : 2);
      return [first, first + 1, 0, 0, first + 1];
    }),
  );
});
