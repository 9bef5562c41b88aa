/** Bounds on the integers of a kernel, from its parameters' promises, its special registers and its loops. */

import * as arith from "../dialects/arith/index.ts";
import * as ptx from "../dialects/ptx/index.ts";
import * as scf from "../dialects/scf/index.ts";
import {
  bitWidth,
  blocksOf,
  constantOf,
  IntegerAttr,
  IntegerOrIndexType,
  type OpDefinition,
  type Operation,
  type Type,
  type Value,
} from "../ir/index.ts";
import { ceilDivide } from "../numerics/integers.ts";
import { limits } from "../targets/index.ts";

/** Inclusive, of the value read as signed. */
export type Range = readonly [min: bigint, max: bigint];

export function signedRange(width: number): Range {
  const half = 1n << BigInt(width - 1);
  return [-half, half - 1n];
}

export function within([min, max]: Range, [low, high]: Range): boolean {
  return min >= low && max <= high;
}

const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
const most = (a: bigint, b: bigint): bigint => (a > b ? a : b);
const hull = (a: Range, b: Range): Range => [least(a[0], b[0]), most(a[1], b[1])];

/** For a function that is monotonic in each operand. */
function corners(a: Range, b: Range, apply: (x: bigint, y: bigint) => bigint): Range {
  const values = [apply(a[0], b[0]), apply(a[0], b[1]), apply(a[1], b[0]), apply(a[1], b[1])];
  return [values.reduce(least), values.reduce(most)];
}

function unsigned(range: Range, type: Type): Range {
  return range[0] >= 0n ? range : [0n, (1n << BigInt(bitWidth(type))) - 1n];
}

/** Division by zero is undefined, so a divisor that is not negative is positive. */
const positive = ([min, max]: Range): Range => [most(min, 1n), most(max, 1n)];
const shiftCount = ([min, max]: Range): Range => (min < 0n ? [0n, 63n] : [least(min, 63n), least(max, 63n)]);
const allBits = (a: Range, b: Range): Range => [0n, (1n << BigInt(most(a[1], b[1]).toString(2).length)) - 1n];

/** The exact range of the result, which only counts if it fits the type. */
type Rule = (a: Range, b: Range, type: Type) => Range | undefined;

function asUnsigned(rule: (a: Range, b: Range) => Range): Rule {
  return (a, b, type) => rule(unsigned(a, type), unsigned(b, type));
}

/** A signed op acts as its unsigned twin on operands that are not negative. */
function ifNatural(rule: Rule, otherwise?: Rule): Rule {
  return (a, b, type) => (a[0] >= 0n && b[0] >= 0n ? rule : otherwise)?.(a, b, type);
}

const divide = asUnsigned((a, b) => corners(a, positive(b), (x, y) => x / y));
const divideUp = asUnsigned((a, b) => corners(a, positive(b), ceilDivide));
const remainder = asUnsigned((a, b) => [0n, least(a[1], positive(b)[1] - 1n)]);
const shrinks: Rule = (a, b) => (b[0] >= 0n ? hull(a, [0n, 0n]) : undefined);

const rules = new Map<OpDefinition, Rule>([
  [arith.AddIOp, (a, b) => [a[0] + b[0], a[1] + b[1]]],
  [arith.SubIOp, (a, b) => [a[0] - b[1], a[1] - b[0]]],
  [arith.MulIOp, (a, b) => corners(a, b, (x, y) => x * y)],
  [arith.DivUIOp, divide],
  [
    arith.DivSIOp,
    ifNatural(divide, (a, b) => (b[0] >= 0n ? corners(a, positive(b), (x, y) => x / y) : undefined)),
  ],
  [arith.FloorDivSIOp, ifNatural(divide, shrinks)],
  [arith.CeilDivUIOp, divideUp],
  [
    arith.CeilDivSIOp,
    ifNatural(divideUp, (a, b) =>
      b[0] >= 0n ? [least(a[0], 0n), ceilDivide(most(a[1], 0n), positive(b)[0])] : undefined,
    ),
  ],
  [arith.RemUIOp, remainder],
  [arith.RemSIOp, ifNatural(remainder, (_, b) => (b[0] >= 0n ? [-b[1], b[1]] : undefined))],
  [arith.MinSIOp, (a, b) => corners(a, b, least)],
  [arith.MaxSIOp, (a, b) => corners(a, b, most)],
  [arith.MinUIOp, asUnsigned((a, b) => corners(a, b, least))],
  [arith.MaxUIOp, asUnsigned((a, b) => corners(a, b, most))],
  [arith.AndIOp, asUnsigned((a, b) => [0n, least(a[1], b[1])])],
  [arith.OrIOp, asUnsigned(allBits)],
  [arith.XOrIOp, asUnsigned(allBits)],
  [arith.ShLIOp, (a, b) => corners(a, shiftCount(b), (x, y) => x << y)],
  [arith.ShRSIOp, (a, b) => corners(a, shiftCount(b), (x, y) => x >> y)],
  [arith.ShRUIOp, asUnsigned((a, b) => corners(a, shiftCount(b), (x, y) => x >> y))],
  [arith.ExtSIOp, (a) => a],
  [arith.TruncIOp, (a) => a],
  [arith.IndexCastOp, (a) => a],
  [arith.ExtUIOp, (a, _, type) => unsigned(a, type)],
  [arith.IndexCastUIOp, (a, _, type) => unsigned(a, type)],
  [ptx.ShflOp, (a) => a],
]);

export class IntegerRanges {
  readonly #known = new Map<Value, Range>();
  readonly #threads: number;

  constructor(kernel: Operation) {
    const { parameters, threads } = ptx.kernelOf(kernel);
    this.#threads = threads;
    for (const { value, range } of parameters) this.set(value, range);
    this.#visitRegions(kernel);
  }

  of(value: Value): Range {
    return this.#known.get(value) ?? signedRange(bitWidth(value.type));
  }

  /** Ignores a range that the type cannot hold, since the value then wraps. */
  set(value: Value, range: Range | undefined): void {
    const integer = IntegerOrIndexType.is(value.type);
    if (range && integer && within(range, signedRange(bitWidth(value.type)))) this.#known.set(value, range);
  }

  #visitRegions(parent: Operation): void {
    for (const block of blocksOf(parent)) {
      for (const op of block.operations) {
        if (op.regions.length > 0) this.#visitNest(op);
        else if (op.results.length === 1 && IntegerOrIndexType.is(op.results[0].type))
          this.set(op.results[0], this.#infer(op));
      }
    }
  }

  #visitNest(op: Operation): void {
    const loop = scf.ForOp.match(op);
    if (loop) {
      const [lower, upper] = [loop.lowerBound, loop.upperBound].map((bound) =>
        loop.unsignedCmp ? unsigned(this.of(bound), bound.type) : this.of(bound),
      );
      this.set(loop.body.arguments[0], [lower[0], most(lower[0], upper[1] - 1n)]);
    }
    this.#visitRegions(op);
    if (!scf.IfOp.is(op)) return;
    for (const [i, result] of op.results.entries()) {
      if (!IntegerOrIndexType.is(result.type)) continue;
      this.set(
        result,
        blocksOf(op)
          .map((block) => this.of(scf.yieldedBy(block)[i]))
          .reduce(hull),
      );
    }
  }

  #infer(op: Operation): Range | undefined {
    const constant = constantOf(op);
    if (IntegerAttr.is(constant)) return [constant.value, constant.value];
    const [first, second = first, third] = op.operands;
    if (arith.SelectOp.is(op)) return hull(this.of(second), this.of(third));
    if (ptx.SpecialOp.is(op)) return this.#special(ptx.SpecialOp.view(op).register);
    const rule = rules.get(op.definition);
    return rule && IntegerOrIndexType.is(first.type)
      ? rule(this.of(first), this.of(second), first.type)
      : undefined;
  }

  #special(register: string): Range {
    if (register === "laneid") return [0n, BigInt(limits.warpSize - 1)];
    if (register.startsWith("tid")) return [0n, BigInt(this.#threads - 1)];
    if (register.startsWith("ntid")) return [1n, BigInt(this.#threads)];
    return [0n, BigInt(register.startsWith("cluster_") ? 16 : limits.maxDimension)];
  }
}
