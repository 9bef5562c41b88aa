import { expect, it } from "vitest";
import {
  input,
  kernelCase,
  moveRegisters,
  output,
  range,
  registers,
  reportOf,
  resultOf,
  simulate,
} from "./harness/cases.ts";
import { product, small } from "./harness/expecting.ts";
import { packedValues } from "./harness/packing.ts";
import { WMMA_FORMS, wmmaBody } from "./harness/wmma.ts";

type Matrix = (row: number, column: number) => number;
const STRIDE = 256;

/** The gaps between lines hold ones. */
function stored(type: string, layout: string, rows: number, columns: number, matrix: Matrix) {
  const values = range((layout === "row" ? rows : columns) * STRIDE, (at) => {
    const [line, place] = [Math.floor(at / STRIDE), at % STRIDE];
    const [row, column] = layout === "row" ? [line, place] : [place, line];
    return row < rows && column < columns ? matrix(row, column) : 1;
  });
  return packedValues(type, values);
}

it.each(WMMA_FORMS)("$shape of $type into $sum, stored as $layouts", (form) => {
  const {
    shape: [m, n, k],
    type,
    sum,
    layouts,
  } = form;
  const [a, b] = [small(1), small(2)].map(
    (matrix): Matrix =>
      (row, at) =>
        type === "b1" ? matrix(row, at) & 1 : matrix(row, at),
  );
  const c = small(3);
  const buffers = {
    a: stored(type, layouts[0], m, k, a),
    b: stored(type, layouts[1], k, n, (at, column) => b(column, at)),
    c: stored(sum, layouts[2], m, n, c),
    out: stored(sum, layouts[3], m, n, () => 1),
  };
  const expected = stored(
    sum,
    layouts[3],
    m,
    n,
    (row, column) => product(a, b, k)(row, column) + c(row, column),
  );
  expect(resultOf(kernelCase({ threads: 32, buffers, body: wmmaBody(form, STRIDE) }))).toEqual([
    ...expected.input,
  ]);
});

const FRAGMENT = registers(0, 8);

it("an accumulator lies as those of two m16n8 MMAs do, with a default stride", () => {
  const body = `wmma.load.c.sync.aligned.row.m16n16k16.f32 ${FRAGMENT}, [%a]; ${moveRegisters("out", "%out", 0, 8)}`;
  const buffers = { a: input("f32", 256, (at) => at), out: output("f32", 256) };
  const values = resultOf(kernelCase({ threads: 32, buffers, body }));
  expect(values.slice(8 * 5, 8 * 6)).toEqual([18, 19, 146, 147, 26, 27, 154, 155]);
});

const load = (operands: string) =>
  `wmma.load.c.sync.aligned.row.m16n16k16.shared.f32 ${FRAGMENT}, ${operands};`;
const report = (body: string) => reportOf(simulate(kernelCase({ body })));

it("a store races with another warp's load, unless a barrier is between", () => {
  const store = `${range(8, (at) => `mov.b32 %r${at}, 0;`).join(" ")} setp.eq.u32 %p0, %w, 0; @%p0 wmma.store.d.sync.aligned.col.m16n16k16.shared.f32 [%s], ${FRAGMENT};`;
  expect(report(`${store} ${load("[%s]")}`)).toMatch(/error: (race|uninitialised)/);
  expect(report(`${store} bar.sync 0; ${load("[%s]")}`)).toBe("");
  expect(report(`${store} bar.sync 0; ${load("[%s]")} @%p0 st.shared.b32 [%s+1020], 0;`)).toMatch(
    /error: race/,
  );
});

it.each([
  ["[%s], 8", /stride 8 is less than the leading dimension 16/],
  ["[%s], 17", /not a multiple of 16 bytes/],
  ["[%s+4]", /not aligned to 16 bytes/],
  ["[%s], %t", /different values for the stride/],
  ["[%s], 1024", /outside the block's shared memory/],
])("a load from %s is an error", (operands, message) => {
  expect(report(load(operands))).toMatch(message);
});
