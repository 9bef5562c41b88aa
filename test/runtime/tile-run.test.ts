import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { packageFile } from "../../backends/package-file.ts";
import { formatNpy, npyValues, parseNpy } from "../../numerics/index.ts";
import { example, gpu } from "../harness/check-kernel.ts";

const folder = mkdtempSync(join(tmpdir(), "tile-run-"));
afterAll(() => rmSync(folder, { recursive: true }));

function tileRun(source: string, flags: string) {
  writeFileSync(join(folder, "k.mlir"), source);
  return spawnSync(process.execPath, [packageFile("dist/tile-run.js"), "k.mlir", ...flags.split(" ")], {
    cwd: folder,
    encoding: "utf8",
  });
}

const scale = `func.func @scale(%X: memref<?xbf16>, %by: bf16) {
  tile.grid (%i) to (1) step (1) warps(1) {
    %x = tile.load %X[0] : tensor<32xbf16>
    %k = tile.splat %by : tensor<32xbf16>
    %y = arith.mulf %x, %k : tensor<32xbf16>
    tile.store %y to %X[0]
  }
  return
}`;

it("rounds a float64 file to the argument's type, checks, and saves bf16 as float32", () => {
  writeFileSync(
    join(folder, "x.npy"),
    formatNpy({ dtype: "f8", shape: [2], bytes: new Uint8Array(Float64Array.of(1.001, -3).buffer) }),
  );
  const run = tileRun(scale, "--arg X=x.npy --arg by=-2 --check --save X=y.npy");
  expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining("X: all 2 elements match") });
  const saved = parseNpy(readFileSync(join(folder, "y.npy")));
  expect([saved.dtype, ...npyValues(saved)]).toEqual(["f4", -2, 6]);
});

it("passes a sum in another order by default, and fails it when told to be exact", () => {
  const source = `func.func @sums(%X: memref<1024xf32>) {
    tile.grid (%i) to (1) step (1) warps(4) {
      %x = tile.load %X : tensor<1024xf32>
      %sums = tile.scan add %x dim(0) : tensor<1024xf32>
      tile.store %sums to %X
    }
    return
  }`;
  expect(tileRun(source, "--check").status).toBe(0);
  const run = tileRun(source, "--check --rtol=0 --atol=0");
  expect(run.stderr).toMatch(/k.mlir:1:1: error: X: mismatch in \d+ of 1024 elements/);
  expect(run.status).toBe(1);
});

it("reports the simulator's deadlock at the source line", () => {
  const run = tileRun(
    example("gemm-roles").replace("expect(32768)", "expect(32784)"),
    "--arg A=zeros:8x8 --arg B=zeros:8x8 --arg C=zeros:8x8",
  );
  expect(run.stderr).toMatch(/k.mlir:37:9: .*\n +mbarrier.wait %full/);
  expect(run.status).toBe(1);
});

it.each([
  ["--arg by=1", 2, "argument 'X' is a tensor of ? bf16, so it needs a shape"],
  ["--arg X=zeros:4", 2, "argument 'by' (bf16) needs a value"],
  ["--arg X=zeros:4 --arg by=two", 2, "argument 'by' is a number of type bf16, not 'two'"],
  ["--arg x=zeros:4", 2, "there is no argument 'x'; did you mean 'X'?"],
  ["--arg X=zeros:4x4 --arg by=1", 1, "argument 'X' must have shape ?, but has 4x4"],
  ["--arg X=./k.mlir --arg by=1", 1, "./k.mlir, given for 'X': not a .npy file"],
  ["--entry=other", 2, "there is no function 'other'"],
  ...(gpu ? [] : [["--arg X=zeros:4 --arg by=1 --device=cuda", 2, "no CUDA driver"] as const]),
])("refuses %s", (flags, status, message) => {
  expect(tileRun(scale, flags)).toMatchObject({
    status,
    stderr: expect.stringContaining(`tile-run: error: ${message}`),
  });
});

/** A .npy file of zeros that takes no room on the disk, but for its last bytes. */
function sparseNpy(dtype, shape: number[], last: Uint8Array): void {
  const header = formatNpy({ dtype, shape, bytes: new Uint8Array() });
  const path = join(folder, "large.npy");
  writeFileSync(path, header);
  truncateSync(path, header.length + shape.reduce((a, b) => a * b, Number(dtype[1])) - last.length);
  appendFileSync(path, last);
}

const lastOf = `func.func @last(%X: memref<?x?xi32>) {
  %r, %c = tile.shape %X
  %one = arith.constant 1 : index
  %at = arith.subi %c, %one : index
  tile.grid (%i) to (1) step (1) warps(1) {
    %x = tile.get %X[1, %at] : i32
    tile.print "last", %x
  }
  return
}`;

it("reads a .npy file of more than 2 GiB to its end", () => {
  sparseNpy("i4", [2, 2 ** 28 + 1], Uint8Array.of(7, 1, 0, 0));
  expect(tileRun(lastOf, "--device=interp --arg X=large.npy").stdout).toBe("last 263\n");
});

it("names the limit for a .npy file beyond it", () => {
  sparseNpy("i4", [2, 2 ** 29 + 1], new Uint8Array());
  const { status, stderr } = tileRun(lastOf, "--device=interp --arg X=large.npy");
  expect([status, stderr]).toEqual([
    1,
    expect.stringContaining("the array has 4294967304 bytes; the limit is 4294967296"),
  ]);
});
