/** Batched, sparse, 4-bit and block-scaled MMAs, on the simulator against the interpreter, and that against plain sums. */
import { describe, expect, it } from "vitest";
import { e2m1 } from "../../numerics/index.ts";
import { compressSparse, interleaveScales } from "../../runtime/index.ts";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const noise = (i: number) => ((Math.imul(i + 1, 2654435761) >>> 9) % 1021) / 1021;
const small = (i: number) => Math.round(noise(i) * 6) - 3;
const [M, N] = [200, 136];

/** C = A·Bᵀ over tiles of `m` x `n`, with `body` making %next from %acc at step %s of the loop. */
function gemmOver(
  parameters: string,
  steps: number,
  body: string,
  { m = 128, n = 128, warps = 4, sum = "f32" } = {},
) {
  const acc = `tensor<${m}x${n}x${sum}>`;
  return `func.func @f(${parameters}, %C: memref<${M}x${N}x${sum}>) {
    ${[0, 1, 2, 4, 8, 16, 32, 64, 128, 256].map((c) => `%c${c} = arith.constant ${c} : index`).join("\n")}
    %steps = arith.constant ${steps} : index
    tile.grid (%m, %n) to (${M}, ${N}) step (${m}, ${n}) warps(${warps}) {
      %zero = arith.constant dense<${sum === "f32" ? "0.0" : 0}> : ${acc}
      %sum = scf.for %s = %c0 to %steps step %c1 iter_args(%acc = %zero) -> (${acc}) {
        ${body} : ${acc}
        scf.yield %next : ${acc}
      }
      tile.store %sum to %C[%m, %n]
    }
    return
  }`;
}

/** The greatest distance of C from the sums of `term`, as a share of the largest. */
function errorOf(C: HostTensor, k: number, term: (row: number, column: number, at: number) => number) {
  const read = C.reader();
  let [worst, largest] = [0, 0];
  for (let i = 0; i < M * N; i += 37) {
    let sum = 0;
    for (let at = 0; at < k; at++) sum += term(Math.floor(i / N), i % N, at);
    [worst, largest] = [Math.max(worst, Math.abs(sum - Number(read(i)))), Math.max(largest, Math.abs(sum))];
  }
  return worst / largest;
}

const formats = {
  mxfp8: { element: "f8E4M3FN", scale: "f8E8M0FNU", span: 32, depth: 128 },
  mxfp4: { element: "i8", scale: "f8E8M0FNU", span: 32, depth: 128 },
  nvfp4: { element: "i8", scale: "f8E4M3FN", span: 16, depth: 128 },
  "f32 blocks": { element: "f8E4M3FN", scale: "f32", span: 128, depth: 128 },
} as const;

function blockScaled(target, format: keyof typeof formats, interleaved: boolean, steps = 2) {
  const { element, scale, span, depth } = formats[format];
  const isFp4 = element === "i8";
  const [k, stored, groups] = [depth * steps, isFp4 ? depth / 2 : depth, depth / span];
  const sides = [M, N].map((rows, side) => {
    const values = HostTensor.from(element, [rows, stored * steps], (i) =>
      isFp4 ? Math.floor(noise(i + side) * 256) : small(i + side),
    );
    const scales = HostTensor.from(scale, [rows, k / span], (i) => 0.25 + 3 * noise(3 * i + side));
    const [value, factor] = [values.reader(), scales.reader()];
    const unscaled = (i: number) =>
      isFp4 ? e2m1.decode((Number(value(i >> 1)) >> (4 * (i & 1))) & 15) : Number(value(i));
    const at = (i: number) => unscaled(i) * Number(factor(Math.floor(i / span)));
    return { values, scales: interleaved ? interleaveScales(scales) : scales, at };
  });
  const typeOf = ({ shape, type }: HostTensor) => `memref<${shape.join("x")}x${type}>`;
  const loads = [
    ["a", "A", "%m"],
    ["b", "B", "%n"],
  ].map(
    ([x, X, row]) => `%${x}0 = tile.load %${X}[${row}, %k] : tensor<128x${stored}x${element}>
      %${x} = tile.bitcast %${x}0 : tensor<128x${depth}x${isFp4 ? "f4E2M1FN" : element}>
      %${x}block = arith.divui ${row}, %c128 : index
      %s${x} = tile.load %S${X}${interleaved ? `[%${x}block, %g, 0, 0] : tensor<1x${groups / 4}x32x16` : `[${row}, %g] : tensor<128x${groups}`}x${scale}>`,
  );
  const source = gemmOver(
    sides
      .flatMap(({ values, scales }, i) => [
        `%${"AB"[i]}: ${typeOf(values)}`,
        `%S${"AB"[i]}: ${typeOf(scales)}`,
      ])
      .join(", "),
    steps,
    `%k = arith.muli %s, %c${stored} : index
     %g = arith.muli %s, %c${interleaved ? groups / 4 : groups} : index
     ${loads.join("\n")}
     %next = tile.gemm %a, %b, %acc transpose_b scale_a(%sa) scale_b(%sb) ${interleaved ? "interleaved" : ""}`,
    { warps: target === "sm_100a" && interleaved ? 4 : 8 },
  );
  const [a, b] = sides;
  const checked = checkKernel(source, {
    target,
    args: { A: a.values, SA: a.scales, B: b.values, SB: b.scales, C: "zeros" },
  });
  expect(
    errorOf(checked.tensors.C, k, (row, column, at) => a.at(row * k + at) * b.at(column * k + at)),
  ).toBeLessThan(1e-3);
  return checked;
}

describe("block scales", () => {
  it.each([
    ["mxfp8", "mxf8f6f4"],
    ["mxfp4", "mxf4."],
    ["nvfp4", "mxf4nvf4"],
  ] as const)("interleaved %s gets the whole schedule on sm_100a", (format, kind) => {
    const { ptx, diagnostics } = blockScaled("sm_100a", format, true, 11);
    for (const form of [
      `tcgen05.mma.cta_group::2.kind::${kind}`,
      "tcgen05.cp.cta_group::2",
      ".global.shared::cta",
    ])
      expect(ptx).toContain(form);
    expect(diagnostics).toEqual([]);
  });

  it.each([
    ["sm_100a", "mxfp8", false, "tcgen05.mma.cta_group::1.kind::mxf8f6f4"],
    ["sm_103a", "nvfp4", false, "kind::mxf4nvf4.block_scale.block16"],
    ["sm_100a", "f32 blocks", false, "kind::f8f6f4"],
    ["sm_120a", "mxfp8", false, "row.col.kind::mxf8f6f4"],
    ["sm_120a", "mxfp4", false, "row.col.kind::mxf4."],
    ["sm_121a", "nvfp4", true, "row.col.kind::mxf4nvf4"],
    ["sm_90a", "mxfp8", true, "f32.bf16.bf16"],
    ["sm_90a", "mxfp4", false, "f32.bf16.bf16"],
    ["sm_90a", "f32 blocks", false, "f32.e4m3.e4m3"],
    ["sm_80", "nvfp4", false, "f32.bf16.bf16"],
    ["sm_80", "f32 blocks", false, "f32.f16.f16"],
  ] as const)("%s multiplies %s (interleaved: %s) by %s", (target, format, interleaved, form) => {
    expect(blockScaled(target, format, interleaved).ptx).toContain(form);
  });

  it.each(["sm_80", "sm_90a", "sm_100a"] as const)(
    "scale int4 weights alone, by blocks of rows, on %s",
    (target) => {
      const source = gemmOver(
        `%A: memref<${M}x64xi8>, %S: memref<25x4xf16>, %B: memref<${N}x128xf16>`,
        2,
        `%k = arith.muli %s, %c64 : index
       %h = arith.muli %s, %c32 : index
       %g = arith.muli %s, %c2 : index
       %r = arith.divui %m, %c8 : index
       %bytes = tile.load %A[%m, %h] : tensor<128x32xi8>
       %a = tile.bitcast %bytes : tensor<128x64xi4>
       %b = tile.load %B[%n, %k] : tensor<32x64xf16>
       %scales = tile.load %S[%r, %g] : tensor<16x2xf16>
       %next = tile.gemm %a, %b, %acc transpose_b scale_a(%scales)`,
        { n: 32 },
      );
      const { A, S, B, C } = checkKernel(source, {
        target,
        args: { A: "random", S: "random", B: "random", C: "zeros" },
      }).tensors;
      const [a, s, b] = [A, S, B].map((tensor) => tensor.reader());
      const weight = (i: number) => Number(BigInt.asIntN(4, a(i >> 1) >> BigInt(4 * (i & 1))));
      expect(
        errorOf(
          C,
          128,
          (row, column, at) => weight(row * 128 + at) * s((row >> 3) * 4 + (at >> 5)) * b(column * 128 + at),
        ),
      ).toBeLessThan(1e-4);
    },
  );
});

describe("a sparse A", () => {
  it.each([
    ["sm_80", "bf16", 128, "mma.sp"],
    ["sm_80", "i8", 64, "m16n8k64"],
    ["sm_80", "f8E5M2", 64, "m16n8k32"],
    ["sm_120a", "f8E4M3FN", 128, "m16n8k64"],
    ["sm_90a", "bf16", 128, "wgmma.mma_async.sp"],
    ["sm_90a", "f16", 32, "wgmma.mma_async.sp"],
    ["sm_90a", "f8E4M3FN", 256, "wgmma.mma_async.sp"],
    ["sm_100a", "bf16", 128, "tcgen05.mma.sp"],
    ["sm_100a", "f16", 32, "tcgen05.mma.sp"],
    ["sm_100a", "i8", 128, "tcgen05.mma.sp"],
    ["sm_90a", "f16", 16, "wgmma.mma_async.sync"],
  ] as const)("on %s, of %s and %i deep, takes %s", (target, element, depth, form) => {
    const k = 3 * depth;
    const isKept = (i: number) => [3, 5, 6, 9, 10, 12, 8, 0][Math.floor(noise(i >> 2) * 8)] & (1 << (i & 3));
    const dense = HostTensor.from(element, [M, k], (i) => (isKept(i) ? small(i) : 0));
    const B = HostTensor.from(element, [N, k], (i) => small(5 * i));
    const { values, metadata } = compressSparse(dense);
    const source = gemmOver(
      `%A: memref<${M}x${k / 2}x${element}>, %E: memref<${M}x${k / 16}xi16>, %B: memref<${N}x${k}x${element}>`,
      3,
      `%k = arith.muli %s, %c${depth} : index
       %h = arith.muli %s, %c${depth / 2} : index
       %w = arith.muli %s, %c${depth / 16} : index
       %a = tile.load %A[%m, %h] : tensor<128x${depth / 2}x${element}>
       %e = tile.load %E[%m, %w] : tensor<128x${depth / 16}xi16>
       %b = tile.load %B[%n, %k] : tensor<64x${depth}x${element}>
       %next = tile.gemm %a, %b, %acc transpose_b sparse(%e)`,
      { n: 64, sum: element === "i8" ? "i32" : "f32" },
    );
    const { tensors, ptx } = checkKernel(source, { target, args: { A: values, E: metadata, B, C: "zeros" } });
    const [a, b] = [dense.reader(), B.reader()];
    expect(
      errorOf(tensors.C, k, (row, column, at) => Number(a(row * k + at)) * Number(b(column * k + at))),
    ).toBe(0);
    expect(ptx).toContain(form);
  });

  it("gives valid metadata to the rows that only pad its last instruction", () => {
    const { values, metadata } = compressSparse(
      HostTensor.from("f8E4M3FN", [37, 128], (i) => (i & 1 ? small(i) : 0)),
    );
    const source = `
      func.func @k(%A: memref<37x64xf8E4M3FN>, %E: memref<37x8xi16>, %B: memref<128x8xf8E4M3FN>, %C: memref<37x8xf32>) {
        tile.grid (%block) to (1) step (1) warps(1) {
          %e = tile.alloc : !tile.shared<37x8xi16>
          tile.copy %E to %e
          %a = tile.load %A : tensor<37x64xf8E4M3FN>
          %b = tile.load %B : tensor<128x8xf8E4M3FN>
          %zero = arith.constant dense<0.0> : tensor<37x8xf32>
          %c = tile.gemm %a, %b, %zero sparse(%e) : tensor<37x8xf32>
          tile.store %c to %C
        }
        return
      }`;
    const B = HostTensor.from("f8E4M3FN", [128, 8], small);
    expect(checkKernel(source, { target: "sm_90a", args: { A: values, E: metadata, B } }).ptx).toContain(
      "mma.sp",
    );
  });

  it("is refused by the compressor where it has three nonzeros in four", () => {
    const dense = HostTensor.from("f32", [2, 16], (i) => Number(i > 20));
    expect(() => compressSparse(dense)).toThrow("row 1 has 3 nonzeros in the four columns from 4");
  });
});

it.each(["sm_80", "sm_90a", "sm_100a"] as const)("multiplies a batch on %s", (target) => {
  const source = `func.func @f(%A: memref<3x64x32xf16>, %B: memref<3x32x16xf16>, %C: memref<3x64x16xf32>) {
    tile.grid (%i) to (1) step (1) warps(4) {
      %a = tile.load %A : tensor<3x64x32xf16>
      %b = tile.alloc : !tile.shared<3x32x16xf16>
      tile.copy %B to %b
      %c = arith.constant dense<1.0> : tensor<3x64x16xf32>
      %d = tile.gemm %a, %b, %c : tensor<3x64x16xf32>
      tile.store %d to %C
    }
    return
  }`;
  const A = HostTensor.from("f16", [3, 64, 32], (i) => 1 + Math.floor(i / (64 * 32)));
  const B = HostTensor.from("f16", [3, 32, 16], (i) => Math.floor(i / (32 * 16)) + (i % 16));
  const read = checkKernel(source, { target, args: { A, B, C: "zeros" } }).tensors.C.reader();
  expect([0, 1, 2].map((batch) => read(batch * 64 * 16 + 5))).toEqual([161, 385, 673]);
});
