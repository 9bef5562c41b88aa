/** Arithmetic on `index` values that keeps track of their range and divisibility, and folds by them. */

import * as arith from "../../../dialects/arith/index.ts";
import { index, type Value } from "../../../ir/index.ts";
import { gcd } from "../../../numerics/integers.ts";
import type { Int } from "../int.ts";
import type { ThreadBuilder } from "../thread-builder.ts";

export interface Bounded {
  readonly min: number;
  readonly max: number;
  /** Divides the value; 0 when the value is 0. */
  readonly divisor: number;
  /** Builds the value; one that folds away is never built. */
  value(): Value;
}

/** Beyond this a bound is as good as none, and sums of bounds would stop being exact. */
const UNBOUNDED = 2 ** 50;

export function isKnown({ min, max }: Bounded): boolean {
  return min === max;
}

export class BoundedMath {
  constructor(private readonly t: ThreadBuilder) {}

  of(source: Value | number): Bounded {
    if (typeof source === "number")
      return {
        min: source,
        max: source,
        divisor: Math.abs(source),
        value: () => this.t.constant(source, index),
      };
    const { min, max } = this.t.scope.facts.range(source);
    return this.make(min, max, this.t.scope.facts.divisor(source), () => this.t.cast(source, index));
  }

  make(min: number, max: number, divisor: number, value: () => Value): Bounded {
    if (min === max && Math.abs(min) < UNBOUNDED) return this.of(min);
    return {
      min: min > -UNBOUNDED ? Math.min(min, UNBOUNDED - 1) : Number.NEGATIVE_INFINITY,
      max: max < UNBOUNDED ? Math.max(max, 1 - UNBOUNDED) : Number.POSITIVE_INFINITY,
      divisor: divisor < UNBOUNDED ? divisor : 1,
      value,
    };
  }

  add(a: Bounded, b: Bounded): Bounded {
    if (a.divisor === 0 || b.divisor === 0) return a.divisor === 0 ? b : a;
    return this.make(a.min + b.min, a.max + b.max, gcd(a.divisor, b.divisor), () =>
      this.t.binary(arith.AddIOp, a.value(), b.value()),
    );
  }

  subtract(a: Bounded, b: Bounded): Bounded {
    if (b.divisor === 0) return a;
    return this.make(a.min - b.max, a.max - b.min, gcd(a.divisor, b.divisor), () =>
      this.t.binary(arith.SubIOp, a.value(), b.value()),
    );
  }

  multiply(a: Bounded, b: Bounded): Bounded {
    if (a.divisor === 0 || b.divisor === 0) return this.of(0);
    if (isKnown(b) && b.min === 1) return a;
    // Zero times an unbounded end is zero.
    const ends = [a.min, a.max].flatMap((x) => [b.min, b.max].map((y) => x * y || 0));
    return this.make(Math.min(...ends), Math.max(...ends), a.divisor * b.divisor, () =>
      this.t.binary(arith.MulIOp, a.value(), b.value()),
    );
  }

  min(a: Bounded, b: Bounded): Bounded {
    if (a.max <= b.min || b.max <= a.min) return a.max <= b.min ? a : b;
    return this.make(Math.min(a.min, b.min), Math.min(a.max, b.max), gcd(a.divisor, b.divisor), () =>
      this.t.binary(arith.MinSIOp, a.value(), b.value()),
    );
  }

  max(a: Bounded, b: Bounded): Bounded {
    if (a.min >= b.max || b.min >= a.max) return a.min >= b.max ? a : b;
    return this.make(Math.max(a.min, b.min), Math.max(a.max, b.max), gcd(a.divisor, b.divisor), () =>
      this.t.binary(arith.MaxSIOp, a.value(), b.value()),
    );
  }

  clamp(value: Bounded, most: number): Bounded {
    return this.max(this.min(value, this.of(most)), this.of(0));
  }

  fromInt(int: Int): Bounded {
    return this.make(int.constant, int.max, int.multiple, () => this.t.cast(this.t.i32(int), index));
  }

  /** For a value that matters only while it lies in [0, most]. */
  toInt(value: Bounded, most: number): Int {
    if (isKnown(value)) return this.t.int(value.min);
    return this.t.int(value.value(), Math.max(0, Math.min(value.max, most)), value.divisor);
  }
}
