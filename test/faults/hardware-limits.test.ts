/** What the hardware limits is capped, split, or refused at the user's own op. ptxas is never the first to object. */
import { expect, it } from "vitest";
import { build } from "../../exports/runtime.ts";
import { kernel } from "../explicit/kernels.ts";
import { checkKernel } from "../harness/check-kernel.ts";

const ptxOf = async (source: string) =>
  `${(await build(source, { target: "sm_80", emit: "ptx", cache: false }))[0].contents}`;

const withAttributes = (source: string, attributes: string) =>
  source.replace(/warps\(\d+\)/, `$& attributes {${attributes}}`);

const gemm = (input: string, sum: string, zero: string) =>
  kernel(
    { A: `64x32x${input}`, D: `64x64x${sum}` },
    { warps: 4 },
    `%a = tile.alloc : !tile.shared<64x32x${input}>
    tile.copy %A to %a
    %zero = arith.constant dense<${zero}> : tensor<64x64x${sum}>
    %d = tile.gemm %a, %a, %zero transpose_b : tensor<64x64x${sum}>
    tile.store %d to %D`,
  );

it.each([
  ["sm_100f", "mma.sync"],
  ["sm_103a", "mma.sync"],
  ["sm_110a", "tcgen05.mma"],
])("an MMA of integers on %s uses %s", (target, instruction) =>
  expect(checkKernel(gemm("i8", "i32", "0"), { target }).ptx).toContain(instruction),
);

it.each([
  [
    "sm_90a",
    "max_registers = 56",
    /56 registers by its 'max_registers', but one tensor core instruction needs 58/,
  ],
  ["sm_90a", "min_blocks = 16", /32 registers by its 'min_blocks'/],
  ["sm_100a", "max_registers = 24", /24 registers by its 'max_registers'/],
])("on %s, a grid with %s is refused", (target, attributes, message) =>
  expect(() => checkKernel(withAttributes(gemm("f16", "f32", "0.0"), attributes), { target })).toThrow(
    message,
  ),
);

it.each([
  ["sm_80", 8, 8],
  ["sm_86", 1, 16],
  ["sm_89", 1, 24],
  ["sm_110a", 1, 24],
  ["sm_121a", 1, 24],
])("on %s, min_blocks for %i warps is capped at %i", (target, warps, blocks) => {
  const source = withAttributes(
    kernel({ X: "8xf32", Y: "8xf32" }, { warps }, "tile.copy %X to %Y"),
    "min_blocks = 32",
  );
  expect(checkKernel(source, { target }).ptx).toContain(`.minnctapersm ${blocks}\n`);
});

it("cuts TMEM accesses to the registers of a large block", () => {
  const body = `tile.role warps(0 to 4) {
    %t = tmem.alloc : !tmem.buffer<128x64xf32>
    %x = tile.load %X : tensor<128x64xf32>
    tmem.store %x to %t
    %y = tmem.load %t : tensor<128x64xf32>
    tile.store %y to %Y
  }`;
  const source = kernel({ X: "128x64xf32", Y: "128x64xf32" }, { warps: 32 }, body);
  expect(checkKernel(source, { target: "sm_100a", allowSlowCode: true }).ptx).toContain("tcgen05.ld");
});

const stored = (waits: string) =>
  kernel(
    { X: "16x64xi8", Y: "16x64xi8", Z: "16x64xi8" },
    { warps: 4 },
    `%s = tile.alloc : !tile.shared<16x64xi8>
    tile.copy %X to %s
    nvgpu.tma_store %s to %Y
    nvgpu.tma_store_commit
    ${waits}
    nvgpu.tma_store_wait pending(0)
    tile.copy %Y to %Z`,
  );

it.each([
  ["nvgpu.tma_store_wait pending(5000000000)", "cp.async.bulk.wait_group 63"],
  ["nvgpu.cp_async_wait pending(64)", "cp.async.wait_group 63"],
  ["nvgpu.wgmma_wait pending(8)", "wgmma.wait_group.sync.aligned 7"],
])("%s becomes %s", (wait, instruction) =>
  expect(checkKernel(stored(wait), { target: "sm_90a" }).ptx).toContain(instruction),
);

it("tells all threads when a TMA store has landed, and not only when it has read its source", () => {
  const { tensors } = checkKernel(stored("nvgpu.tma_store_wait pending(0) read\ntile.sync"), {
    target: "sm_90a",
  });
  expect(tensors.Z.toArray()).toEqual(tensors.X.toArray());
});

it.each([
  ["arith.extsi %x : i32 to i128", "i128", "trunci %y : i128 to i32", "muli"],
  ["arith.sitofp %x : i32 to f128", "f128", "fptosi %y : f128 to i32", "mulf"],
])("refuses %s by its own name", (widen, type, narrow, multiply) => {
  const body = `%x = tile.get %X[0] : i32
    %w = ${widen}
    %y = arith.${multiply} %w, %w : ${type}
    %z = arith.${narrow}
    tile.set %z to %X[0]`;
  expect(() => checkKernel(kernel({ X: "1xi32" }, { warps: 1 }, body), { target: "sm_80" })).toThrow(
    `'${widen.split(" ")[0]}' op computes ${type}`,
  );
});

it.each([
  ["%n = arith.addi %c16, %c1 : index named_barrier.sync %n threads(32)", "id must be 0 to 15, but got 17"],
  ["%n = arith.subi %c0, %c1 : index named_barrier.arrive %n threads(32)", "id must be 0 to 15, but got -1"],
  ["%n = arith.addi %c32, %c1 : index named_barrier.sync 1 threads(%n)", "multiple of 32, but got 33"],
  [
    '%x = tile.get %X[0] : f32 %y = arith.truncf %x : f32 to tf32 %z = arith.extf %y : tf32 to f32 tile.print "", %z',
    "'arith.truncf': a thread cannot compute with tf32",
  ],
])("refuses %s with no help from ptxas", (body, message) =>
  expect(ptxOf(kernel({ X: "1xf32" }, { warps: 2 }, body))).rejects.toThrow(message),
);

it("refuses a kernel whose parameters do not fit", async () => {
  const scalars = (count: number) => {
    const numbers = Array.from({ length: count }, (_, i) => i);
    return `func.func @f(${numbers.map((i) => `%x${i}: f64`)}) {
      tile.grid (%i) to (1) step (1) warps(1) { tile.print "", ${numbers.map((i) => `%x${i}`)} }
      return
    }`;
  };
  expect(await ptxOf(scalars(4095))).toContain("$4094");
  await expect(ptxOf(scalars(4096))).rejects.toMatchObject({
    location: { line: 2 },
    message: expect.stringContaining("take 32768 bytes, above the limit of 32764"),
  });
});

it("gives ptxas's objection to inline PTX the line of that op", () => {
  const body = `%x = tile.get %X[0] : i32
    %y = tile.inline_ptx "addd.s32 $0, $1, $1;"(%x) : i32
    tile.set %y to %X[0]`;
  expect(() => checkKernel(kernel({ X: "1xi32" }, { warps: 1 }, body), { target: "sm_80" })).toThrow(
    /kernel.mlir:16:\d+: error: ptxas failed:\n.*'addd'/,
  );
});

it.each([
  ["tensors", "%a = tile.load %X[0, 0] : tensor<16x2147483648xf8E5M2>", "", /above the limit of 2048/],
  [
    "shared buffers",
    "%a = tile.alloc : !tile.shared<16x2147483648xf8E5M2> tile.copy %X[0, 0] to %a",
    "",
    /does not fit/,
  ],
  [
    "scaled shared buffers",
    "%a = tile.alloc : !tile.shared<16x1073741824xf8E5M2> %s = tile.alloc : !tile.shared<16x33554432xf32> tile.copy %X[0, 0] to %a",
    "scale_a(%s)",
    /does not fit/,
  ],
])("refuses an MMA of vast %s before it is cut into pieces", (_, operand, flags, message) => {
  const body = `${operand}
    %c = tile.load %D : tensor<16x16xf32>
    %d = tile.gemm %a, %a, %c transpose_b ${flags} : tensor<16x16xf32>
    tile.store %d to %D`;
  const source = kernel({ X: "?x?xf8E5M2", D: "16x16xf32" }, { warps: 4 }, body);
  expect(() => checkKernel(source, { target: "sm_80" })).toThrow(message);
});
