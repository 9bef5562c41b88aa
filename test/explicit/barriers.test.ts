import { expect, it } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { kernel } from "./kernels.ts";

/** Eight warps fill a ring of two slots with no TMA, and one warp sums it. */
function ring({ count, arrive, cluster }) {
  return `%ring = tile.alloc : !tile.shared<2x512xf32>
    %full = mbarrier.alloc count(${count}) ${cluster ? "cluster" : ""} : !mbarrier.group<2>
    %empty = mbarrier.alloc count(1) ${cluster ? "cluster" : ""} : !mbarrier.group<2>
    tile.role warps(0 to 8) {
      scf.for %i = %c0 to %c8 step %c1 {
        %slot = arith.remui %i, %c2 : index
        %lap = arith.divui %i, %c2 : index
        %other = arith.addi %lap, %c1 : index
        mbarrier.wait %empty[%slot] parity(%other)
        tile.copy %A[%i] to %ring[%slot]
        ${arrive}
      }
    }
    tile.role warps(8 to 9) {
      %zero = arith.constant dense<0.0> : tensor<512xf32>
      %sum = scf.for %i = %c0 to %c8 step %c1 iter_args(%acc = %zero) -> (tensor<512xf32>) {
        %slot = arith.remui %i, %c2 : index
        %lap = arith.divui %i, %c2 : index
        mbarrier.wait %full[%slot] parity(%lap)
        %row = tile.load %ring[%slot] : tensor<512xf32>
        mbarrier.arrive %empty[%slot]
        %next = arith.addf %acc, %row : tensor<512xf32>
        scf.yield %next : tensor<512xf32>
      }
      tile.store %sum to %B[%block]
    }`;
}

it.each([
  ["the role", "sm_80", { count: 1, arrive: "mbarrier.arrive %full[%slot]" }],
  ["each warpgroup", "sm_90a", { count: 2, arrive: "mbarrier.arrive %full[%slot] per(warpgroup)" }],
  ["each warp", "sm_120", { count: 8, arrive: "mbarrier.arrive %full[%slot] per(warp)" }],
  ["each thread", "sm_100a", { count: 256, arrive: "mbarrier.arrive %full[%slot] per(thread)" }],
  ["each thread", "sm_89", { count: 256, arrive: "tile.per_thread (%t) { mbarrier.arrive %full[%slot] }" }],
  [
    "the role, on cluster barriers",
    "sm_90a",
    { count: 1, arrive: "mbarrier.arrive %full[%slot]", cluster: 2 },
  ],
])("hands a ring over with an arrival for %s on %s", (_, target, options) => {
  const grid = { warps: 9, blocks: 2, cluster: options.cluster };
  checkKernel(kernel({ A: "8x512xf32", B: "2x512xf32" }, grid, ring(options)), { target });
});

it("makes barriers afresh in each iteration", () => {
  const body = `scf.for %i = %c0 to %c3 step %c1 {
      %s = tile.alloc : !tile.shared<64xf32>
      %full = mbarrier.alloc count(1) : !mbarrier.group<1>
      mbarrier.arrive %full[0] expect(256)
      nvgpu.tma_load %A[%i] to %s signal %full[0]
      mbarrier.wait %full[0] parity(0)
      tile.copy %s to %B[%i]
    }`;
  checkKernel(kernel({ A: "3x64xf32", B: "3x64xf32" }, { warps: 4 }, body), { target: "sm_90a" });
});

it("lets a block overwrite its neighbour's buffer once that has arrived remotely", () => {
  const body = `%s = tile.alloc : !tile.shared<64xf32>
    %full = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %free = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %peer = arith.xori %block, %c1 : index
    %mask = arith.shli %c1, %peer : index
    scf.for %i = %c0 to %c3 step %c1 {
      mbarrier.arrive %full[0] expect(256)
      mbarrier.arrive %free[0] remote(%peer)
      mbarrier.wait %free[0] parity(%i)
      nvgpu.tma_load %A[%block, %i] to %s signal %full[0] multicast(%mask)
      mbarrier.wait %full[0] parity(%i)
      tile.copy %s to %B[%block, %i]
    }`;
  const grid = { warps: 2, blocks: 2, cluster: 2 };
  checkKernel(kernel({ A: "2x3x64xf32", B: "2x3x64xf32" }, grid, body), { target: "sm_90a" });
});

it("passes global data between the blocks of a cluster", () => {
  const body = `%peer = arith.xori %block, %c1 : index
    tile.copy %A[%block] to %T[%block]
    nvgpu.cluster_arrive
    nvgpu.cluster_wait
    tile.copy %T[%peer] to %B[%block]`;
  const args = { A: "4x64xf32", T: "4x64xf32", B: "4x64xf32" };
  checkKernel(kernel(args, { warps: 2, blocks: 4, cluster: 2 }, body), { target: "sm_90a" });
});

it("syncs by mbarrier where a run-time id could be any named barrier", () => {
  const source = `func.func @any_id(%A: memref<32x32xf32>, %B: memref<32x32xf32>, %id: i32, %threads: i32) {
    tile.grid (%block) to (1) step (1) warps(3) {
      %s = tile.alloc : !tile.shared<32x32xf32>
      %t = tile.alloc : !tile.shared<32x32xf32>
      tile.role warps(0 to 2) {
        tile.copy %A to %s
        tile.transpose %s to %t
        tile.transpose %t to %s
        tile.transpose %s to %t
        named_barrier.arrive %id threads(%threads)
      }
      tile.role warps(2 to 3) {
        named_barrier.sync %id threads(%threads)
        tile.copy %t to %B
      }
    }
    return
  }`;
  const { ptx } = checkKernel(source, { target: "sm_80", args: { id: 1, threads: 96 } });
  expect(ptx).toContain("mbarrier.test_wait");
});

it("hands registers over in each iteration, and back for the code between", () => {
  const body = `%s = tile.alloc : !tile.shared<64x64xf32>
    scf.for %i = %c0 to %c3 step %c1 {
      tile.role warps(1 to 2) registers(56) {
        tile.copy %A[%i, 0, 0][1, 8, 64] to %s[0, 0]
      }
      tile.role warps(4 to 12) registers(224) {
        tile.copy %A[%i, 8, 0][1, 56, 64] to %s[8, 0]
      }
      tile.copy %s to %B[%i]
    }`;
  const { ptx } = checkKernel(kernel({ A: "3x64x64xf32", B: "3x64x64xf32" }, { warps: 12 }, body), {
    target: "sm_90a",
  });
  expect(ptx.match(/setmaxnreg\S* \d+/g).map((line) => line.replace(".sync.aligned.u32", ""))).toEqual([
    "setmaxnreg.dec 56",
    "setmaxnreg.inc 224",
    "setmaxnreg.inc 168",
    "setmaxnreg.dec 168",
  ]);
});

it.each(["sm_80", "sm_100a"])("turns 41 into 42 in handoff on %s", (target) => {
  const { tensors } = checkKernel(example("handoff"), { target, args: { in: [41] } });
  expect([...tensors.out.toArray()]).toEqual([42]);
});
