/** Kernels in which the first layout to reach a tensor is not the cheapest. Each also runs beside the interpreter. */
import { describe, expect, it, test } from "vitest";
import { checkKernel, checkRewrite } from "../harness/check-kernel.ts";

const kernel = (parameters, body, warps = 4) =>
  `func.func @k(${parameters}) {\n tile.grid (%block) to (1) step (1) warps(${warps}) {\n${body}\n }\n return\n}`;
const count = (text, pattern) => text.match(pattern)?.length ?? 0;

function run(source, target = "sm_80", more = {}) {
  const { ptx, diagnostics } = checkKernel(source, { target, ...more });
  const trips = diagnostics.flatMap(
    ({ message }) => /(tensor<\w+>) goes through shared/.exec(message)?.[1] ?? [],
  );
  return { ptx, trips, remarks: diagnostics.map(({ message }) => message) };
}

describe("layouts are chosen by cost", () => {
  test("a narrow tensor takes the rows of the wide one that it is reduced from", () => {
    const { trips, ptx } = run(
      kernel(
        "%X: memref<32x64xf32>, %Y: memref<32x8xf32>",
        `%x = tile.load %X : tensor<32x64xf32>
        %peak = tile.reduce max %x dim(1) : tensor<32xf32>
        %wide = tile.broadcast %peak dim(1) : tensor<32x8xf32>
        %y = tile.load %Y : tensor<32x8xf32>
        %z = arith.addf %y, %wide : tensor<32x8xf32>
        tile.store %z to %Y`,
      ),
    );
    expect(trips).toEqual([]);
    expect(ptx).not.toMatch(/st\.shared/);
  });

  test("a vector that lies along rows and along columns is loaded twice", () => {
    const { trips, ptx } = run(
      kernel(
        "%X: memref<64xf32>, %Y: memref<64x64xf32>",
        `%x = tile.load %X : tensor<64xf32>
        %rows = tile.broadcast %x dim(1) : tensor<64x64xf32>
        %columns = tile.broadcast %x dim(0) : tensor<64x64xf32>
        %y = arith.subf %rows, %columns : tensor<64x64xf32>
        tile.store %y to %Y`,
      ),
    );
    expect(trips).toEqual([]);
    expect(ptx).not.toMatch(/st\.shared|shfl/);
  });

  test("a conversion that is needed lands on the narrowest type", () => {
    const { trips } = run(
      kernel(
        "%X: memref<64x64xf16>, %Y: memref<64x64xf32>",
        `%x = tile.alloc : !tile.shared<64x64xf16>
        tile.copy %X to %x
        %zero = arith.constant dense<0.0> : tensor<64x64xf32>
        %s = tile.gemm %x, %x, %zero : tensor<64x64xf32>
        %narrow = arith.fptosi %s : tensor<64x64xf32> to tensor<64x64xi8>
        %wide = arith.sitofp %narrow : tensor<64x64xi8> to tensor<64x64xf32>
        %turned = tile.permute %wide by [1, 0] : tensor<64x64xf32>
        %y = tile.gemm %x, %x, %turned transpose_b : tensor<64x64xf32>
        tile.store %y to %Y`,
      ),
      "sm_80",
      { args: { X: Array.from({ length: 4096 }, (_, i) => ((i * 5 + (i >> 7)) % 3) - 1) } },
    );
    expect(trips).toEqual(["tensor<64x64xi8>"]);
  });
});

describe("the slices of two tensors, taken in turn", () => {
  const slices = ["%a[%row, 0]", "%b[%row, 0]", "%a[3, 0]", "%b[3, 0]"].map(
    (slice, i) => `%s${i} = tile.slice ${slice} : tensor<16x128xf32>\n tile.store %s${i} to %Y[${16 * i}, 0]`,
  );
  const source = kernel(
    "%X: memref<256x128xf32>, %Y: memref<64x128xf32>, %row: index",
    `%a = tile.load %X[0, 0] : tensor<128x128xf32>
    %b = tile.load %X[128, 0] : tensor<128x128xf32>
    ${slices.join("\n")}`,
    16,
  );
  const storesOn = (target) => count(run(source, target, { args: { row: 5 } }).ptx, /st\.shared/g);

  test("share a store each where both fit in shared memory, and still run where they do not", () => {
    expect(storesOn("sm_86")).toBe(2 * storesOn("sm_80"));
  });
});

describe("chained MMAs", () => {
  const chain = (element, precision, second) =>
    kernel(
      `%A: memref<64x32x${element}>, %B: memref<64x32x${element}>, %C: memref<64x64x${element}>, %Y: memref<64x64xf32>`,
      `%a = tile.alloc : !tile.shared<64x32x${element}>
      %b = tile.alloc : !tile.shared<64x32x${element}>
      %c = tile.alloc : !tile.shared<64x64x${element}>
      tile.copy %A to %a
      tile.copy %B to %b
      tile.copy %C to %c
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      %s = tile.gemm %a, %b, %zero transpose_b ${precision} : tensor<64x64xf32>
      ${second} ${precision} : tensor<64x64xf32>
      tile.store %o to %Y`,
    );
  // Small whole numbers are exact in every type.
  const small = (length) => Array.from({ length }, (_, i) => ((i * 7 + (i >> 5)) % 5) - 2);
  const args = { A: small(2048), B: small(2048), C: small(4096) };

  test("pass a tf32 accumulator on as an A in its own registers", () => {
    const { trips, ptx } = run(chain("f32", "precision(tf32)", "%o = tile.gemm %s, %c, %zero"), "sm_80", {
      args,
    });
    expect(trips).toEqual([]);
    expect(count(ptx, /shfl/g)).toBeLessThan(2);
  });

  test("keep to tcgen05 with a tf32 accumulator as B", () => {
    const { ptx, remarks } = run(chain("f32", "precision(tf32)", "%o = tile.gemm %s, %s, %zero"), "sm_100a", {
      args,
    });
    expect(remarks.filter((text) => /mma\.sync/.test(text))).toEqual([]);
    expect(ptx).not.toMatch(/mma\.sync/);
  });

  test("store an accumulator once for all the instructions that take it as B", () => {
    const second = `%p = arith.truncf %s : tensor<64x64xf32> to tensor<64x64xf16>
      %o = tile.gemm %c, %p, %zero`;
    const { ptx } = run(chain("f16", "", second), "sm_80", { args });
    // Each thread holds 32 elements, in 16 words.
    expect(count(ptx, /st\.shared/g)).toBe(16);
  });
});

describe("a promise of little alignment", () => {
  const layoutFor = (input, output) => {
    const source = `
      func.func @k(%X: memref<?x?xbf16> ${input}, %Y: memref<?x?xbf16> ${output}) {
        tile.grid (%row) to (3) step (1) warps(4) {
          %x = tile.load %X[%row, 0] : tensor<1x1024xbf16>
          %y = arith.negf %x : tensor<1x1024xbf16>
          tile.store %y to %Y[%row, 0]
        }
        return
      }`;
    const args = { X: "random:3x1000", Y: "zeros:3x1000" };
    checkKernel(source, { target: "sm_90a", args });
    return /lane = \[\(32, 1, (\d)\)\]/.exec(checkRewrite(source, "tile-infer-layouts", args))?.[1];
  };
  const aligned = (bytes) => `{tile.align = ${bytes}}`;

  it("keeps the lanes of each narrow access side by side", () => {
    expect([2, 4, 16].map((bytes) => layoutFor(aligned(bytes), aligned(bytes)))).toEqual(["1", "2", "8"]);
  });

  it("counts only the power of two in a promise that no pass has checked", () => {
    const source = kernel(
      `%X: memref<?x?xbf16> ${aligned(6)}`,
      "%x = tile.load %X[0, 0] : tensor<1x1536xbf16>\n tile.store %x to %X[1, 0]",
    );
    expect(checkRewrite(source, "tile-infer-layouts", { X: "random:2x1536" })).toContain(
      "lane = [(32, 1, 1)]",
    );
  });

  it("leaves wide runs to a tensor that may be aligned", () => {
    expect([layoutFor(aligned(2), aligned(16)), layoutFor(aligned(2), "")]).toEqual(["8", "8"]);
  });
});
