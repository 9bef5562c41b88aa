import { execFileSync } from "node:child_process";
import { expect, it } from "vitest";
import { checkKernel, checkRewrite } from "../harness/check-kernel.ts";
import { userProject } from "../harness/project.ts";
import { attention, attentionArgs, gemm, gemmArgs } from "./programs.ts";

const TARGETS = ["sm_80", "sm_90a", "sm_100a"] as const;
const PINS = ["tile.split_k = 3", "tile.split_k = 0", "tile.stream_k"];
const withPin = (source, pin) => source.replace(/(warps\(\d+\)) \{/, `$1 attributes {${pin}} {`);
const gridsFor = (pin) => (pin === "tile.stream_k" ? 3 : 2);

// 6 points: a wave and a half, less than a wave, one point over, and whole waves.
it.each([
  ["sm_90a", 4],
  ["sm_90a", 11],
  ["sm_80", 5],
  ["sm_100a", 4],
  ["sm_90a", 2],
])("stream-K gives a GEMM's result on %s with %i SMs", (target, multiprocessors) => {
  const { ptx } = checkKernel(gemm({ m: 128, k: 16, warps: 4, grid: "tile.stream_k" }), {
    target,
    multiprocessors,
    args: gemmArgs(200, 136, 600),
    moreArgs: [gemmArgs(8, 8, 16)],
  });
  expect(ptx.match(/\.entry/g)).toHaveLength(3);
});

it.each(TARGETS.flatMap((target) => PINS.map((pin) => [pin, target])))(
  "%s merges the parts of an online softmax on %s",
  (pin, target) => {
    const { ptx } = checkKernel(withPin(attention(), pin), {
      target,
      multiprocessors: 9,
      args: attentionArgs(2, 200),
    });
    expect(ptx.match(/\.entry/g)).toHaveLength(gridsFor(pin));
  },
);

/** A loop over the columns of X, 32 at a time, that stores one carried value for each row. */
const rows = (
  pin,
  { type = "tensor<8xf32>", init = "dense<1.5>", body, store = "tile.store %r#0 to %Y[%m]" },
) => `
!row = tensor<8xf32>
!tile = tensor<8x32xf32>
func.func @rows(%X: memref<?x?xf32>, %Y: memref<?xf32>, %scale: f32) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %M, %N = tile.shape %X
  tile.grid (%m) to (%M) step (8) warps(2) attributes {${pin}} {
    %init = arith.constant ${init} : ${type}
    %lowest = arith.constant dense<0xFF800000> : !row
    %r:2 = scf.for %n = %c0 to %N step %c32 iter_args(%carried = %init, %max = %lowest) -> (${type}, !row) {
      %x = tile.load %X[%m, %n] : !tile
      %top = tile.reduce max %x dim(1) : !row
      %new_max = arith.maxnumf %max, %top : !row
      ${body}
      scf.yield %next, %new_max : ${type}, !row
    }
    ${store}
  }
  return
}`;

const softmaxSum = ({
  exp = "exp",
  decayExp = exp,
  decayScale = "%scale",
  terms = "%p",
  kept = "%decay",
} = {}) => `
  %shift = tile.broadcast %new_max dim(1) : !tile
  %centred = arith.subf %x, %shift : !tile
  %scales = tile.splat %scale : !tile
  %scaled = arith.mulf %centred, %scales : !tile
  %p = math.${exp} %scaled : !tile
  %drop = arith.subf %max, %new_max : !row
  %two = arith.constant 2.0 : f32
  %row_scales = tile.splat ${decayScale} : !row
  %scaled_drop = arith.mulf %row_scales, %drop : !row
  %decay = math.${decayExp} %scaled_drop : !row
  ${terms === "%p" ? "" : `%terms = ${terms} : !tile`}
  %sum = tile.reduce add ${terms === "%p" ? "%p" : "%terms"} dim(1) : !row
  %kept = arith.mulf %carried, ${kept} : !row
  %next = arith.addf %sum, %kept : !row`;

const mergeable = {
  "a sum": { body: "%next = arith.addf %top, %carried : !row" },
  "a product": { body: "%next = arith.mulf %carried, %top : !row" },
  "a minimum": { body: "%next = arith.minnumf %carried, %top : !row" },
  "a sum of squares": { body: "%next = math.fma %top, %top, %carried : !row" },
  "a running difference": { body: "%next = arith.subf %carried, %top : !row" },
  "a sum under a condition": {
    body: `%late = arith.cmpi sgt, %n, %c32 : index
      %next = scf.if %late -> !row {
        %more = arith.addf %carried, %top : !row
        scf.yield %more : !row
      } else {
        scf.yield %carried : !row
      }`,
  },
  "a sum through an inner loop and scratch space": {
    body: `%scratch = tile.alloc : !tile.shared<8xf32>
      tile.store %top to %scratch
      %next = scf.for %j = %c0 to %n step %c32 iter_args(%inner = %carried) -> !row {
        %term = tile.load %scratch : !row
        %more = arith.addf %inner, %term : !row
        scf.yield %more : !row
      }`,
  },
  "a scalar": {
    type: "f32",
    init: "2.0",
    body: "%one = tile.get %X[%m, %n] : f32\n%next = arith.addf %carried, %one : f32",
    store: "%all = tile.splat %r#0 : !row\ntile.store %all to %Y[%m]",
  },
  "a softmax with a scale": { body: softmaxSum() },
  "a weighted softmax in base 2": { body: softmaxSum({ exp: "exp2", terms: "arith.mulf %p, %x" }) },
};

it.each(Object.keys(mergeable).flatMap((name) => PINS.map((pin) => [pin, name])))(
  "%s merges %s",
  (pin, name) => {
    const { ptx } = checkKernel(rows(pin, mergeable[name]), {
      target: "sm_90a",
      multiprocessors: 7,
      args: { X: "random:20x1100", Y: "zeros:20", scale: 1.5 },
      moreArgs: [{ X: "random:72x40", Y: "zeros:72", scale: 3 }],
    });
    expect(ptx.match(/\.entry/g)).toHaveLength(gridsFor(pin));
  },
);

it.each([
  ["a recurrence", "%next = math.fma %carried, %top, %top : !row"],
  ["a sum of running maxima", "%next = arith.addf %carried, %new_max : !row"],
  [
    "a sum that a branch restarts",
    `%late = arith.cmpi sgt, %n, %c32 : index
     %next = scf.if %late -> !row { scf.yield %carried : !row } else { scf.yield %top : !row }`,
  ],
  ["a difference", "%next = arith.subf %top, %carried : !row"],
  ["another base in the decay", softmaxSum({ decayExp: "exp2" })],
  ["another scale in the decay", softmaxSum({ decayScale: "%two" })],
  ["squared weights", softmaxSum({ terms: "arith.mulf %p, %p" })],
  ["a term without a weight", softmaxSum({ terms: "arith.addf %p, %x" })],
  ["a sum that does not decay", softmaxSum({ kept: "%top" })],
  ["a store", "tile.store %x to %X[%m, %n]\n%next = arith.addf %carried, %top : !row"],
])("a loop with %s is left whole, with a note", (_, body) => {
  const { run } = userProject({ "k.mlir": rows("tile.split_k = 2", { body }) });
  const { stdout, status } = run("tile-opt k.mlir --tile-split-k");
  expect(status).toBe(0);
  expect(stdout).toMatch(/k\.mlir:8:\d+: warning: this grid is not split[\s\S]*k\.mlir:\d+:\d+: note: /);
  expect(stdout).not.toContain("memref.alloc");
});

it("a part that sees only masked keys adds nothing", () => {
  // Rows 0 to 31 of each block see none of its last 96 keys.
  const after = checkRewrite(withPin(attention(), "tile.split_k = 4"), "tile-split-k", attentionArgs(1, 128));
  expect(after.match(/tile\.grid/g)).toHaveLength(2);
});

it.each(PINS)("%s leaves the loads to TMA", (pin) => {
  const { ptx } = checkKernel(gemm({ m: 128, k: 16, warps: 4, grid: pin }), {
    target: "sm_90a",
    args: gemmArgs(8, 8, 16),
  });
  expect(ptx).toContain("cp.async.bulk.tensor");
  expect(ptx).not.toMatch(/cp\.async\.c[ag]|ld\.global\S*\.[bu]16/);
});

const withEpilogue = (pin, epilogue, init = "arith.constant dense<0.5> : !sum") => `
!sum = tensor<64x64xf32>
func.func @f(%A: memref<?x512xf16>, %B: memref<?x512xf16>, %V: memref<?xf32>, %C: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %K = arith.constant 512 : index
  %M, %N = tile.shape %C
  tile.grid (%m, %n) to (%M, %N) step (64, 64) warps(4) attributes {${pin}} {
    %v = tile.load %V[%n] : tensor<64xf32>
    %down = tile.broadcast %v dim(0) : !sum
    %across = tile.broadcast %v dim(1) : !sum
    %init = ${init}
    %sum = scf.for %k = %c0 to %K step %c16 iter_args(%acc = %init) -> (!sum) {
      %a = tile.load %A[%m, %k] : tensor<64x16xf16>
      %b = tile.load %B[%n, %k] : tensor<64x16xf16>
      %next = tile.gemm %a, %b, %acc transpose_b : !sum
      scf.yield %next : !sum
    }
    ${epilogue}
  }
  return
}`;
const store = "tile.store %out to %C[%m, %n]";

it.each([
  [
    "vectors along both axes",
    true,
    `%x = arith.addf %sum, %down : !sum\n%out = arith.mulf %x, %across : !sum\n${store}`,
  ],
  [
    "a transpose",
    true,
    `%x = tile.permute %sum by [1, 0] : !sum\n%out = arith.addf %x, %down : !sum\n${store}`,
  ],
  ["an atomic sum", true, "tile.atomic_add %sum to %C[%m, %n]"],
  ["a start that is loaded", true, "tile.store %sum to %C[%m, %n]", "arith.negf %across : !sum"],
  [
    "a sum with its transpose",
    false,
    `%x = tile.permute %sum by [1, 0] : !sum\n%out = arith.addf %x, %sum : !sum\n${store}`,
  ],
  [
    "a reduction",
    false,
    `%x = tile.reduce max %sum dim(0) : tensor<64xf32>\n%out = tile.broadcast %x dim(0) : !sum\n${store}`,
  ],
  [
    "an update in place",
    false,
    `%x = tile.load %C[%m, %n] : !sum\n%out = arith.addf %x, %sum : !sum\n${store}`,
  ],
  [
    "a reduction of an op's second result",
    false,
    `%i = arith.bitcast %sum : !sum to tensor<64x64xi32>
    %two = arith.constant dense<2> : tensor<64x64xi32>
    %low, %signs = arith.mulsi_extended %i, %two : tensor<64x64xi32>
    %x = arith.sitofp %signs : tensor<64x64xi32> to !sum
    %counts = tile.reduce add %x dim(0) : tensor<64xf32>
    %y = tile.broadcast %counts dim(0) : !sum
    %out = arith.addf %y, %sum : !sum
    ${store}`,
  ],
  [
    "an iota",
    false,
    `%i = tile.iota dim(0) : tensor<64x64xi32>\n%x = arith.sitofp %i : tensor<64x64xi32> to !sum\n%out = arith.addf %x, %sum : !sum\n${store}`,
  ],
])("an epilogue with %s is merged in strips: %s", (_, inStrips, epilogue, init) => {
  const args = { A: "random:70x512", B: "random:40x512", V: "random:40", C: "random:70x40" };
  for (const pin of ["tile.split_k = 2", "tile.stream_k"]) {
    const source = withEpilogue(pin, epilogue, init);
    checkKernel(source, { target: "sm_90a", multiprocessors: 4, args });
    const split = execFileSync("node", ["dist/tile-opt.js", "--tile-split-k"], {
      input: source,
      encoding: "utf8",
    });
    expect(/tile\.load %parts.* : tensor<16x64xf32>/.test(split)).toBe(inStrips);
  }
});
