import { expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const exact = { rtol: 0, atol: 0 };

/** Every value of an integer type, through `field`, to a float. */
function convertAll(bits: 8 | 16, field: string, conversion: string, float: string, addend?: number) {
  const [count, type] = [2 ** bits, `i${bits}` as const];
  const source = `
    !in = tensor<256x${type}>
    !out = tensor<256x${float}>
    func.func @f(%X: memref<${count}x${type}>, %Y: memref<${count}x${float}>) {
      tile.grid (%i) to (${count}) step (256) warps(1) {
        %x = tile.load %X[%i] : !in
        %c3 = arith.constant dense<3> : !in
        %c15 = arith.constant dense<15> : !in
        ${field}
        %float = arith.${conversion} ${field ? "%field" : "%x"} : !in to !out
        %addend = arith.constant dense<${(addend ?? 0).toFixed(1)}> : !out
        %sum = arith.addf %float, %addend : !out
        tile.store ${addend === undefined ? "%float" : "%sum"} to %Y[%i]
      }
      return
    }`;
  const X = HostTensor.from(type, [count], (i) => i - count / 2);
  return checkKernel(source, { target: "sm_80", args: { X }, tolerance: exact }).ptx;
}

const fields = {
  whole: "",
  low: "%field = arith.andi %x, %c15 : !in",
  "high, unsigned": "%field = arith.shrui %x, %c3 : !in",
  "high, signed": "%field = arith.shrsi %x, %c3 : !in",
  "low, signed": "%up = arith.shli %x, %c3 : !in\n%field = arith.shrsi %up, %c3 : !in",
};

it.each(Object.entries(fields))("converts every %s field exactly", (_, field) => {
  for (const conversion of ["sitofp", "uitofp"]) {
    for (const float of ["f32", "f16", "bf16"]) convertAll(8, field, conversion, float);
    convertAll(16, field, conversion, "f32", -8);
  }
});

it("needs no cvt from an integer", () => {
  expect(convertAll(8, fields.low, "uitofp", "f32", -8)).not.toMatch(/cvt\.rn\.f32\.[su]/);
});

it.each(Object.entries(fields))(
  "adds a zero point to pairs of every %s field, as the 16-bit type rounds it",
  (_, field) => {
    for (const float of ["f16", "bf16"]) {
      for (const addend of [-8, 200, -1500]) convertAll(8, field, "sitofp", float, addend);
      convertAll(8, field, "uitofp", float, -128);
      convertAll(16, field, "sitofp", float, 3);
    }
  },
);

it.each(["f16", "bf16"])("converts nibbles to %s without passing through f32", (float) => {
  expect(convertAll(8, fields.low, "uitofp", float, -8)).not.toMatch(/\.f32/);
});
