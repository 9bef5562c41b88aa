import { maxSkippingNaN, minSkippingNaN } from "../dialects/arith/index.ts";
import type { Scalar } from "../numerics/index.ts";

/** How reductions and atomics combine two floats or two signed integers. The result is not yet rounded. */
export const combiners: Readonly<Record<"add" | "max" | "min", (a: Scalar, b: Scalar) => Scalar>> = {
  add: (a, b) => (typeof a === "number" ? a + Number(b) : a + BigInt(b)),
  max: (a, b) => (typeof a === "number" ? maxSkippingNaN(a, Number(b)) : [a, b][Number(b > a)]),
  min: (a, b) => (typeof a === "number" ? minSkippingNaN(a, Number(b)) : [a, b][Number(b < a)]),
};
