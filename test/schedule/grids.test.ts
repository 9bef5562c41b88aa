import { expect, test } from "vitest";
import { checkKernel, checkRewrite } from "../harness/check-kernel.ts";
import { gemm, gemmArgs, pinned } from "./programs.ts";

/** Adds 1 to its own cell, in a loop whose trip count is `trips`, so a point run twice or never shows. */
function counter(attributes: string, trips: string): string {
  return `
func.func @count(%X: memref<?x?xf32> {tile.align = 16}, %seen: memref<?x?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %I, %J, %L = tile.shape %seen
  tile.grid (%i, %j, %l) to (%I, %J, %L) step (1, 1, 1) warps(1) attributes {${attributes}} {
    %a = tile.alloc : !tile.shared<32xf32> 
    %b = tile.alloc : !tile.shared<32xf32>
    %rising = arith.addi %i, %c1 : index
    %falling = arith.subi %J, %j : index
    scf.for %k = %c0 to ${trips} step %c1 {
      tile.copy %X[%i, 0] to %a
      tile.copy %X[%j, 0] to %b
      %x = tile.get %a[0] : f32
      %y = tile.get %b[0] : f32
      %differ = arith.cmpf une, %x, %y : f32
      %step = arith.extui %differ : i1 to i32
      %amount = arith.addi %step, %one : i32
      tile.atomic_add %amount to %seen[%i, %j, %l]
    }
  }
  return
}`;
}

test.each([
  ["tile.persistent, tile.raster_width = 0", "%L"],
  ["tile.persistent, tile.raster_width = 3", "%L"],
  ["tile.raster_width = 2", "%L"],
  ["tile.persistent, tile.raster_width = 1", "%rising"],
  ["tile.persistent, tile.raster_width = 1", "%falling"],
])("with %s and %s trips, every point runs once", (attributes, trips) => {
  for (const shape of ["7x5x2", "1x1x1", "4x9x3", "3x0x2"]) {
    const args = { X: "random:9x32", seen: `zeros:${shape}` };
    expect(checkRewrite(counter(attributes, trips), "tile-schedule", args, { target: "sm_90a" })).toMatch(
      /tile.grid \(%\w+\) to/,
    );
  }
});

test.each([
  [{ multicast: 2 }, {}, "multicast::cluster"],
  [{ multicast: 4, persistent: false }, {}, "multicast::cluster"],
  [{ multicast: 1, staging: 32768 }, { n: 104 }, "cp.async.bulk.tensor.2d.global"],
  [{ multicast: 1, staging: 32768, storer: false }, { n: 96 }, "cp.async.bulk.tensor.2d.global"],
  [{ staging: 32768, "evict-first": 2 }, { n: 128 }, "L2::cache_hint"],
  [{ staging: 0, overlap: false }, {}, "st.global"],
  [{ specialize: false }, {}, "wgmma"],
  [{ stages: 1 }, {}, "wgmma"],
  [{ stages: 2 }, { m: 64, warps: 4 }, "bar.arrive"],
  [{ teams: false }, { m: 64, warps: 4 }, "wgmma"],
] as const)("a product is right with %o and tiles of %o", (options, shape, instruction) => {
  const { ptx } = checkKernel(gemm({ k: 32, ...shape }), {
    target: "sm_90a",
    passOptions: pinned(options),
    args: gemmArgs(300, 200, 96),
    moreArgs: [gemmArgs(264, 8, 0), gemmArgs(264, 8, 40)],
    multiprocessors: 2,
  });
  expect(ptx).toContain(instruction);
});

test("a block of 16 warps cuts a product of 256 columns into instructions that ptxas takes", () => {
  checkKernel(gemm({ m: 192, n: 256, k: 16, warps: 12 }), { target: "sm_90a", args: gemmArgs(8, 200, 32) });
});

test.each([true, false])(
  "a store is staged when nothing bounds the grid, with persistent=%s",
  (persistent) => {
    const source = gemm({ n: 128, k: 16 })
      .replace("%M, %N = tile.shape %C", "")
      .replace("%C: memref", "%M: index, %N: index, %C: memref");
    const args = { ...gemmArgs(8, 200, 32), M: 8, N: 200 };
    const { ptx } = checkKernel(source, {
      target: "sm_90a",
      args,
      passOptions: pinned({ persistent, staging: 32768, multicast: 1, band: 0 }),
    });
    expect(ptx).toContain("cp.async.bulk.tensor.2d.global");
  },
);

test.each([
  ["the other side of a branch", "} else {", true],
  ["the same side", "", false],
])("a store is staged, or not, beside another to its destination on %s", (_, between, isStaged) => {
  const stores = `%first = arith.cmpi eq, %m, %c0 : index
    scf.if %first { tile.store %sum to %C[%m, %n] ${between} \n tile.store %sum to %C[%m, %n][%M, 128] }`;
  const source = gemm({ n: 128, k: 16 }).replace("tile.store %sum to %C[%m, %n]", stores);
  const { ptx } = checkKernel(source, { target: "sm_90a", args: gemmArgs(136, 16, 16) });
  expect(ptx.includes("cp.async.bulk.tensor.2d.global")).toBe(isStaged);
});

test("two stores share a storer, a few buffers each", () => {
  const source = gemm({ n: 128, k: 16 })
    .replace("%C: memref", "%D: memref<?x?xf32> {tile.align = 16}, %C: memref")
    .replace("tile.store %sum", "tile.store %sum to %D[%m, %n] \n tile.store %sum");
  const args = { ...gemmArgs(200, 128, 32), D: "zeros:200x128" };
  checkKernel(source, {
    target: "sm_90a",
    args,
    passOptions: pinned({ staging: 32768, multicast: 1 }),
    multiprocessors: 1,
  });
});

test("the user's own staging buffer gives way to the schedule's", () => {
  const source = gemm().replace(
    "tile.store %sum to %C[%m, %n]",
    `%c = tile.alloc : !tile.shared<128x64xf32>
    tile.store %sum to %c
    tile.copy %c to %C[%m, %n]`,
  );
  expect(checkRewrite(source, "tile-schedule", gemmArgs(130, 72, 72), { target: "sm_90a" })).not.toContain(
    "%c = tile.alloc",
  );
});

test.each([0, 3])("tile.split_k = %i adds the parts up in a second grid", (parts) => {
  const source = gemm({ m: 64, k: 16, warps: 4, grid: `tile.split_k = ${parts}` });
  const { ptx } = checkKernel(source, {
    target: "sm_90a",
    args: gemmArgs(70, 40, 520),
    moreArgs: [gemmArgs(8, 8, 16)],
  });
  expect(ptx.match(/\.entry/g)).toHaveLength(2);
});

test.each([
  [64, true],
  [72, false],
])("stores of %i columns that overlap in a loop over tiles land in order", (columns, isStaged) => {
  const source = `!acc = tensor<64x${columns}xf32>
func.func @k(%A: memref<64x128xf16> {tile.align = 16}, %B: memref<72x128xf16> {tile.align = 16}, %C: memref<64x256xf16> {tile.align = 16}, %K: index) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  tile.grid (%block) to (1) step (1) warps(4) attributes {tile.ping_pong_tiles = false} {
    scf.for %tile = %c0 to %c32 step %c8 {
      %zero = arith.constant dense<0.0> : !acc
      %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> (!acc) {
        %a = tile.load %A[0, %k] : tensor<64x64xf16>
        %b = tile.load %B[0, %k] : tensor<${columns}x64xf16>
        %next = tile.gemm %a, %b, %acc transpose_b : !acc
        scf.yield %next : !acc
      }
      %half = arith.truncf %sum : !acc to tensor<64x${columns}xf16>
      %column = arith.subi %c32, %tile : index
      tile.store %half to %C[0, %column]
    }
  }
  return
}`;
  const { ptx } = checkKernel(source, { target: "sm_90a", args: { K: 128 }, schedules: [0, 1] });
  expect(/cp\.async\.bulk\.tensor\.2d\.global/.test(ptx)).toBe(isStaged);
});
