/** The benchmark's real kernels, at small ragged sizes: right on every target, and scheduled as they should be. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { operators } from "../../kernels/index.ts";
import { type Args, checkKernel, HostTensor } from "../harness/check-kernel.ts";

const source = (name: string) => readFileSync(`bench/workloads/${name}.mlir`, "utf8");
const each = (names: string, spec: string) =>
  Object.fromEntries(names.split(" ").map((name) => [name, spec]));
const backward = (dim: number): Args => ({
  ...each("Q K V O dO", `random:1x2x200x${dim}`),
  ...each("dQ dK dV", `zeros:1x2x200x${dim}`),
  LSE: HostTensor.from("f32", [1, 2, 200], (i) => 5 + (i % 7) / 4),
  scale: 0.09,
});
const mla: Args = {
  Q: "random:2x64x576",
  KV: "random:5x64x576",
  table: HostTensor.from("i32", [2, 3], [4, 0, 2, 1, 3, 0]),
  lens: [150, 64],
  O: "zeros:2x64x512",
  scale: 0.04,
};

/** With the instructions that each must use on Hopper, and those that it must not. */
const workloads: Record<string, { args: Args; uses?: RegExp[]; avoids?: RegExp[] }> = {
  attention_backward_128: {
    args: backward(128),
    uses: [/cp\.reduce\.async\.bulk/, /wgmma\.wait_group\S* 1/],
    avoids: [/\b(red|atom)\.global/],
  },
  attention_backward_64: { args: backward(64), uses: [/cp\.reduce\.async\.bulk/] },
  attention_backward_varlen_256: {
    args: {
      ...each("Q dO", "random:100x2x256"),
      ...each("K V", "random:100x1x256"),
      ...each("dK dV", "zeros:100x1x256"),
      LSE: HostTensor.from("f32", [2, 100], (i) => 5 + (i % 7) / 4),
      Delta: "random:2x100",
      cu: [0, 70, 100],
      dQ: "zeros:100x2x256",
      maxLen: 70,
      scale: 0.06,
    },
  },
  mla_decode: { args: { ...mla, splits: 2 } },
  mla_masked_tail: { args: mla, avoids: [/ld\.global\S*\.v4/] },
  moe_up: {
    args: {
      X: "random:90x200",
      W: "random:2x256x200",
      tok: Array.from({ length: 384 }, (_, i) => (i * 37) % 91),
      expert: [1, 0, 1],
      Hid: "zeros:384x128",
    },
    uses: [/cp\.async\.cg\S* .*, 16/, /cp\.async\.mbarrier\.arrive\.noinc/],
  },
  conv2d: {
    args: { X: "random:2x9x20x72", Wt: "random:136x3x3x72", Y: "zeros:2x9x20x136" },
    avoids: [/ld\.global/, /st\.global/, /multicast/],
  },
  gated_delta_rule: {
    args: {
      ...each("Q V", "random:1x130x1x128"),
      K: HostTensor.from("bf16", [1, 130, 1, 128], (i) => Math.sin(i * i) / 8),
      G: HostTensor.from("f32", [1, 130, 1], (i) => -(i % 5) / 50),
      Beta: HostTensor.from("f32", [1, 130, 1], (i) => (1 + (i % 3)) / 4),
      O: "zeros:1x130x1x128",
      HT: "zeros:1x1x128x128",
      scale: 0.09,
    },
  },
  int4_gemv: {
    args: { x: "random:1152", W: "random:11x576", S: "random:11x9", y: "zeros:11" },
    uses: [/lop3/, /cp\.async\.bulk/, /mma\.sync/],
    avoids: [/cvt\.rn\.f32\.[su]/],
  },
  linear_cross_entropy: {
    args: {
      X: "random:70x72",
      W: "random:600x72",
      target: HostTensor.from("i32", [70], (i) => (i * 61) % 600),
      ...each("loss lse", "zeros:70"),
      chunk: 768,
    },
    // The mask of the last columns has a loop of its own, although an inner loop multiplies.
    uses: [/(wgmma\.mma_async[\s\S]*?){8}/],
  },
  mamba2: {
    args: {
      X: "random:1x130x2x64",
      dt: HostTensor.from("f32", [1, 130, 2], (i) => (1 + (i % 5)) / 50),
      A: [-1, -0.25],
      ...each("Bm Cm", "random:1x130x128"),
      Y: "zeros:1x130x2x64",
    },
  },
  moe_router: {
    args: { logits: "random:70x64", ...each("ids w", "zeros:70x8"), counts: "zeros:64" },
    // Its 32x8 results take the rows of its 32x64 scores.
    avoids: [/(bar\.sync[\s\S]*?){2}/],
  },
  moe_down: {
    args: {
      Hid: "random:256x72",
      W: "random:2x136x72",
      tok: Array.from({ length: 256 }, (_, i) => (i * 37) % 91),
      wt: "random:256",
      expert: [1, 0],
      Y: "zeros:90x136",
    },
  },
  windowed_attention: {
    args: {
      Q: "random:1x2x300x128",
      ...each("K V", "random:1x1x300x128"),
      O: "zeros:1x2x300x128",
      window: 150,
      scale: 0.09,
      cap: 50,
    },
  },
  layernorm_backward: {
    args: {
      ...each("X dY", "random:19x4096"),
      ...each("mean rstd", "random:19"),
      ...each("dW dB", "zeros:4096"),
      W: "random:4096",
      dX: "zeros:19x4096",
    },
    uses: [/cp\.async\.cg/],
    avoids: [/cp\.async\.bulk/],
  },
};

describe.each(Object.entries(workloads))("%s", (name, { args, uses = [], avoids = [] }) => {
  // MLA's buffers need more shared memory than sm_80 has.
  const targets = name.startsWith("mla")
    ? (["sm_90a", "sm_100a"] as const)
    : (["sm_80", "sm_90a", "sm_100a"] as const);
  it.each(targets)("matches the interpreter on %s", (target) => {
    const isAllTcgen05 = target === "sm_100a" && /^(attention|mla)/.test(name);
    const { ptx } = checkKernel(source(name), {
      target,
      args,
      multiprocessors: 2,
      allowSlowCode: !isAllTcgen05 && (target !== "sm_90a" || /varlen|mamba/.test(name)),
    });
    if (isAllTcgen05) expect(ptx).not.toContain("mma.sync");
    if (target !== "sm_90a") return;
    for (const pattern of uses) expect(ptx).toMatch(pattern);
    for (const pattern of avoids) expect(ptx).not.toMatch(pattern);
  });
});

it.each(["mla_decode", "mla_masked_tail"])("%s skips a rescaling by one, and no other", (name) => {
  // With so large a scale, maxima jump by more than they may lag.
  const args = { ...workloads[name].args, scale: 0.7 };
  const { ptx } = checkKernel(source(name), { target: "sm_90a", args, multiprocessors: 2 });
  expect(ptx).toContain("vote.sync.any");
});

it("skips a rescaling whose factors are written first", () => {
  const swapped = source("mla_decode").replace(/mulf %acc, (%\w+)/, "mulf $1, %acc");
  expect(swapped).not.toBe(source("mla_decode"));
  const args = { ...workloads.mla_decode.args, scale: 0.7 };
  const { ptx } = checkKernel(swapped, { target: "sm_90a", args, multiprocessors: 2 });
  expect(ptx).toContain("vote.sync.any");
});

describe("another way to write", () => {
  const report = (text: string) =>
    `${execFileSync(process.execPath, ["dist/tile-opt.js", "--target=sm_90a", "--emit=schedule"], { input: text, stdio: "pipe" })}`;
  const edited = (name: string, ...edits: [string | RegExp, string][]) =>
    edits.reduce((text, [old, fresh]) => {
      expect(text).toMatch(old);
      return text.replace(old, fresh);
    }, source(name));

  it("pages, in an inner loop, keeps the producer and the ring", () => {
    const text = edited(
      "mla_decode",
      ["?x64x576", "?x16x576"],
      [
        /%c64_2 = [\s\S]*? to %5\n/,
        `%c16 = arith.constant 16 : index
         %c0_9 = arith.constant 0 : index
         scf.for %row = %c0_9 to %c64 step %c16 {
           %key = arith.addi %arg3, %row : index
           %entry = arith.divsi %key, %c16 : index
           %number = tile.get %table[%arg2, %entry] : i32
           %page = arith.index_cast %number : i32 to index
           tile.copy %KV[%page, 0, 0] to %4[%row, 0][16, 512]
           tile.copy %KV[%page, 0, 512] to %5[%row, 0][16, 64]
         }
        `,
      ],
    );
    expect(report(text)).toMatch(/warps 8 to 9.*TMA loads[\s\S]*2 stages of 64x512xbf16/);
    const table = HostTensor.from("i32", [2, 12], (i) => (i * 7) % 20);
    checkKernel(text, {
      target: "sm_90a",
      args: { ...mla, KV: "random:20x16x576", table, splits: 2 },
      allowSlowCode: true,
    });
  });

  it("a gather, with its rows loaded in every iteration, still runs ahead", () => {
    const [load] = /^.*tile.load %tok.*\n/m.exec(source("moe_up"));
    const text = edited("moe_up", [load, ""], [/^.*scf.for.*\n/m, `$&${load}`]);
    expect(report(text)).toMatch(/warps 8 to 12.*cp.async loads/);
    checkKernel(text, { target: "sm_90a", args: workloads.moe_up.args });
  });

  it("a transposed accumulator is staged whole, since each warp holds only some of its columns", () => {
    const text = operators.matmul({ transposeB: true, tileM: 176, tileN: 128, swap: true }).toString();
    expect(report(text)).toContain("TMA stores");
    expect(report(text)).not.toContain("goes through shared memory");
  });

  it("a wide accumulator, with room for only part of its staging, keeps its stages", () => {
    const narrow = source("mla_decode")
      .replaceAll("tensor<64x", "tensor<32x")
      .replace(/(?<=%[23] = tile.alloc : !tile.shared<)64/g, "32")
      .replace("step (64, 1, 1)", "step (32, 1, 1)");
    expect(report(narrow)).toContain("2 stages of 64x512xbf16");
  });
});
