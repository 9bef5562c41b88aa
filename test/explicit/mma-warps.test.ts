import { expect, it } from "vitest";
import { checkKernel, example } from "../harness/check-kernel.ts";

const target = "sm_100a";

const gemm = example("gemm").replaceAll("256", "64").replace("warps(8)", "warps(4)");
const matrices = (m, n, k) => ({ A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `random:${m}x${n}` });
const option = (name, value) => ({ [`tile-plan-schedule.${name}`]: value });

it("multiplies on pairs, with an odd number of tiles and with no K at all", () => {
  const { ptx } = checkKernel(gemm, {
    target,
    args: matrices(300, 200, 136),
    moreArgs: [matrices(130, 72, 0)],
  });
  expect(ptx).toContain("tcgen05.mma.cta_group::2");
  expect(ptx).toMatch(/tcgen05.alloc.*, 128;/);
});

it("halves a B that is stored KxN by its columns", () => {
  const source = gemm
    .replaceAll("64x64", "64x128")
    .replaceAll("128x64xf32", "128x128xf32")
    .replaceAll("tensor<128x64xbf16", "tensor<128x128xbf16")
    .replace("step (128, 64)", "step (128, 128)")
    .replace("%B[%n, %k]", "%B[%k, %n]")
    .replace(" transpose_b", "");
  const { ptx } = checkKernel(source, { target, args: { ...matrices(260, 136, 136), B: "random:136x136" } });
  expect(ptx).toContain("tcgen05.mma.cta_group::2");
});

it.each([
  ["single blocks", option("pair", false), "tcgen05.commit.cta_group::1"],
  [
    "multicast without pairs",
    { ...option("pair", false), ...option("multicast", 2) },
    "multicast::cluster.b64",
  ],
  ["one point for each block", option("persistent", false), "tcgen05.commit.cta_group::2"],
])("issues for %s", (_, passOptions, expected) => {
  expect(checkKernel(gemm, { target, passOptions, args: matrices(300, 136, 136) }).ptx).toContain(expected);
});

it("takes a sum too large for four warps' registers out in strips, with its bias", () => {
  const source = example("gemm")
    .replace("warps(8)", "warps(4)")
    .replace("%C: memref", "%bias: memref<?xf32>, %C: memref")
    .replace(
      "%out = arith.truncf %sum",
      `%row = tile.load %bias[%n] : tensor<256xf32>
      %rows_of = tile.broadcast %row dim(0) : tensor<128x256xf32>
      %biased = arith.addf %sum, %rows_of : tensor<128x256xf32>
      %out = arith.truncf %biased`,
    );
  const args = { ...matrices(130, 264, 72), bias: "random:264" };
  checkKernel(source, { target, args });
  checkKernel(source, { target, args, passOptions: option("staging", 0) });
});

it("gives each product of attention its own issuer, the second with A in TMEM", () => {
  const heads = "1x2x200x128";
  const args = {
    Q: `random:${heads}`,
    K: `random:${heads}`,
    V: `random:${heads}`,
    O: `zeros:${heads}`,
    scale: 0.09,
  };
  const { ptx, diagnostics } = checkKernel(example("attention"), { target, args, multiprocessors: 2 });
  expect(diagnostics).toEqual([]);
  const products = ptx.split("\n").filter((line) => line.includes("tcgen05.mma"));
  expect(products.map((line) => /\], \[/.test(line))).toEqual([
    ...Array(8).fill(false),
    ...Array(8).fill(true),
  ]);
});

/** A loop over K with the given body, which makes %next from %acc, %a and %b. */
function loop(body, { before = "", after = "" } = {}) {
  return `!sum = tensor<128x64xf32>
  func.func @loop(%A: memref<384x320xbf16>, %B: memref<64x320xbf16>, %C: memref<384x64xf32>, %skip: index) {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %K = arith.constant 320 : index
    tile.grid (%m) to (384) step (128) warps(4) {
      %a = tile.alloc : !tile.shared<128x64xbf16>
      %b = tile.alloc : !tile.shared<64x64xbf16>
      %zero = arith.constant dense<0.0> : !sum
      %start = tile.load %C[%m, 0] : !sum
      ${before}
      %sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %start) -> (!sum) {
        tile.copy %A[%m, %k] to %a
        tile.copy %B[0, %k] to %b
        ${body}
        scf.yield %next : !sum
      }
      ${after || "%out = arith.addf %sum, %zero : !sum"}
      tile.store %out to %C[%m, 0]
    }
    return
  }`;
}

it.each([
  ["a sum that starts from memory", loop("%next = tile.gemm %a, %b, %acc transpose_b : !sum")],
  [
    "a product under a branch",
    loop(`%wanted = arith.cmpi ne, %k, %skip : index
      %next = scf.if %wanted -> (!sum) {
        %more = tile.gemm %a, %b, %acc transpose_b : !sum
        scf.yield %more : !sum
      } else {
        scf.yield %acc : !sum
      }`),
  ],
  [
    "a ring that the workers read too",
    loop(`%raw = tile.load %a : tensor<128x64xbf16>
      %wide = arith.extf %raw : tensor<128x64xbf16> to !sum
      %part = tile.gemm %a, %b, %zero transpose_b : !sum
      %both = arith.addf %part, %wide : !sum
      %next = arith.addf %acc, %both : !sum`),
  ],
  [
    "a B that the workers write",
    loop(`%raw = tile.load %b : tensor<64x64xbf16>
      %doubled = arith.addf %raw, %raw : tensor<64x64xbf16>
      %next = tile.gemm %a, %doubled, %acc transpose_b : !sum`),
  ],
  [
    "more sums than issuers",
    loop(`%p = tile.gemm %a, %b, %zero transpose_b : !sum
      %q = tile.gemm %a, %b, %zero : !sum
      %pq = arith.maxnumf %p, %q : !sum
      %r = tile.gemm %a[0, 0][128, 32], %b[0, 0][32, 64], %pq : !sum
      %rr = arith.addf %r, %r : !sum
      %s = tile.gemm %a[0, 32][128, 32], %b[0, 0][32, 64], %rr : !sum
      %next = arith.addf %acc, %s : !sum`),
  ],
])("hands buffers over for %s", (_, source) => {
  const { diagnostics, plan } = checkKernel(source, { target, args: { skip: 128 }, multiprocessors: 2 });
  expect(
    diagnostics.map(({ message }) => message).filter((text) => text.includes("consumers issue")),
  ).toEqual([]);
  expect(JSON.stringify(plan)).toMatch(/"threads":(192|224|256)/);
});

it("leaves the MMAs to the consumers where their results steer the control flow", () => {
  const source = loop(
    `%rows = tile.reduce max %acc dim(1) : tensor<128xf32>
    tile.store %rows to %peaks
    %peak = tile.get %peaks[5] : f32
    %limit = arith.constant 20.0 : f32
    %wanted = arith.cmpf olt, %peak, %limit : f32
    %next = scf.if %wanted -> (!sum) {
      %more = tile.gemm %a, %b, %acc transpose_b : !sum
      scf.yield %more : !sum
    } else {
      scf.yield %acc : !sum
    }`,
    { before: "%peaks = tile.alloc : !tile.shared<128xf32>" },
  );
  const { diagnostics } = checkKernel(source, { target, args: { skip: 0 } });
  expect(diagnostics.map(({ message }) => message).join("\n")).toContain(
    "depends on what the consumers compute",
  );
});

it("waits before exit for a pair's release of an operand that each block loads for itself", () => {
  // Without the mask's triangle both blocks sweep the same keys, so they pair up; only the queries are their own.
  const source = example("attention").replace("to %end step", "to %seq step");
  const args = {
    ...Object.fromEntries([..."QKVO"].map((name) => [name, "random:1x1x200x128"])),
    scale: 0.09,
  };
  const { ptx } = checkKernel(source, {
    target,
    args,
    passOptions: option("multicast", 2),
    schedules: [0, 1, 2],
  });
  expect(ptx).toContain("tcgen05.mma.cta_group::2");
});
