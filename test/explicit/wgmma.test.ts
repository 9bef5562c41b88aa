import { expect, it } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { kernel, named, product } from "./kernels.ts";

const target = "sm_90a";

it.each(
  named([
    { m: 64, n: 8, k: 16 },
    { m: 64, n: 64, k: 128, type: "f16" },
    { m: 128, n: 48, k: 96, warps: 8 },
    { m: 64, n: 80, k: 48, warps: 8 },
    { m: 256, n: 32, k: 32, warps: 8 },
    { m: 128, n: 64, k: 32, warps: 16 },
    { m: 64, n: 272, k: 16 },
    { m: 64, n: 32, k: 32, slab: 16 },
    { m: 128, n: 128, k: 32, majorA: "mn", majorB: "mn" },
    { m: 64, n: 64, k: 32, majorA: "mn", majorB: "mn", slab: 16 },
    { m: 64, n: 96, k: 32, majorA: "mn", majorB: "mn", slab: 32, warps: 8 },
    { m: 64, n: 64, k: 48, majorB: "mn", warps: 8 },
    { m: 64, n: 32, k: 32, type: "f16", sum: "f16" },
    { m: 64, n: 24, k: 40, type: "f32" },
    { m: 64, n: 32, k: 64, type: "f8E4M3FN", typeB: "f8E5M2" },
    { m: 128, n: 48, k: 128, type: "i8", sum: "i32" },
    { m: 128, n: 64, k: 48, registers: true, majorB: "mn" },
    { m: 64, n: 32, k: 32, registers: true, majorA: "mn", warps: 8 },
    { m: 64, n: 16, k: 16, registers: true, type: "f32" },
    { m: 64, n: 16, k: 64, registers: true, type: "f8E4M3FN" },
    { m: 64, n: 16, k: 64, registers: true, type: "i8", sum: "i32" },
  ]),
)("multiplies %s", (_, options) => {
  const { m, n, warps = 4, sum = "f32", registers } = options;
  const { a, b, flags, stage } = product(options);
  const d = `${m}x${n}x${sum}`;
  const body = `${stage}
    %r = tile.load %a : tensor<${a}>
    %c = tile.load %D : tensor<${d}>
    %f = nvgpu.wgmma ${registers ? "%r" : "%a"}, %b, %c ${flags} : !nvgpu.accumulator<${d}>
    %d = nvgpu.wgmma_wait pending(0) %f : tensor<${d}>
    tile.store %d to %D`;
  checkKernel(kernel({ A: a, B: b, D: d }, { warps }, body), { target });
});

it("takes slices at run-time offsets, and ignores C when told to", () => {
  const body = `${product({ m: 128, n: 64, k: 128 }).stage}
    %c = tile.load %D : tensor<64x24xf32>
    %f = nvgpu.wgmma_begin %c : !nvgpu.accumulator<64x24xf32>
    %g = scf.for %k = %c0 to %c128 step %c16 iter_args(%acc = %f) -> (!nvgpu.accumulator<64x24xf32>) {
      %later = arith.cmpi ne, %k, %c0 : index
      %row = arith.remui %k, %c64 : index
      %next = nvgpu.wgmma %a[%row, %k][64, 16], %b[40, %k], %acc transpose_b accumulate(%later) : !nvgpu.accumulator<64x24xf32>
      scf.yield %next : !nvgpu.accumulator<64x24xf32>
    }
    %d = nvgpu.wgmma_wait pending(0) %g : tensor<64x24xf32>
    tile.store %d to %D`;
  checkKernel(kernel({ A: "128x128xbf16", B: "64x128xbf16", D: "64x24xf32" }, { warps: 4 }, body), {
    target,
  });
});

it("gives an older result while a newer product runs, and feeds it on from registers", () => {
  const body = `${product({ m: 64, n: 64, k: 64 }).stage}
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %f = nvgpu.wgmma %a, %b, %zero transpose_b : !nvgpu.accumulator<64x64xf32>
    %g = nvgpu.wgmma %b, %a, %zero : !nvgpu.accumulator<64x64xf32>
    %first = nvgpu.wgmma_wait pending(1) %f : tensor<64x64xf32>
    %narrow = arith.truncf %first : tensor<64x64xf32> to tensor<64x64xbf16>
    %h = nvgpu.wgmma %narrow, %b, %g : !nvgpu.accumulator<64x64xf32>
    %d = nvgpu.wgmma_wait pending(0) %h : tensor<64x64xf32>
    tile.store %d to %D`;
  const { ptx } = checkKernel(
    kernel({ A: "64x64xbf16", B: "64x64xbf16", D: "64x64xf32" }, { warps: 4 }, body),
    { target },
  );
  expect(ptx).not.toMatch(/stmatrix|ldmatrix/);
});

it.each([
  [520, 72, 328],
  [1, 8, 8],
])("runs the hand-scheduled GEMM at %ix%ix%i", (m, n, k) => {
  const args = { A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `zeros:${m}x${n}` };
  checkKernel(example("gemm-hopper"), { target, args });
});
