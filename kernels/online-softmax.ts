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

/** The exponents of a block are `scores * factor`; the factor is positive. */
export type Scores = t.State<"scores" | "factor">;

/** Hidden keys get -infinity. That must come after the scale, which may be zero or negative. */
export function masked(scores: t.Expr, scale: t.Expr, visible: t.Expr): Scores {
  return { scores: visible.select(scores.mul(scale), -Infinity), factor: t.constant(1, t.f32) };
}

/** Most blocks hide nothing. For those, the scale waits for the multiply-add that subtracts the peak. */
export function maskedIf(hidesSome: t.Expr, scores: t.Expr, scale: t.Expr, visible: () => t.Expr): Scores {
  return t.choose(
    hidesSome.or(scale.le(0)),
    () => masked(scores, scale, visible()),
    () => ({ scores, factor: scale }),
  );
}

/** Takes in one block. Every query must have seen a key by the end of its first block. */
export function absorb(running: Running, { scores, factor }: Scores, values: t.Region): Running {
  const [, keys] = scores.shape;
  const [, dim] = running.total.shape;
  const peak = running.peak.max(scores.reduce("max", 1).mul(factor));
  const weights = scores.fma(factor, peak.neg().broadcast(1, keys)).exp2("afn");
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
