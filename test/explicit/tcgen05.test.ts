import { expect, it } from "vitest";
import { checkKernel, example, HostTensor } from "../harness/check-kernel.ts";
import { kernel, named, product } from "./kernels.ts";

const target = "sm_100a";

function readBack(d, to = "%D") {
  return `mbarrier.wait %done[0] parity(0)
    %out = tmem.load %d : tensor<${d}>
    tile.store %out to ${to}`;
}

it.each(
  named([
    { m: 128, n: 8, k: 16 },
    { m: 64, n: 40, k: 96, type: "f16" },
    { m: 256, n: 32, k: 128 },
    { m: 192, n: 16, k: 32 },
    { m: 128, n: 272, k: 16, warps: 8 },
    { m: 128, n: 32, k: 32, slab: 16 },
    { m: 256, n: 96, k: 32, majorA: "mn", majorB: "mn", warps: 8 },
    { m: 64, n: 24, k: 32, majorA: "mn", majorB: "mn", slab: 16 },
    { m: 128, n: 24, k: 40, type: "f32" },
    { m: 128, n: 64, k: 24, type: "f32", majorA: "mn", majorB: "mn" },
    { m: 64, n: 24, k: 16, type: "f32", majorB: "mn" },
    { m: 128, n: 32, k: 64, type: "f8E5M2", typeB: "f8E4M3FN" },
    { m: 128, n: 64, k: 64, type: "f8E4M3FN", majorA: "mn", majorB: "mn" },
    { m: 64, n: 48, k: 96, type: "i8", sum: "i32", majorB: "mn" },
    { m: 128, n: 40, k: 32, type: "f16", sum: "f16" },
    { m: 64, n: 24, k: 32, type: "f16", sum: "f16", fromTmem: true },
    { m: 256, n: 64, k: 64, type: "f8E4M3FN", sum: "f16", warps: 8 },
    { m: 256, n: 32, k: 48, fromTmem: true, majorB: "mn" },
    { m: 64, n: 24, k: 32, fromTmem: true },
    { m: 128, n: 16, k: 24, fromTmem: true, type: "f32" },
    { m: 128, n: 16, k: 64, fromTmem: true, type: "f8E4M3FN" },
    { m: 128, n: 16, k: 64, fromTmem: true, type: "i8", sum: "i32" },
  ]),
)("multiplies %s", (_, options) => {
  const { m, n, warps = 4, sum = "f32", fromTmem } = options;
  const { a, b, flags, stage } = product(options);
  const d = `${m}x${n}x${sum}`;
  const body = `${stage}
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %d = tmem.alloc : !tmem.buffer<${d}${sum === "f16" ? ", unpacked" : ""}>
    ${fromTmem ? `%t = tmem.alloc : !tmem.buffer<${a}>\n tile.copy %A to %t` : ""}
    tile.copy %D to %d
    tcgen05.mma ${fromTmem ? "%t" : "%a"}, %b, %d ${flags} accumulate(%true)
    tcgen05.commit %done[0]
    ${readBack(d)}`;
  checkKernel(kernel({ A: a, B: b, D: d }, { warps }, body), { target });
});

it("takes slices of all three operands at run-time offsets", () => {
  const body = `${product({ m: 128, n: 64, k: 128 }).stage}
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %t = tmem.alloc : !tmem.buffer<128x128xbf16>
    %d = tmem.alloc : !tmem.buffer<128x64xf32>
    tile.copy %A to %t
    scf.for %k = %c0 to %c128 step %c32 {
      %later = arith.cmpi ne, %k, %c0 : index
      tcgen05.mma %a[0, %k][128, 32], %b[32, %k], %d[0, 0][128, 32] transpose_b accumulate(%later)
      tcgen05.mma %t[0, %k], %b[0, %k][32, 32], %d[0, %c32][128, 32] transpose_b accumulate(%later)
    }
    tcgen05.commit %done[0]
    ${readBack("128x64xf32")}`;
  checkKernel(kernel({ A: "128x128xbf16", B: "64x128xbf16", D: "128x64xf32" }, { warps: 4 }, body), {
    target,
  });
});

it.each(named([{ n: 16 }, { n: 64, majorB: "mn" }, { n: 32, fromTmem: true }]))(
  "multiplies on a pair with %s",
  (_, options) => {
    const { a, b, flags, stage } = product({ m: 128, k: 32, ...options });
    const d = `128x${2 * options.n}xf32`;
    const body = `${stage.replace("%A", "%A[%block]").replace("%B", "%B[%block]")}
    %done = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
    %t = tmem.alloc : !tmem.buffer<${a}>
    %d = tmem.alloc : !tmem.buffer<${d}>
    nvgpu.cluster_sync
    %even = arith.cmpi eq, %block, %c0 : index
    scf.if %even {
      ${options.fromTmem ? "tcgen05.cp %a to %t pair" : ""}
      tcgen05.mma ${options.fromTmem ? "%t" : "%a"}, %b, %d ${flags} accumulate(%false) pair
      tcgen05.commit %done[0] pair multicast(3)
    }
    ${readBack(d, "%D[%block]")}`;
    checkKernel(
      kernel({ A: `2x${a}`, B: `2x${b}`, D: `2x${d}` }, { warps: 4, blocks: 2, cluster: 2 }, body),
      { target },
    );
  },
);

it("takes scales that threads stored, from the middle of their cells", () => {
  const scales = (name, shape) => `%${name}_t = tmem.alloc : !tmem.buffer<${shape}xi8, scales>
    %${name}_raw = tile.load %${name} : tensor<${shape}xi8>
    %${name}_few = arith.constant dense<7> : tensor<${shape}xi8>
    %${name}_least = arith.constant dense<120> : tensor<${shape}xi8>
    %${name}_low = arith.andi %${name}_raw, %${name}_few : tensor<${shape}xi8>
    %${name}_near = arith.addi %${name}_low, %${name}_least : tensor<${shape}xi8>
    tmem.store %${name}_near to %${name}_t`;
  const { a, b, stage } = product({ m: 128, n: 192, k: 160, type: "f8E4M3FN" });
  const body = `${stage}
    ${scales("S", "128x8")}
    ${scales("T", "256x8")}
    %done = mbarrier.alloc count(1) : !mbarrier.group<1>
    %d = tmem.alloc : !tmem.buffer<128x192xf32>
    tcgen05.mma %a, %b, %d transpose_b accumulate(%false) scales(%S_t[0, 1], %T_t[0, 3])
    tcgen05.commit %done[0]
    ${readBack("128x192xf32")}`;
  checkKernel(kernel({ A: a, B: b, S: "128x8xi8", T: "256x8xi8", D: "128x192xf32" }, { warps: 8 }, body), {
    target,
  });
});

it.each([
  ["gemm-roles", 200, 136, 456],
  ["gemm-pairs", 1100, 72, 136],
  ["gemm-pairs", 1, 8, 8],
])("runs %s at %ix%ix%i", (name, m, n, k) => {
  checkKernel(example(name), {
    target,
    args: { A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `zeros:${m}x${n}` },
  });
});

it("runs gemm-mxfp8, whose scales are checked against their documented order", () => {
  const [m, n, k] = [130, 136, 656];
  const steps = Math.ceil(k / 128);
  const exponent = (row, span) => ((row * 7 + span * 3) % 5) - 4;
  const blocks = HostTensor.from("i8", [2, steps, 512], (at) => {
    const [block, byte] = [Math.floor(at / 512), at % 512];
    const row = 128 * Math.floor(block / steps) + (byte >> 4) + 32 * ((byte >> 2) & 3);
    return 127 + exponent(row, 4 * (block % steps) + (byte & 3));
  });
  const args = {
    A: `random:${m}x${k}`,
    B: `random:${n}x${k}`,
    A_scales: blocks,
    B_scales: blocks,
    C: `zeros:${m}x${n}`,
  };
  const { tensors } = checkKernel(example("gemm-mxfp8"), { target, args });
  const [a, b, c] = [tensors.A, tensors.B, tensors.C].map((tensor) => tensor.toArray());
  for (const [i, j] of [
    [0, 1],
    [77, 40],
    [129, 135],
  ]) {
    let sum = 0;
    for (let x = 0; x < k; x++)
      sum += a[i * k + x] * b[j * k + x] * 2 ** (exponent(i, x >> 5) + exponent(j, x >> 5));
    expect(Math.abs(c[i * n + j] - sum)).toBeLessThan(Math.abs(sum) / 128 + 1e-3);
  }
});

it.each([
  [256, 192],
  [256, 128],
  [128, 192],
  [128, 128],
])("runs chained-gemm with %i rows and K = %i", (m, k) => {
  const source = example("chained-gemm")
    .replace("%A: memref<256x192", `%A: memref<${m}x${k}`)
    .replace("%B1: memref<192x192", `%B1: memref<192x${k}`)
    .replace("%D: memref<256", `%D: memref<${m}`)
    .replace("to (256)", `to (${m})`)
    .replace("constant 3 :", `constant ${k / 64} :`);
  expect(checkKernel(source, { target }).ptx).not.toContain("unpack::16b");
});
