/** A matrix times a vector in f32 goes to mma.sync exactly when that changes no product. */
import { describe, expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

const exact = { rtol: 0, atol: 0 };
const MMA = /mma\.sync\.aligned\.m16n8k16/g;

const matrices = {
  f16: ["f16", "%w = arith.extf %stored : !stored to !wide"],
  bf16: ["bf16", "%w = arith.extf %stored : !stored to !wide"],
  fp8: ["f8E4M3FN", "%w = arith.extf %stored : !stored to !wide"],
  "signed bytes": ["i8", "%w = arith.sitofp %stored : !stored to !wide"],
  "unsigned bytes": ["i8", "%w = arith.uitofp %stored : !stored to !wide"],
  words: ["i16", "%w = arith.sitofp %stored : !stored to !wide"],
  "masked words": [
    "i16",
    `%c15 = arith.constant dense<15> : !stored
     %low = arith.andi %stored, %c15 : !stored
     %w = arith.sitofp %low : !stored to !wide`,
  ],
  "high nibbles": [
    "i8",
    `%c4 = arith.constant dense<4> : !stored
     %high = arith.shrui %stored, %c4 : !stored
     %w = arith.uitofp %high : !stored to !wide`,
  ],
  "top bits of words": [
    "i16",
    `%c8 = arith.constant dense<8> : !stored
     %high = arith.shrsi %stored, %c8 : !stored
     %w = arith.sitofp %high : !stored to !wide`,
  ],
  "bytes less a loaded zero point": [
    "i8",
    `%codes = arith.uitofp %stored : !stored to !wide
     %first = tile.load %W[0, 0] : tensor<512xi8>
     %zero = arith.uitofp %first : tensor<512xi8> to tensor<512xf32>
     %zeros = tile.broadcast %zero dim(0) : !wide
     %w = arith.subf %codes, %zeros : !wide`,
  ],
  shifted: (zero) => [
    "i8",
    `%codes = arith.uitofp %stored : !stored to !wide
     %zero = arith.constant dense<${zero}> : !wide
     %w = arith.subf %codes, %zero : !wide`,
  ],
};

/** The sums of each `group` of a row's products. All are small integers, so any order gives the same. */
function check([type, widen], vector, options = {}) {
  const {
    rows = 8,
    columns = 512,
    group = 128,
    flags = "contract",
    after = "",
    x,
    target = "sm_90a",
  } = options;
  const groups = columns / group;
  const source = `
    !stored = tensor<${rows}x${columns}x${type}>
    !wide = tensor<${rows}x${columns}xf32>
    func.func @gemv(%W: memref<${rows}x${columns}x${type}> {tile.align = 16}, %X: memref<${columns}x${vector}> {tile.align = 16},
                    %Y: memref<${rows}x${groups}xf32>, %P: memref<${rows}x${columns}xf32>) {
      tile.grid (%i) to (1) step (1) warps(4) {
        %stored = tile.load %W : !stored
        ${widen}
        %narrow = tile.load %X : tensor<${columns}x${vector}>
        %x = arith.extf %narrow : tensor<${columns}x${vector}> to tensor<${columns}xf32>
        %xs = tile.broadcast %x dim(0) : !wide
        %products = arith.mulf ${options.isVectorFirst ? "%xs, %w" : "%w, %xs"} fastmath<${flags}> ${options.attributes ?? ""} : !wide
        %grouped = tile.reshape %products : tensor<${rows}x${groups}x${group}xf32>
        %sums = tile.reduce add %grouped dim(2) : tensor<${rows}x${groups}xf32>
        tile.store %sums to %Y
        ${after}
      }
      return
    }`;
  const period = { i8: 256, i16: 4099 }[type] ?? 17;
  const W = HostTensor.from(type, [rows, columns], (i) => ((i * 37 + (i >> 7)) % period) - (period >> 1));
  const X = HostTensor.from(vector, [columns], x ?? ((i) => ((i * 5 + (i >> 4)) % 11) - 5));
  const { passOptions } = options;
  const { ptx, tensors, diagnostics } = checkKernel(source, {
    target,
    args: { W, X },
    tolerance: exact,
    passOptions,
  });
  return {
    mmas: ptx.match(MMA)?.length ?? 0,
    sums: tensors.Y,
    warnings: diagnostics.filter(({ severity }) => severity === "warning"),
  };
}

describe.each(["sm_80", "sm_90a", "sm_100a"])("on %s", (target) => {
  it.each([
    ["f16", "f16"],
    ["bf16", "bf16"],
    ["fp8", "f16"],
    ["fp8", "bf16"],
    ["signed bytes", "f16"],
    ["signed bytes", "bf16"],
    ["unsigned bytes", "bf16"],
    ["masked words", "bf16"],
    ["high nibbles", "bf16"],
    ["top bits of words", "bf16"],
    ["bytes less a loaded zero point", "bf16"],
  ])("%s by %s take an MMA for each 8 products of a thread", (matrix, vector) => {
    expect(check(matrices[matrix], vector, { target }).mmas).toBe(4);
  });
});

it.each([
  ["with a zero point", matrices.shifted("128.0"), {}],
  ["with the vector first", matrices.f16, { isVectorFirst: true }],
  ["with one row for each thread", matrices.f16, { rows: 4 }],
  ["with an odd number of rows for each thread", matrices.f16, { rows: 12 }],
  ["over whole rows", matrices.f16, { group: 512 }],
  ["over rows that warps share", matrices.f16, { rows: 2, columns: 2048, group: 2048 }],
])("sums %s", (_, matrix, options) => {
  expect(check(matrix, "f16", options).mmas).toBeGreaterThan(0);
});

it("keeps an infinity and a NaN to their own groups", () => {
  const x = (i) => ({ 3: Infinity, 300: Number.NaN })[i] ?? 1;
  const { mmas, sums } = check(matrices["unsigned bytes"], "f16", { x });
  expect(mmas).toBe(4);
  expect(sums.toArray().slice(0, 4).map(Number.isFinite)).toEqual([false, true, false, true]);
});

it.each([
  ["integers that f16 would round", matrices.words, "f16", {}],
  ["a zero point that takes integers beyond bf16", matrices.shifted("-100.0"), "bf16", {}],
  ["a zero point with a fraction", matrices.shifted("7.5"), "f16", {}],
  ["factors of two types", matrices.bf16, "f16", {}],
  ["products without contract", matrices.f16, "f16", { flags: "none" }],
  ["products that are needed by themselves", matrices.f16, "f16", { after: "tile.store %products to %P" }],
  ["groups within a thread", matrices.f16, "f16", { group: 8 }],
  ["rows that end in padding", matrices.f16, "f16", { columns: 200, group: 200 }],
  [
    "a kernel with the option off",
    matrices.f16,
    "f16",
    { passOptions: { "tile-to-llvm.dot-products": "false" } },
  ],
])("leaves %s to the FMA units", (_, matrix, vector, options) => {
  expect(check(matrix, vector, options).mmas).toBe(0);
});

it("centres unsigned bytes in bf16", () => {
  expect(check(matrices.shifted("128.0"), "bf16").mmas).toBe(4);
});

it("heeds the attribute over the option, and warns where it cannot", () => {
  const attributes = "{tile.dot_product}";
  const passOptions = { "tile-to-llvm.dot-products": "false" };
  expect(check(matrices["signed bytes"], "f16", { attributes, passOptions }).mmas).toBe(4);
  expect(check(matrices["signed bytes"], "f16", { attributes: "{tile.dot_product = false}" }).mmas).toBe(0);
  const { mmas, warnings } = check(matrices.words, "f16", { attributes });
  expect([mmas, ...warnings.map(({ message }) => message)]).toEqual([
    0,
    "'tile.dot_product' has no effect: f16 or bf16 must hold both factors exactly",
  ]);
});

it("gives up on a long chain of sums that share their terms", () => {
  const sums = Array.from({ length: 60 }, (_, i) => `%s${i + 2} = arith.addi %s${i + 1}, %s${i} : !stored`);
  const chain = `%s0 = arith.addi %stored, %stored : !stored
    %s1 = arith.addi %s0, %stored : !stored
    ${sums.join("\n")}
    %w = arith.sitofp %s61 : !stored to !wide`;
  expect(check(["i16", chain], "f16", { x: (i) => Number(i % 16 === 0) }).mmas).toBe(0);
});
