import { expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

it("visits each point of a three-axis grid once, with run-time bounds and steps", () => {
  const source = `func.func @f(%seen: memref<7x5x3xi32>, %x: index, %y: index, %step: index) {
    %one = arith.constant 1 : i32
    tile.grid (%i, %j, %k) to (%x, %y, 3) step (%step, 1, 2) warps(1) {
      tile.atomic_add %one to %seen[%i, %j, %k]
    }
    return
  }`;
  const moreArgs = [
    { x: -3, y: -1, step: 1 },
    { x: 7, y: 0, step: 1 },
  ];
  const { seen } = checkKernel(source, {
    target: "sm_80",
    args: { seen: "zeros", x: 7, y: 4, step: 3 },
    moreArgs,
  }).tensors;
  expect(seen.toArray().reduce((a, b) => a + b)).toBe(3 * 4 * 2);
  expect(() => checkKernel(source, { target: "sm_80", args: { x: 7, y: 4, step: 0 } })).toThrow(/positive/);
});

it("runs grids in order through a workspace, in a loop and a branch, with narrow and boolean scalars", () => {
  const source = `func.func @f(%X: memref<?xf16>, %times: index, %factor: f16, %negate: i1) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %n = memref.dim %X, %c0 : memref<?xf16>
    %twice = arith.addf %factor, %factor : f16
    %copy = memref.alloc(%n) : memref<?xf16>
    scf.for %round = %c0 to %times step %c1 {
      tile.grid (%i) to (%n) step (32) warps(1) {
        %x = tile.load %X[%i] : tensor<32xf16>
        %k = tile.splat %twice : tensor<32xf16>
        %y = arith.mulf %x, %k : tensor<32xf16>
        %minus = arith.negf %y : tensor<32xf16>
        %z = arith.select %negate, %minus, %y : tensor<32xf16>
        tile.store %z to %copy[%i]
      }
      %later = arith.cmpi ne, %round, %c0 : index
      scf.if %later {
        tile.grid (%i) to (%n) step (8) warps(1) {
          tile.copy %copy[%i][8] to %X[%i]
        }
      }
    }
    memref.dealloc %copy : memref<?xf16>
    return
  }`;
  const args = { X: Array.from({ length: 40 }, (_, i) => i), times: 4, factor: 1.5, negate: true };
  const { X } = checkKernel(source, { target: "sm_90a", args, moreArgs: [{ ...args, X: [] }] }).tensors;
  expect(X.toArray()).toEqual(args.X.map((x) => -27 * x));
});

it("describes strided views to TMA: a slice, a single row, a repeated row and an empty tensor", () => {
  const source = `func.func @f(%X: memref<?x?xf16, strided<[?, 1]>> {tile.align = 16}, %Y: memref<8x64xf16>) {
    tile.grid (%i) to (1) step (1) warps(1) {
      %s = tile.alloc : !tile.shared<8x64xf16>
      %full = mbarrier.alloc count(1) : !mbarrier.group<1>
      mbarrier.arrive %full[0] expect(1024)
      nvgpu.tma_load %X[0, 0] to %s signal %full[0]
      mbarrier.wait %full[0] parity(0)
      tile.copy %s to %Y
    }
    return
  }`;
  const whole = HostTensor.random("f16", [6, 80]);
  const view = (shape: number[], strides: number[]) => ({
    X: new HostTensor("f16", { shape, strides, offset: 8 }, whole.storage),
  });
  const moreArgs = [view([6, 37], [80, 1]), view([1, 70], [3, 1]), view([6, 0], [80, 1])];
  const { Y } = checkKernel(source, { target: "sm_90a", args: view([5, 64], [0, 1]), moreArgs }).tensors;
  expect(Y.slice(0, 4, 5).toArray()).toEqual(whole.toArray().slice(8, 72));
});
