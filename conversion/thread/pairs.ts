/** Arithmetic on two f32 registers at a time, which takes one issue slot on chips with `f32x2`. */

import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import type { ViewOf } from "../../ir/index.ts";
import { f32, i32, type Value } from "../../ir/index.ts";
import type { ThreadBuilder } from "./thread-builder.ts";

export type Pair = readonly Value[];
export type PairKind = ViewOf<typeof ptx.F32x2Op>["kind"];

/** A number stands for itself twice. */
export function onPairs(
  t: ThreadBuilder,
  kind: PairKind,
  operands: readonly (Pair | number)[],
  flags: { readonly contract?: boolean; readonly upward?: boolean } = {},
): Pair {
  const pairs = operands.map((pair) =>
    t.pack(typeof pair === "number" ? [pair, pair].map((it) => t.constant(it, f32)) : pair),
  );
  const key = `${kind} ${JSON.stringify(flags)} ${pairs.map(({ id }) => id)}`;
  return t.unpack(
    t.once(key, () => t.create(ptx.F32x2Op, { kind, pairs, ...flags }).result),
    f32,
  );
}

/** Neighbouring registers, two by two. */
export function inPairs(registers: readonly Value[]): Pair[] {
  return Array.from({ length: registers.length / 2 }, (_, i) => registers.slice(2 * i, 2 * i + 2));
}

/** Of 2^f - 1 on [-1, 0], from the highest power down: the least relative error that a cubic can have, 9e-5. */
const EXP2_COEFFICIENTS = [0.03961578, 0.2311585, 0.69158745];
/** Rounded up, minus and plus this are the exponents of zero and of infinity. */
const EXP2_LIMIT = 127.5;
/** Adding this rounds to an integer, and leaves that plus the exponent's bias in the low bits. */
const ROUNDER = 1.5 * 2 ** 23 + 127;

/** 2^x without the special function unit. It keeps NaN, and gives zero up to -127 and infinity above 127. */
export function exp2ByPolynomial(t: ThreadBuilder, pair: Pair): Pair {
  const x = pair.map(
    (value) => t.create(ptx.LimitMagnitudeOp, { value, limit: t.constant(EXP2_LIMIT, f32) }).result,
  );
  const rounded = onPairs(t, "add", [x, ROUNDER], { upward: true });
  const fraction = onPairs(t, "sub", [x, onPairs(t, "sub", [rounded, ROUNDER])]);
  const [highest, ...others] = EXP2_COEFFICIENTS;
  const near = [...others, 1].reduce<Pair | number>(
    (sum, coefficient) => onPairs(t, "fma", [sum, fraction, coefficient]),
    highest,
  );
  const powers = rounded.map(
    (value) => t.unpack(t.binary(arith.ShLIOp, t.unpack(value, i32)[0], 23), f32)[0],
  );
  return onPairs(t, "mul", [near, powers]);
}
