/** The cases that we time, and our kernels for them. problems.py holds their data, references and peers. */
export type Sizes = Readonly<Record<string, number | boolean>>;

export interface Suite {
  readonly title: string;
  readonly unit: "TFLOP/s" | "GB/s";
  readonly baseline: string;
  readonly cases: readonly Sizes[];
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
  return { title, unit: "TFLOP/s", baseline: "cuBLAS", cases, variants };
}

function memoryBound(title: string, ...variants: string[]): Suite {
  return { title, unit: "GB/s", baseline: "copy", cases: [{ rows: 16384, width: 8192 }], variants };
}

export const suites: Readonly<Record<string, Suite>> = {
  gemm: product("bf16 GEMM", products, "examples/gemm.mlir"),
  fp8: product("fp8 GEMM, fast accumulation", fp8Products),
  "fp8-promoted": product("fp8 GEMM, promoted accumulation", fp8Products),
  gelu: { ...product("bf16 GEMM + bias + GELU", [{ m: 4096, n: 4096, k: 4096 }]), baseline: "PyTorch" },
  attention: {
    ...product("bf16 attention forward", attentionCases, "examples/attention.mlir causal=true dim=128"),
    baseline: "cuDNN",
  },
  transpose: memoryBound("bf16 transpose"),
  softmax: memoryBound("bf16 softmax"),
  rmsnorm: memoryBound("bf16 RMSNorm"),
};

/** Such as `4096x4096x4096` or `4x16x4096x128-causal`. */
export function caseName(sizes: Sizes): string {
  const extents = Object.values(sizes).filter((value) => typeof value === "number");
  return [extents.join("x"), ...Object.keys(sizes).filter((name) => sizes[name] === true)].join("-");
}
