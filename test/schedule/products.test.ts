import { expect, test } from "vitest";
import { HostTensor } from "../../runtime/index.ts";
import { checkKernel } from "../harness/check-kernel.ts";
import { gemm, gemmArgs } from "./programs.ts";

const remarksOf = ({ diagnostics }: ReturnType<typeof checkKernel>) =>
  diagnostics.map(({ message }) => message).join("\n");

test.each([
  ["sm_80", "mma.sync", "cp.async.cg"],
  ["sm_90a", "wgmma.mma_async", "cp.async.bulk.tensor"],
  ["sm_100a", "tcgen05.mma", "cp.async.bulk.tensor"],
  ["sm_120", "mma.sync", "cp.async.bulk.tensor"],
] as const)("%s uses its best instructions, for any trip count", (target, product, copy) => {
  const result = checkKernel(gemm({ k: 32 }), {
    target,
    args: gemmArgs(130, 72, 328),
    moreArgs: [gemmArgs(1, 8, 8), gemmArgs(8, 8, 0)],
  });
  expect(result.ptx).toContain(product);
  expect(result.ptx).toContain(copy);
  expect(remarksOf(result)).toBe("");
});

test.each([
  ["sm_90a", { m: 48, warps: 4 }, "mma.sync, not wgmma: wgmma needs M to be a multiple of 64"],
  ["sm_90a", { m: 64, k: 24, warps: 4 }, "needs K to be a multiple of 16"],
  ["sm_100a", { m: 64, warps: 2 }, "mma.sync, not tcgen05"],
  [
    "sm_90a",
    { m: 32, n: 32, k: 16, warps: 4, input: "f32" },
    "FMAs, not tensor cores: f32 inputs stay exact",
  ],
  ["sm_90a", { m: 64, warps: 4, align: 4 }, "uses cp.async, not TMA"],
  ["sm_90a", { m: 64, warps: 4, align: 2 }, "uses threads, not TMA"],
] as const)("%s takes a slower way for %o, and says why", (target, shape, remark) => {
  expect(remarksOf(checkKernel(gemm(shape), { target, args: gemmArgs(70, 72, 104) }))).toContain(remark);
});

test.each([
  ["sm_90a", { input: "f16", clauses: "transpose_a" }],
  ["sm_100a", { input: "f16", clauses: "transpose_a" }],
  ["sm_80", { input: "f16", clauses: "transpose_a" }],
  ["sm_90a", { input: "i8", sum: "i32" }],
  ["sm_90a", { input: "f32", k: 32, clauses: "transpose_b precision(tf32)" }],
  ["sm_90a", { input: "f8E4M3FN", clauses: "" }],
  ["sm_90a", { input: "f8E5M2", clauses: "transpose_a transpose_b" }],
  ["sm_90a", { sum: "bf16", k: 128 }],
] as const)("%s multiplies %o", (target, shape) => {
  const clauses = "clauses" in shape ? shape.clauses : undefined;
  checkKernel(gemm(shape), { target, args: gemmArgs(144, 80, 112, clauses) });
});

test.each([
  ["sm_90a", 64],
  ["sm_90a", 256],
  ["sm_89", 64],
] as const)("%s promotes fp8 sums to f32, with %i columns", (target, n) => {
  // Each 1 * 1 is below the last of the 13 fraction bits that the tensor cores keep of 256 * 256.
  const row = Array.from({ length: 384 }, (_, k) => (k === 0 ? 256 : k < 128 ? 0 : 1));
  const operand = HostTensor.from("f8E4M3FN", [4, 384], (i) => row[i % 384]);
  const args = { A: operand, B: operand, C: "zeros:4x4" };
  const { tensors } = checkKernel(gemm({ input: "f8E4M3FN", n, k: 128 }), { target, args });
  expect(tensors.C.toArray()).toEqual(Array(16).fill(256 * 256 + 256));
});

const loadedOperands = `
func.func @twice(%A: memref<128x128xf16>, %B: memref<128x64xf16>, %C: memref<128x64xf32>) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  tile.grid (%i) to (1) step (1) warps(4) {
    %start = tile.load %C : tensor<128x64xf32>
    %sum = scf.for %k = %c0 to %c128 step %c32 iter_args(%acc = %start) -> (tensor<128x64xf32>) {
      %a = tile.load %A[0, %k] : tensor<128x32xf16>
      %b = tile.load %B[%k, 0] : tensor<32x64xf16>
      %once = tile.gemm %a, %b, %acc : tensor<128x64xf32>
      SECOND
      scf.yield %next : tensor<128x64xf32>
    }
    tile.store %sum to %C
  }
  return
}`;

test.each(["sm_80", "sm_90a", "sm_100a"] as const)(
  "%s chains products of loaded and computed tensors",
  (target) => {
    const loaded = loadedOperands.replace("SECOND", "%next = tile.gemm %a, %b, %once : tensor<128x64xf32>");
    expect(checkKernel(loaded, { target, args: {} }).ptx).toContain("cp.async");
    const computed = `%x = arith.mulf %a, %a : tensor<128x32xf16>
    %y = arith.negf %b : tensor<32x64xf16>
    %next = tile.gemm %x, %y, %once : tensor<128x64xf32>`;
    checkKernel(loadedOperands.replace("SECOND", computed), { target, args: {} });
  },
);
