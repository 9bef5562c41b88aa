/** Integer scalars and tensors as linear expressions, exact modulo 2^32. */

import * as arith from "../../../dialects/arith/index.ts";
import { BroadcastOp, type Index, IotaOp, SplatOp } from "../../../dialects/tile/index.ts";
import {
  bitWidth,
  elementTypeOf,
  type Operation,
  TensorType,
  type UseIndex,
  type Value,
} from "../../../ir/index.ts";

/** The sum of the terms, plus for each element some number from `low` to `high`. */
export interface Linear {
  readonly terms: ReadonlyMap<Value, number>;
  readonly low: number;
  readonly high: number;
}

/** Keeps every sum of a few MMAs exact in a JavaScript number. */
const LARGEST_FACTOR = 2 ** 16;

export function between(low: number, high = low): Linear {
  return { terms: new Map(), low, high };
}

export function scaled({ terms, low, high }: Linear, factor: number): Linear {
  const ends = [low * factor, high * factor];
  return {
    terms: new Map([...terms].map(([value, coefficient]) => [value, coefficient * factor])),
    low: Math.min(...ends),
    high: Math.max(...ends),
  };
}

export function plus(a: Linear, b: Linear): Linear {
  const terms = new Map(a.terms);
  for (const [value, coefficient] of b.terms) terms.set(value, (terms.get(value) ?? 0) + coefficient);
  return { terms, low: a.low + b.low, high: a.high + b.high };
}

export function minus(a: Linear, b: Linear): Linear {
  return plus(a, scaled(b, -1));
}

function isModest({ terms, low, high }: Linear): boolean {
  return [...terms.values()].every((it) => Math.abs(it) <= LARGEST_FACTOR) && Math.max(-low, high) <= 2 ** 32;
}

const KEEP_LOW_BITS = [
  arith.IndexCastOp,
  arith.IndexCastUIOp,
  arith.TruncIOp,
  arith.ExtSIOp,
  arith.ExtUIOp,
  SplatOp,
  BroadcastOp,
];

/** In terms of the loop's induction variable and of scalars from outside it. */
export function linearOf(item: Index, loop: Operation, uses: UseIndex): Linear | undefined {
  // A value may be reached along exponentially many paths.
  const known = new Map<Index, Linear | undefined>();
  const of = (operand: Index): Linear | undefined => {
    if (!known.has(operand)) known.set(operand, expandOnce(operand, loop, uses, of));
    return known.get(operand);
  };
  return of(item);
}

function expandOnce(
  item: Index,
  loop: Operation,
  uses: UseIndex,
  of: (operand: Index) => Linear | undefined,
): Linear | undefined {
  if (typeof item === "number") return between(item);
  const known = arith.uniformConstant(item, uses);
  if (typeof known === "bigint") return isModest(between(Number(known))) ? between(Number(known)) : undefined;
  if (bitWidth(elementTypeOf(item.type)) < 32) return undefined;
  const isInduction = item === loop.regions[0].blocks[0].arguments[0];
  if (isInduction || (!TensorType.is(item.type) && !uses.ancestors(item).includes(loop))) {
    return { terms: new Map([[item, 1]]), low: 0, high: 0 };
  }
  const op = uses.definingOp(item);
  if (!op) return undefined;
  if (KEEP_LOW_BITS.some((definition) => definition.is(op))) return of(op.operands[0]);
  const iota = IotaOp.match(op);
  const start = iota && of(iota.start ?? 0);
  if (iota) return start && plus(start, between(0, iota.result.type.shape[iota.dim] - 1));
  if (![arith.AddIOp, arith.SubIOp, arith.MulIOp].some((definition) => definition.is(op))) return undefined;
  const [a, b] = op.operands.map(of);
  if (!a || !b) return undefined;
  const factor = [a, b].find(({ terms, low, high }) => terms.size === 0 && low === high);
  const product = factor && scaled(factor === a ? b : a, factor.low);
  const result = arith.AddIOp.is(op) ? plus(a, b) : arith.SubIOp.is(op) ? minus(a, b) : product;
  return result && isModest(result) ? result : undefined;
}
