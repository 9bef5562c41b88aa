import { describe, expect, test } from "vitest";
import { library } from "../../kernels/index.ts";
import { checkKernel, interpretKernel } from "../harness/check-kernel.ts";
import { cases } from "./cases.ts";

const TOLERANCES = { bf16: 2 ** -6, f16: 2 ** -9, f32: 1e-5, i32: 0, i8: 0 };

describe("the interpreter agrees with a plain reference", () => {
  test("every kernel has a case", () => {
    expect(new Set(cases.map(({ kernel }) => kernel))).toEqual(new Set(Object.keys(library)));
  });

  test.each(cases)("$title", ({ build, args, output, expected }) => {
    const got = interpretKernel(build(), { args })[output].toArray();
    const want = expected();
    const typical = Math.sqrt(want.reduce((total, value) => total + value ** 2, 0) / want.length);
    const allowed = (value) => TOLERANCES[args[output].type] * (Math.abs(value) + typical);
    const wrong = want.flatMap((value, i) =>
      Math.abs(got[i] - value) <= allowed(value) ? [] : [{ i, got: got[i], value }],
    );
    expect(wrong.slice(0, 3)).toEqual([]);
    expect(typical).toBeGreaterThan(0);
  });
});

const TARGETS = ["sm_80", "sm_90a", "sm_100a"];
const compiled = cases.filter(({ interpretOnly }) => !interpretOnly);

/** A kernel's first case runs on every target that has its types. Its variants take turns, to save time. */
function targetsOf(each, position) {
  const able = each.needsFp8 ? TARGETS.slice(1) : TARGETS;
  return compiled.find(({ kernel }) => kernel === each.kernel) === each
    ? able
    : [able[position % able.length]];
}

describe("the compiled kernel agrees with the interpreter", () => {
  const runs = compiled.flatMap((each, i) => targetsOf(each, i).map((target) => ({ ...each, target })));
  test.each(runs)("$title on $target", ({ build, args, target }) => {
    checkKernel(build(), { target, args });
  });
});

test("parameters are checked by name, kind and combination", () => {
  expect(() => library.gemm({ tilem: 64 })).toThrow("gemm has no parameter 'tilem'; did you mean 'tileM'?");
  expect(() => library.gemm({ warps: 0 })).toThrow(
    "parameter 'warps' of gemm must be an integer of at least 1, but is 0",
  );
  expect(() => library.attention({ type: "f32" })).toThrow("must be one of bf16, f16, but is f32");
  expect(() => library.gemm_block_scaled({ tileN: 96 })).toThrow("tileN (96) must divide block (128)");
});
