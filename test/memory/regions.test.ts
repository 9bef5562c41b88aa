/** What copies, atomics and transposes cover, with the expected elements spelled out. */
import { expect, test } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";
import { expectRefusal, kernel, series } from "./kernels.ts";

const target = "sm_90a";

test("a run-time slice touches nothing outside it, in either direction", () => {
  const source = kernel(
    "%in: memref<?xi32>, %tile: memref<16xi32>, %back: memref<16xi32>, %loaded: memref<16xi32>, %sum: memref<16xi32>, %n: index",
    `%s = tile.alloc : !tile.shared<16xi32>
    %guard = arith.constant -1 : i32
    tile.fill %s with %guard
    tile.copy %in[0][%n] to %s
    tile.copy %s to %tile
    tile.copy %s to %back[2][%n]
    %t = tile.load %in[0][%n] : tensor<16xi32>
    tile.store %t to %loaded
    tile.atomic_add %s to %sum[0][%n]`,
  );
  const hundreds = series(16, () => 100);
  const [args, ...moreArgs] = [5, -3, 0, 12, 40].map((n) => ({
    in: series(10),
    back: hundreds,
    sum: hundreds,
    n,
  }));
  const { tensors } = checkKernel(source, { target, args, moreArgs });
  expect(tensors.tile.toArray()).toEqual(series(16).fill(-1, 5));
  expect(tensors.back.toArray()).toEqual(hundreds.toSpliced(2, 5, ...series(5)));
  expect(tensors.loaded.toArray()).toEqual(series(16).fill(0, 5));
  expect(tensors.sum.toArray()).toEqual(series(16, (i) => (i < 5 ? 101 + i : 100)));
});

test("outside a global tensor reads give zero and writes are dropped", () => {
  const source = kernel(
    "%in: memref<2x3xi32>, %out: memref<4x4xi32>, %small: memref<2x2xi32>",
    `%s = tile.alloc : !tile.shared<4x4xi32>
    tile.copy %in[-1, 0] to %s
    tile.copy %s to %out
    tile.copy %s to %small[-1, -1]`,
  );
  const { tensors } = checkKernel(source, { target, args: { in: series(6) } });
  expect(tensors.out.toArray()).toEqual([0, 0, 0, 0, 1, 2, 3, 0, 4, 5, 6, 0, 0, 0, 0, 0]);
  expect(tensors.small.toArray()).toEqual([2, 3, 5, 6]);
});

test("axes of size 1 drop out, and a narrower slice leaves the other columns alone", () => {
  const source = kernel(
    "%in: memref<2x3x2x4xi32>, %out: memref<3x4xi32>, %wide: memref<3x3xi32>, %two: index",
    `tile.copy %in[1, 0, 1, 0][1, 3, 1, 4] to %out
    tile.copy %in[0, 0, 0, 0][1, 3, 1, %two] to %wide`,
  );
  const { tensors } = checkKernel(source, {
    target,
    args: { in: series(48, (i) => i), wide: series(9, () => -1), two: 2 },
  });
  expect(tensors.out.toArray()).toEqual([28, 29, 30, 31, 36, 37, 38, 39, 44, 45, 46, 47]);
  expect(tensors.wide.toArray()).toEqual([0, 1, -1, 8, 9, -1, 16, 17, -1]);
});

test("a copy that TMA cannot serve falls back to threads, and says why", () => {
  const source = kernel(
    "%in: memref<?x?xf16>, %out: memref<?x64xf16>",
    `%s = tile.alloc : !tile.shared<8x64xf16>
    scf.for %row = %c0 to %c32 step %c8 {
      tile.copy %in[%row, 0] to %s
      tile.copy %s to %out[%row, 0]
    } {tile.stages = 2}`,
  );
  const { ptx, diagnostics } = checkKernel(source, {
    target,
    args: { in: "random:30x61", out: "zeros:32x64" },
  });
  expect(ptx).not.toMatch(/cp\.async\.bulk\.tensor\.\dd\.shared/);
  expect(diagnostics.map(({ severity, message }) => `${severity}: ${message}`)).toContainEqual(
    expect.stringMatching(/^remark: .*TMA.*16/),
  );
});

test("an alignment promise that the code relies on is checked at launch", () => {
  const source = kernel(
    "%in: memref<?x?xf16> {tile.align = 16}, %out: memref<8x64xf16>",
    `%s = tile.alloc : !tile.shared<8x64xf16>
    %full = mbarrier.alloc count(1) : !mbarrier.group<1>
    mbarrier.arrive %full[0] expect(1024)
    nvgpu.tma_load %in[0, 0] to %s signal %full[0]
    mbarrier.wait %full[0] parity(0)
    tile.copy %s to %out`,
  );
  expect(() => checkKernel(source, { target, args: { in: "random:8x61" } })).toThrow(/'in'.*16/);
});

test("a transpose swaps the last two axes only, casts, and guards an axis of size 1", () => {
  const source = kernel(
    "%in: memref<2x2x3xf32>, %out: memref<2x3x2xf16>, %column: memref<4x2xf32>",
    `%s = tile.alloc : !tile.shared<2x2x3xf32>
    tile.copy %in to %s
    tile.transpose %s to %out
    tile.transpose %s[1, 1, 0][1, 1, 3] to %column[0, 1]`,
  );
  const args = { in: HostTensor.from("f32", [2, 2, 3], series(12)), column: "zeros:4x2" };
  const { tensors } = checkKernel(source, { target, args });
  expect(tensors.out.toArray()).toEqual([1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12]);
  expect(tensors.column.toArray()).toEqual([0, 10, 0, 11, 0, 12, 0, 0]);
});

test("a region of run-time size moves within its own tensor as if read whole first", () => {
  const source = kernel(
    "%x: memref<3x2500xi32>, %rows: index, %columns: index, %down: index, %right: index",
    "tile.copy %x[1, 5][%rows, %columns] to %x[%down, %right]",
  );
  const shift = (down, right) => ({ x: series(7500), rows: 2, columns: 2400, down, right });
  const { tensors } = checkKernel(source, {
    target,
    args: shift(1, 6),
    moreArgs: [shift(1, 2), shift(0, 9), shift(2, -1)],
  });
  const moved = (i) => i >= 2500 && i % 2500 >= 6 && i % 2500 < 2406;
  expect(tensors.x.toArray()).toEqual(series(7500, (i) => (moved(i) ? i : i + 1)));
  expectRefusal(kernel("%x: memref<?x?xf32>", "tile.transpose %x to %x"), /its own source/, "tile.transpose");
});

test("run-time sizes hold in TMEM too", () => {
  const source = kernel(
    "%in: memref<128x8xi32>, %out: memref<128x8xi32>, %rows: index, %columns: index",
    `%t = tmem.alloc : !tmem.buffer<128x8xi32>
    %seven = arith.constant 7 : i32
    tile.copy %in to %t
    tile.fill %t[0, 2][%rows, %columns] with %seven
    %v = tile.load %t[0, 0][%c100, 8] : tensor<128x8xi32>
    tile.store %v to %out`,
  );
  const { tensors } = checkKernel(source, {
    target: "sm_100a",
    args: { in: series(1024), rows: 40, columns: 3 },
  });
  const filled = (i) => i < 320 && i % 8 >= 2 && i % 8 < 5;
  expect(tensors.out.toArray()).toEqual(series(1024, (i) => (i >= 800 ? 0 : filled(i) ? 7 : i + 1)));
});

test("a run-time size of 0 moves nothing, even where only one element could move", () => {
  const source = kernel(
    "%x: memref<8xi32>, %n: index",
    `%s = tile.alloc : !tile.shared<8xi32>
    tile.copy %x to %s
    tile.copy %s[7][%n] to %s[0][%n]
    tile.copy %s to %x`,
  );
  const [args, ...moreArgs] = [0, 1, 5].map((n) => ({ x: series(8), n }));
  expect(checkKernel(source, { target, args, moreArgs }).tensors.x.toArray()).toEqual(series(8));
});
