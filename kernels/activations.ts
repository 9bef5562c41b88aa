import type { Expr } from "../frontend/index.ts";

const SQRT_2_OVER_PI = Math.sqrt(2 / Math.PI);

/** Named as in PyTorch. All work on f32. */
export const activations = {
  none: (x: Expr): Expr => x,
  relu: (x: Expr): Expr => x.lt(0).select(0, x),
  gelu(x: Expr): Expr {
    const half = x.mul(0.5);
    return half.fma(x.mul(Math.SQRT1_2).erf(), half);
  },
  gelu_tanh(x: Expr): Expr {
    const inner = x
      .mul(x)
      .fma(0.044715 * SQRT_2_OVER_PI, SQRT_2_OVER_PI)
      .mul(x);
    const half = x.mul(0.5);
    return half.fma(inner.tanh("afn"), half);
  },
  silu: (x: Expr): Expr => x.div(x.mul(-Math.LOG2E).exp2("afn").add(1), "arcp", "afn"),
} as const;
