/** `acc + a @ b` must become one accumulating MMA, or each iteration waits for it and holds a second accumulator. */
import { expect, test } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";

function loop(input, sum, body) {
  return `
!acc = tensor<64x64x${sum}>
func.func @k(%A: memref<64x256x${input}>, %B: memref<64x256x${input}>, %C: memref<64x64x${sum}>) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  tile.grid (%i) to (1) step (1) warps(4) {
    %zero = arith.constant dense<${sum === "i32" ? "0" : "0.0"}> : !acc
    %total = scf.for %k = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> (!acc) {
      %a = tile.load %A[0, %k] : tensor<64x64x${input}>
      %p = tile.gemm %a, %a, %zero transpose_b : !acc
      %b = tile.load %B[0, %k] : tensor<64x64x${input}>
      %q = tile.gemm %b, %b, %zero transpose_b : !acc
      ${body}
      scf.yield %next : !acc
    }
    tile.store %total to %C
  }
  return
}`;
}

const small = (period) => Array.from({ length: 64 * 256 }, (_, i) => ((i * 7 + (i >> 8)) % period) - 2);
const additions = (source, pattern) =>
  checkKernel(source, { target: "sm_90a", args: { A: small(5), B: small(3) } }).ptx.match(pattern)?.length ??
  0;
const floats = (flags) => (result, lhs, rhs) => `${result} = arith.addf ${lhs}, ${rhs} ${flags} : !acc\n`;
const reordered = floats("fastmath<reassoc>");
const FLOAT_ADDITION = /\badd(\.rn)?\.f32/g;

test("integers accumulate in the MMA without any flag", () => {
  const body = "%s = arith.addi %acc, %p : !acc\n %next = arith.addi %q, %s : !acc";
  // Each of the two additions would take 32 instructions, beside the 48 of counters and addresses.
  expect(additions(loop("i8", "i32", body), /\badd\.s32/g)).toBeLessThan(64);
});

test("a sum of two MMAs joins the accumulator", () => {
  const body = reordered("%s", "%p", "%q") + reordered("%next", "%acc", "%s");
  expect(additions(loop("f16", "f32", body), FLOAT_ADDITION)).toBe(0);
});

test("a loop that subtracts carries the negation", () => {
  const subtracting = (flags) =>
    loop("f16", "f32", `${reordered("%s", "%p", "%q")} %next = arith.subf %acc, %s ${flags} : !acc`)
      .replace("(%acc = %zero)", "(%acc = %start)")
      .replace("%total =", "%start = tile.load %C : !acc\n %total =");
  const subtractions = (flags) => additions(subtracting(flags), /\bsub(\.rn)?\.f32/g);
  // Before and after the loop, against once in each iteration.
  expect([subtractions("fastmath<reassoc>"), subtractions("")]).toEqual([64, 32]);
});

test("floats keep their order without reassoc", () => {
  const body = floats("")("%s", "%p", "%q") + floats("")("%next", "%acc", "%s");
  expect(additions(loop("f16", "f32", body), FLOAT_ADDITION)).toBe(64);
});

test("an MMA that is added twice is not folded", () => {
  const body = reordered("%s", "%p", "%p") + reordered("%t", "%s", "%q") + reordered("%next", "%acc", "%t");
  expect(additions(loop("f16", "f32", body), FLOAT_ADDITION)).toBeGreaterThan(0);
});
