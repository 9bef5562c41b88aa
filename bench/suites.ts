/** The cases that we time, and our kernels for them. problems.py holds their data, references and peers. */
import type { Shapes } from "../runtime/tuning/winners.ts";

export type Sizes = Readonly<Record<string, number | boolean>>;

export interface Suite {
  readonly title: string;
  readonly unit: "TFLOP/s" | "GB/s";
  readonly baseline: string;
  readonly cases: readonly Sizes[];
  /** Of a case's inputs, by which tuned settings are looked up. */
  shapes(sizes: Sizes): Shapes;
  /** In the notation of `--variant`. */
  readonly variants: readonly string[];
}

const products = [
  [1024, 1024, 1024],
  [2048, 2048, 2048],
  [4096, 4096, 4096],
  [8192, 8192, 8192],
  [4096, 14336, 4096],
  [4096, 4096, 14336],
  [128, 8192, 8192],
  [4000, 4104, 4040],
].map(([m, n, k]) => ({ m, n, k }));

/** cuBLAS takes fp8 only in rows of a multiple of 16 bytes. */
const fp8Products = products.filter(({ n, k }) => n % 16 === 0 && k % 16 === 0);

const attentionCases = [
  [4, 16, 4096, 128],
  [1, 16, 16384, 128],
  [16, 16, 1024, 128],
  [4, 32, 4096, 64],
].flatMap(([batch, heads, length, dim]) =>
  [false, true].map((causal) => ({ batch, heads, length, dim, causal })),
);

function product(title: string, cases: readonly Sizes[], ...variants: string[]): Suite {
  const shapes = ({ m, n, k }: Sizes): Shapes => ({ A: [m, k].map(Number), B: [n, k].map(Number) });
  return { title, unit: "TFLOP/s", baseline: "cuBLAS", cases, shapes, variants };
}

function memoryBound(title: string, kernel: string): Suite {
  const shapes = ({ rows, width }: Sizes): Shapes => ({
    [kernel === "transpose" ? "A" : "X"]: [rows, width].map(Number),
  });
  const cases = [{ rows: 16384, width: 8192 }];
  return { title, unit: "GB/s", baseline: "copy", cases, shapes, variants: [`library: ${kernel} tuned`] };
}

function sharedKeys(title: string, kernel: string, ...cases: Sizes[]): Suite {
  return {
    title,
    unit: "TFLOP/s",
    baseline: "PyTorch",
    cases,
    shapes: () => ({}),
    variants: [`library: ${kernel} tuned`],
  };
}

/** Portable kernels as users write them, compiled with no option, each at a production size. */
const workloads: readonly (readonly [name: string, unit: Suite["unit"], baseline: string, sizes: Sizes])[] = [
  ["attention-backward-128", "TFLOP/s", "cuDNN", { batch: 4, heads: 16, length: 4096, dim: 128 }],
  ["attention-backward-64", "TFLOP/s", "cuDNN", { batch: 4, heads: 32, length: 4096, dim: 64 }],
  ["mla-decode", "TFLOP/s", "GEMM rate", { batch: 132, heads: 128, length: 8192 }],
  ["mla-masked-tail", "TFLOP/s", "GEMM rate", { batch: 132, heads: 128, length: 8192 }],
  ["moe-up", "TFLOP/s", "torch._grouped_mm", { tokens: 8192, dim: 4096, hidden: 2048, experts: 64, top: 8 }],
  ["conv2d", "TFLOP/s", "cuDNN", { batch: 64, side: 64, channels: 256, filters: 256 }],
  ["gated-delta-rule", "GB/s", "fla", { batch: 4, length: 8192, heads: 32 }],
  ["int4-gemv", "GB/s", "copy", { n: 28672, k: 8192 }],
  ["layernorm-backward", "GB/s", "copy", { rows: 32768, width: 4096 }],
  ["linear-cross-entropy", "TFLOP/s", "cuBLAS", { tokens: 8192, dim: 4096, words: 128256 }],
  [
    "windowed-attention",
    "TFLOP/s",
    "GEMM rate",
    { batch: 2, heads: 16, keyHeads: 8, length: 8192, window: 4096 },
  ],
];

export const suites: Readonly<Record<string, Suite>> = {
  gemm: product("bf16 GEMM", products, "library: gemm tuned", "examples/gemm.mlir"),
  fp8: product(
    "fp8 GEMM, fast accumulation",
    fp8Products,
    "library: gemm tuned type=f8E4M3FN precision=fast",
  ),
  "fp8-promoted": product(
    "fp8 GEMM, promoted accumulation",
    fp8Products,
    "library: gemm tuned type=f8E4M3FN",
  ),
  gelu: {
    ...product("bf16 GEMM + bias + GELU", [{ m: 4096, n: 4096, k: 4096 }], "library: gemm_bias tuned"),
    baseline: "PyTorch",
  },
  attention: {
    title: "bf16 attention forward",
    unit: "TFLOP/s",
    baseline: "cuDNN",
    cases: attentionCases,
    shapes: ({ batch, heads, length, dim }) => ({ Q: [batch, heads, length, dim].map(Number) }),
    variants: [
      "library: attention tuned",
      "examples/attention.mlir: examples/attention.mlir causal=true dim=128",
    ],
  },
  transpose: memoryBound("bf16 transpose", "transpose"),
  softmax: memoryBound("bf16 softmax", "softmax"),
  rmsnorm: memoryBound("bf16 RMSNorm", "rmsnorm"),
  "split-k": product(
    "bf16 split-K GEMM",
    [
      { m: 256, n: 1024, k: 16384 },
      { m: 100, n: 1000, k: 8200 },
    ],
    "library: gemm_split_k tuned",
  ),
  "stream-k": product(
    "bf16 GEMM whose last wave is mostly empty",
    [
      { m: 2176, n: 2176, k: 16384 },
      { m: 2304, n: 2304, k: 2304 },
      { m: 1536, n: 6144, k: 4096 },
      { m: 512, n: 4096, k: 14336 },
    ],
    "whole tiles: examples/gemm.mlir",
    "stream-K: examples/gemm.mlir tile-to-llvm.stream-k=true",
  ),
  "block-scaled": product(
    "fp8 GEMM with block scales, beside one without",
    [{ m: 4096, n: 4096, k: 4096 }],
    "library: gemm_block_scaled tuned",
  ),
  int4: product(
    "int4 GEMM, beside bf16 on weights already unpacked",
    [
      { m: 16, n: 16384, k: 8192, group: 128 },
      { m: 250, n: 8192, k: 8192, group: 32 },
    ],
    "library: gemm_int4 tuned",
  ),
  grouped: product(
    "bf16 GEMM in 8 uneven groups, beside a call for each",
    [{ m: 8192, n: 2048, k: 7168 }],
    "library: gemm_grouped tuned",
  ),
  gqa: sharedKeys("bf16 attention with grouped queries", "attention", {
    batch: 2,
    heads: 32,
    keyHeads: 8,
    length: 2000,
    dim: 128,
    causal: true,
  }),
  varlen: sharedKeys(
    "bf16 attention on 7 uneven sequences, beside a call for each",
    "attention_varlen",
    { heads: 16, keyHeads: 4, length: 4096, dim: 128, causal: true },
    { heads: 16, keyHeads: 16, length: 2048, dim: 64, causal: false },
  ),
  decode: {
    ...sharedKeys("bf16 paged decoding, beside a contiguous cache", "paged_decode", {
      batch: 16,
      heads: 32,
      keyHeads: 8,
      length: 8192,
      dim: 128,
    }),
    unit: "GB/s",
  },
  ...Object.fromEntries(
    workloads.map(([name, unit, baseline, sizes]): [string, Suite] => {
      const file = `bench/workloads/${name.replaceAll("-", "_")}.mlir`;
      const variants = [`portable: ${file}`];
      return [name, { title: file, unit, baseline, cases: [sizes], shapes: () => ({}), variants }];
    }),
  ),
};

/** Such as `4096x4096x4096` or `4x16x4096x128-causal`. */
export function caseName(sizes: Sizes): string {
  const extents = Object.values(sizes).filter((value) => typeof value === "number");
  return [extents.join("x"), ...Object.keys(sizes).filter((name) => sizes[name] === true)].join("-");
}
