/** Faults that other tile compilers shipped, in pipelines and warp specialisation. Each names its public report. */
import { expect, test } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { kernel, series } from "../memory/kernels.ts";

test.each([
  [1, "sm_90a"],
  [3, "sm_90a"],
  [3, "sm_100a"],
] as const)("a loop of one iteration finishes with %i stages on %s (tilelang 2566)", (stages, target) => {
  const source = `func.func @gemv(%x: memref<1x64xbf16>, %W: memref<64x?xbf16> {tile.align = 16}, %y: memref<1x?xf32>) {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %rows, %N = tile.shape %W
    %one, %K = tile.shape %x
    tile.grid (%n) to (%N) step (256) warps(8) {
      %a = tile.alloc : !tile.shared<1x64xbf16>
      %b = tile.alloc : !tile.shared<64x256xbf16>
      %zero = arith.constant dense<0.0> : tensor<1x256xf32>
      %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> tensor<1x256xf32> {
        tile.copy %x[0, %k] to %a
        tile.copy %W[%k, %n] to %b
        %next = tile.gemm %a, %b, %acc : tensor<1x256xf32>
        scf.yield %next : tensor<1x256xf32>
      } {tile.stages = ${stages}}
      tile.store %sum to %y[0, %n]
    }
    return
  }`;
  const { tensors } = checkKernel(source, {
    target,
    args: { x: series(64, () => 1), W: "random:64x4096", y: "zeros:1x4096" },
  });
  const weights = tensors.W.toArray();
  expect(tensors.y.toArray()[4095]).toBeCloseTo(
    series(64, (k) => weights[k * 4096 + 4095]).reduce((a, b) => a + b),
    3,
  );
});

test.each([
  [1, "sm_90a"],
  [2, "sm_90a"],
  [4, "sm_90a"],
  [3, "sm_80"],
] as const)("a load stays behind an earlier read with %i stages on %s (tilelang 2668)", (stages, target) => {
  const source = kernel(
    "%P: memref<32xi32>, %in: memref<8x32xi32>, %out: memref<32xi32>",
    `%s = tile.alloc : !tile.shared<32xi32>
    tile.copy %P to %s
    %zero = arith.constant dense<0> : tensor<32xi32>
    %sum = scf.for %k = %c0 to %c8 step %c1 iter_args(%acc = %zero) -> tensor<32xi32> {
      %t = tile.load %s : tensor<32xi32>
      %next = arith.addi %acc, %t : tensor<32xi32>
      tile.copy %in[%k] to %s
      scf.yield %next : tensor<32xi32>
    } {tile.stages = ${stages}}
    tile.store %sum to %out`,
  );
  const args = { P: series(32, (i) => 1000 * i), in: series(256, (i) => 2 ** Math.floor(i / 32)) };
  expect(checkKernel(source, { target, args }).tensors.out.toArray()).toEqual(
    series(32, (i) => 1000 * i + 127),
  );
});

test.each(["sm_80", "sm_90a"] as const)(
  "fewer iterations than stages touch only their own rows on %s (llvm 112418)",
  (target) => {
    const source = kernel(
      "%in: memref<6x64xi32>, %out: memref<6x64xi32>, %n: index",
      `%s = tile.alloc : !tile.shared<64xi32>
    scf.for %i = %c0 to %n step %c1 {
      tile.copy %in[%i] to %s
      %t = tile.load %s : tensor<64xi32>
      %row = arith.addi %i, %c1 : index
      tile.atomic_add %t to %out[%row]
    } {tile.stages = 3}`,
    );
    const [args, ...moreArgs] = [2, 0, 1, 3, 4].map((n) => ({
      in: series(384),
      out: series(384, () => -1),
      n,
    }));
    const { tensors } = checkKernel(source, { target, args, moreArgs });
    expect(tensors.out.toArray()).toEqual(series(384, (i) => (i >= 64 && i < 192 ? i - 64 : -1)));
  },
);

test.each([1, 3])("threads keep their numbers when %i stages may add a loader (tilelang 2346)", (stages) => {
  const source = kernel(
    "%A: memref<256x256xf16>, %B: memref<32x256xf16>, %C: memref<256x32xf32>, %seen: memref<640xi32>",
    `%a = tile.alloc : !tile.shared<256x64xf16>
    %b = tile.alloc : !tile.shared<32x64xf16>
    %zero = arith.constant dense<0.0> : tensor<256x32xf32>
    %sum = scf.for %k = %c0 to %c256 step %c64 iter_args(%acc = %zero) -> tensor<256x32xf32> {
      tile.copy %A[0, %k] to %a
      tile.copy %B[0, %k] to %b
      %next = tile.gemm %a, %b, %acc transpose_b : tensor<256x32xf32>
      scf.yield %next : tensor<256x32xf32>
    } {tile.stages = ${stages}}
    tile.store %sum to %C
    tile.per_thread (%t) {
      %value = arith.constant 1024 : i32
      tile.atomic_add %value to %seen[%t]
    }`,
    16,
  );
  const { tensors } = checkKernel(source, { target: "sm_90a", args: { seen: "zeros:640" } });
  expect(tensors.seen.toArray()).toEqual(series(640, (t) => (t < 512 ? 1024 : 0)));
});
