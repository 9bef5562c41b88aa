/** Faults that other tile compilers shipped, in layouts, arithmetic, caches and text. Each names its public report. */
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ConstantOp } from "../../dialects/arith/index.ts";
import { collect } from "../../ir/index.ts";
import { loadModule } from "../../pipelines/index.ts";
import { compile, HostTensor, output } from "../../runtime/index.ts";
import { DeviceMemory, launch, loadPtx } from "../../simulator/index.ts";
import { printOp } from "../../syntax/index.ts";
import { checkKernel } from "../harness/check-kernel.ts";
import { kernel, series } from "../memory/kernels.ts";

const target = "sm_90a";

test.each([192, 229, 257])("a row of %i elements has a layout (tilelang 2398)", (n) => {
  const source = kernel(
    `%in: memref<1x${n}xf32>, %out: memref<1x${n}xf32>`,
    `%row = tile.load %in : tensor<1x${n}xf32>
    %twice = arith.addf %row, %row : tensor<1x${n}xf32>
    tile.store %twice to %out`,
  );
  expect(checkKernel(source, { target, args: { in: series(n) } }).tensors.out.toArray()).toEqual(
    series(n, (i) => 2 * i + 2),
  );
});

test.each([
  [48, 2, 1176],
  [96, 3, 4656],
])("a reduction of %i values over %i warps counts them all (tilelang 2542)", (n, warps, sum) => {
  const source = kernel(
    `%in: memref<${n}xf32>, %out: memref<2xf32>`,
    `%t = tile.load %in : tensor<${n}xf32>
    %sum = tile.reduce add %t dim(0) : tensor<f32>
    %max = tile.reduce max %t dim(0) : tensor<f32>
    tile.store %sum to %out[0]
    tile.store %max to %out[1]`,
    warps,
  );
  expect(checkKernel(source, { target, args: { in: series(n) } }).tensors.out.toArray()).toEqual([sum, n]);
});

test("an atomic stays on its own cell (tilelang 3219)", () => {
  const source = kernel(
    "%X: memref<256xf16>, %Y: memref<132xf16>, %fixed: memref<4xf16>, %odd: memref<260xf16>",
    `tile.per_thread (%t) {
      scf.for %i = %t to %c256 step %c128 {
        %x = tile.get %X[%i] : f16
        %half = arith.divui %i, %c2 : index
        tile.atomic_add %x to %Y[%half]
        tile.atomic_add %x to %fixed[1]
      }
    }
    tile.atomic_add %X to %odd[1]`,
  );
  const args = { X: series(256, () => 1), Y: "zeros:132", fixed: "zeros:4", odd: "zeros:260" };
  const { tensors } = checkKernel(source, { target, args });
  expect(tensors.Y.toArray()).toEqual(series(132, (i) => (i < 128 ? 2 : 0)));
  expect(tensors.fixed.toArray()).toEqual([0, 256, 0, 0]);
  expect(tensors.odd.toArray()).toEqual(series(260, (i) => (i >= 1 && i <= 256 ? 1 : 0)));
});

test("an offset past 2^31 does not wrap (tilelang 2560)", () => {
  const source = kernel(
    "%in: memref<3x1073741824xi8>, %out: memref<2xi8>, %i: index, %j: index",
    `%x = tile.get %in[2, 5] : i8
    tile.set %x to %out[0]
    tile.copy %in[%i, %j][1, 1] to %out[1]`,
  );
  // Only the one byte exists, so any other address faults.
  const memory = new DeviceMemory();
  const [cell, out] = [memory.allocate(1), memory.allocate(2)];
  memory.write(cell, Uint8Array.of(42));
  const params = [cell - 2147483653, out, 2, 5].map(
    (value) => new Uint8Array(BigInt64Array.of(BigInt(value)).buffer),
  );
  const { ptx } = compile(source, { device: "sim", target, cache: false }).program();
  const result = launch(loadPtx(ptx, "kernel.ptx"), memory, {
    kernel: "kernel_kernel",
    grid: [1, 1, 1],
    block: [128, 1, 1],
    params,
  });
  expect(result.diagnostics).toEqual([]);
  expect([...memory.read(out, 2)]).toEqual([42, 42]);
});

test("signed division truncates, and floors only when asked (tilelang 2973)", () => {
  const source = kernel(
    "%a: i32, %b: i32, %out: memref<4xi32>",
    `%q = arith.divsi %a, %b : i32
    %r = arith.remsi %a, %b : i32
    %floor = arith.floordivsi %a, %b : i32
    %whole = arith.muli %floor, %b : i32
    %rest = arith.subi %a, %whole : i32
    ${["%q", "%r", "%floor", "%rest"].map((value, i) => `tile.set ${value} to %out[${i}]`).join("\n")}`,
  );
  expect(checkKernel(source, { target, args: { a: -7, b: 3 } }).tensors.out.toArray()).toEqual([
    -2, -1, -3, 2,
  ]);
});

test.each([
  ["f32", "8388608.5", "8388609.75", 8388608, 8388610],
  ["f16", "1024.5", "1025.75", 1024, 1026],
  ["bf16", "128.5", "129.75", 128, 130],
])("a literal is rounded to %s before it is folded (tilelang 2945)", (type, tie, near, down, up) => {
  const source = kernel(
    `%out: memref<3x${type}>`,
    `%tie = arith.constant ${tie} : ${type}
    %near = arith.constant ${near} : ${type}
    %ceil = math.ceil %tie : ${type}
    %floor = math.floor %near : ${type}
    %trunc = math.trunc %near : ${type}
    ${["%ceil", "%floor", "%trunc"].map((value, i) => `tile.set ${value} to %out[${i}]`).join("\n")}`,
  );
  expect(checkKernel(source, { target }).tensors.out.toArray()).toEqual([down, up, up]);
});

test("the cache tells kernels apart by a captured width and by an option (tilelang 2358, 891)", () => {
  const folder = mkdtempSync(join(tmpdir(), "tile-cache-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const copyRows = (width: number, passOptions = {}) => {
    const source = kernel(
      `%in: memref<4x${width}xf32>, %out: memref<4x${width}xf32>`,
      "tile.copy %in to %out",
    );
    const copy = compile(source, { device: "sim", cache: { folder }, passOptions });
    expect(copy(HostTensor.from("f32", [4, width], series(4 * width)), output())[0].toArray()).toEqual(
      series(4 * width),
    );
    return readdirSync(folder).length;
  };
  expect([copyRows(128), copyRows(256), copyRows(128), copyRows(128, { "tile-to-llvm.stages": 2 })]).toEqual([
    1, 2, 2, 3,
  ]);
});

test("printing keeps every bit of a float (xdsl 2875, 3377)", () => {
  const literals = [
    "-0.155728638",
    "0.402353376",
    "-0.0",
    "1.0e-45",
    "0x007FFFFF",
    "0x7F800000",
    "0xFF800000",
    "0x7FC00123",
  ];
  const bitsOf = (text: string) =>
    collect(loadModule(text), ConstantOp).map(({ value }) => Number(value.bits));
  const source = literals.map((literal, i) => `%v${i} = arith.constant ${literal} : f32`).join("\n");
  const decimals = new Uint32Array(Float32Array.of(-0.155728638, 0.402353376, -0, 1e-45).buffer);
  expect(bitsOf(printOp(loadModule(source)))).toEqual([...decimals, ...literals.slice(4).map(Number)]);
});
