import { expect, it } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { kernel, named } from "./kernels.ts";

const target = "sm_90a";
const BYTES = { i8: 1, f16: 2, bf16: 2, f32: 4, i32: 4, i64: 8 };

// Threads read what TMA loaded and write what it stores, so a fault in one direction cannot undo itself.
it.each(
  named([
    { type: "f32", tensor: "1000", tile: "600", at: "500" },
    { type: "f16", tensor: "70x200", tile: "64x128", at: "10, 80" },
    { type: "f16", tensor: "40x96", tile: "24x96", at: "20, 0" },
    { type: "i8", tensor: "300x32", tile: "296x32", at: "8, 0" },
    { type: "f16", tensor: "20x40", tile: "16x24", at: "3, 8", slab: 16 },
    { type: "f16", tensor: "20x40", tile: "5x24", at: "3, 8" },
    { type: "i64", tensor: "3x9x16", tile: "2x8x16", at: "1, 2, 0" },
    { type: "bf16", tensor: "3x20x2x128", tile: "16x128", at: "1, 8, 1, 0", sizes: "[1, 16, 1, 128]" },
    { type: "f32", tensor: "2x3x2x9x8", tile: "2x2x2x8x8", at: "0, 2, 0, 3, 0" },
  ]),
)("loads and stores %s", (_, { type, tensor, tile, at, sizes = "", slab }) => {
  const bytes = tile.split("x").reduce((total, extent) => total * extent, BYTES[type]);
  const buffer = `!tile.shared<${tile}x${type}${slab ? `, #tile.shared_layout<slab = ${slab}>` : ""}>`;
  const body = `%in = tile.alloc : ${buffer}
    %out = tile.alloc : ${buffer}
    %full = mbarrier.alloc count(1) : !mbarrier.group<1>
    mbarrier.arrive %full[0] expect(${bytes})
    nvgpu.tma_load %A[${at}]${sizes} to %in signal %full[0]
    mbarrier.wait %full[0] parity(0)
    %loaded = tile.load %in : tensor<${tile}x${type}>
    %given = tile.load %T : tensor<${tile}x${type}>
    tile.store %loaded to %T
    tile.store %given to %out
    nvgpu.tma_store %out to %B[${at}]${sizes}
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(0)`;
  const args = { A: `${tensor}x${type}`, B: `${tensor}x${type}`, T: `${tile}x${type}` };
  checkKernel(kernel(args, { warps: 2 }, body), { target });
});

it.each([-3, 2 ** 32 + 1, -(2 ** 32) + 1])("treats row %i as the position that it is", (row) => {
  const source = `func.func @far(%A: memref<8x8xf32>, %B: memref<8x8xf32>, %T: memref<8x8xf32>, %row: index) {
    tile.grid (%block) to (1) step (1) warps(1) {
      %s = tile.alloc : !tile.shared<8x8xf32>
      %full = mbarrier.alloc count(1) : !mbarrier.group<1>
      mbarrier.arrive %full[0] expect(256)
      nvgpu.tma_load %A[%row, 0] to %s signal %full[0]
      mbarrier.wait %full[0] parity(0)
      tile.copy %s to %T
      %zero = arith.constant 0 : index
      %clamped = arith.maxsi %row, %zero : index
      nvgpu.tma_store %s to %B[%clamped, 0]
      nvgpu.tma_store_commit
      nvgpu.tma_store_wait pending(0)
    }
    return
  }`;
  checkKernel(source, { target, args: { row } });
});

it.each([
  ["add", "f32"],
  ["add", "i32"],
  ["min", "i32"],
  ["max", "f16"],
])("reduces by %s on %s from several blocks", (kind, type) => {
  const body = `%s = tile.alloc : !tile.shared<16x32x${type}>
    tile.copy %A[%block] to %s
    nvgpu.tma_store %s to %B[4, 0] reduce(${kind})
    nvgpu.tma_store_commit
    nvgpu.tma_store_wait pending(0) read`;
  checkKernel(kernel({ A: `3x16x32x${type}`, B: `18x32x${type}` }, { warps: 2, blocks: 3 }, body), {
    target,
  });
});

it("multicasts a quarter from each block of a cluster", () => {
  const body = `%s = tile.alloc : !tile.shared<32x64xf16>
    %full = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %rank = nvgpu.cluster_rank : index
    %row = arith.muli %rank, %c8 : index
    %from = arith.muli %block, %c8 : index
    mbarrier.arrive %full[0] expect(4096)
    nvgpu.tma_load %A[%from, 0] to %s[%row, 0][8, 64] signal %full[0] multicast(15)
    mbarrier.wait %full[0] parity(0)
    tile.copy %s to %B[%block]`;
  checkKernel(kernel({ A: "64x64xf16", B: "8x32x64xf16" }, { warps: 2, blocks: 8, cluster: 4 }, body), {
    target,
  });
});

it.each(
  named([
    { planes: [0, 1, 2], columns: 64, instructions: 1 },
    { planes: [-1, 0, 1, 2, 3, 4], columns: 128, instructions: 2 },
    { planes: [0, 1, 3, 4], columns: 64, instructions: 2 },
    { planes: [2, 1, 0], columns: 64, instructions: 3 },
    { planes: [0, 1, 2], columns: 64, places: [1, 0, 2], instructions: 3 },
    { planes: [0, 1, 2], columns: 16, rows: 128, instructions: 2 },
  ]),
)("stacks loads from neighbouring planes: %s", (_, { planes, places, columns, rows = 8, instructions }) => {
  const tile = `${planes.length * rows}x${columns}xf16`;
  const loads = planes.map(
    (plane, i) =>
      `nvgpu.tma_load %A[${plane}, 3, 0][1, ${rows}, ${columns}] to %s[${(places?.[i] ?? i) * rows}, 0] signal %full[0]`,
  );
  const body = `%s = tile.alloc : !tile.shared<${tile}>
    %full = mbarrier.alloc count(1) : !mbarrier.group<1>
    mbarrier.arrive %full[0] expect(${planes.length * rows * columns * 2})
    ${loads.join("\n")}
    mbarrier.wait %full[0] parity(0)
    %loaded = tile.load %s : tensor<${tile}>
    tile.store %loaded to %T`;
  const source = kernel({ A: `4x${rows + 1}x${columns}xf16`, T: tile }, { warps: 4 }, body);
  const { ptx } = checkKernel(source, { target });
  expect(ptx.match(/cp\.async\.bulk\.tensor/g)).toHaveLength(instructions);
});
