/** softmax(Q * K^T * scale) * V, one block of keys at a time. Exponents are in base 2. */
import * as t from "../frontend/index.ts";

/** Stands in for a peak of -infinity, where subtracting that would give NaN and not a weight of 0. */
export const LOWEST_F32 = -3.4028234663852886e38;

/** For each query: the weighted sum of values, the largest exponent so far, and the sum of the weights. */
export type Running = t.State<"total" | "peak" | "norm">;

export function startRunning(queries: number, dim: number): Running {
  return {
    total: t.zeros([queries, dim], t.f32),
    peak: t.full([queries], t.f32, -Infinity),
    norm: t.zeros([queries], t.f32),
  };
}

/** Hidden keys get -infinity. That must come after the scale, which may be zero or negative. */
export function masked(scores: t.Expr, scale: t.Expr, visible: t.Expr): t.Expr {
  return visible.select(scores.mul(scale, "contract"), -Infinity);
}

/** Takes in one block. Every query must have seen a key by the end of its first block. */
export function absorb(running: Running, scores: t.Expr, values: t.Region): Running {
  const [, keys] = scores.shape;
  const [, dim] = running.total.shape;
  const peak = running.peak.max(scores.reduce("max", 1));
  const weights = scores.sub(peak.broadcast(1, keys), "contract").exp2("afn");
  const decay = running.peak.sub(peak).exp2("afn");
  const norm = running.norm.fma(decay, weights.reduce("add", 1), "reassoc", "contract");
  const total = t.gemm(weights.to(values.element), values, running.total.mul(decay.broadcast(1, dim)));
  return { total, peak, norm };
}

/** A query that saw no key gives zero. */
export function normalized({ total, norm }: Omit<Running, "peak">): t.Expr {
  const [, dim] = total.shape;
  return total.mul(norm.eq(0).select(0, norm.reciprocal("arcp", "afn")).broadcast(1, dim));
}
