/**
 * Integers as sums of multiples of atoms. This is what tells a contiguous tile from a gather, and what makes
 * `(b + 1) * 128 - b * 128` a static extent. As in TileLang, signed arithmetic is taken not to overflow.
 */
import type { Value } from "tile-opt";

export interface Range {
  readonly min: bigint;
  readonly max: bigint;
}

let nextId = 0;

/** One dimension of the lanes that run in step: of a parallel loop, of the threads, of a vector, or of a fragment. */
export class Axis {
  readonly range: Range;
  readonly axes: readonly Axis[] = [this];

  constructor(
    readonly extent: number,
    /** Starts its loop again, with this axis as two, of which the inner one has `factor` lanes. */
    readonly split?: (factor: number) => never,
    /** Tensors have their axes in this order. */
    readonly id: number = nextId++,
  ) {
    this.range = { min: 0n, max: BigInt(extent - 1) };
  }
}

/** A tensor with one dimension for each axis, or a scalar if there is none. */
export interface Lanes {
  readonly value: Value;
  readonly axes: readonly Axis[];
}

/** An integer that the program computes. Its bits are read as signed only if its range holds negative numbers. */
export class Unknown implements Lanes {
  readonly id = nextId++;

  constructor(
    readonly value: Value,
    readonly axes: readonly Axis[],
    readonly range: Range,
    /** Splits an axis so that this quotient or remainder becomes affine. */
    readonly refine?: () => never,
  ) {}
}

export type Atom = Axis | Unknown;

const ascending = (values: readonly bigint[]): bigint[] => values.toSorted((a, b) => Number(a - b));
export const least = (...values: bigint[]): bigint => ascending(values)[0];
export const most = (...values: bigint[]): bigint => ascending(values)[values.length - 1];
export const floorDiv = (a: bigint, b: bigint): bigint =>
  a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n);
export const gcd = (a: bigint, b: bigint): bigint => (b === 0n ? most(a, -a) : gcd(b, a % b));
export const within = (inner: Range, outer: Range): boolean =>
  inner.min >= outer.min && inner.max <= outer.max;

/** In the order of their creation, so outer loops come first. */
export function unionOf(...lists: readonly (readonly Axis[])[]): Axis[] {
  return [...new Set(lists.flat())].sort((a, b) => a.id - b.id);
}

export const covers = (outer: readonly Axis[], inner: readonly Axis[]): boolean =>
  inner.every((axis) => outer.includes(axis));

export const extentsOf = (axes: readonly Axis[]): number[] => axes.map(({ extent }) => extent);

export class Affine {
  private constructor(
    readonly offset: bigint,
    readonly terms: ReadonlyMap<Atom, bigint>,
  ) {}

  static of(value: Affine | Atom | bigint | number): Affine {
    if (value instanceof Affine) return value;
    if (typeof value !== "object") return new Affine(BigInt(value), new Map());
    return value.range.min === value.range.max
      ? Affine.of(value.range.min)
      : new Affine(0n, new Map([[value, 1n]]));
  }

  /** The position in a row-major array with these axes. */
  static position(axes: readonly Axis[]): Affine {
    return axes.reduce((sum, axis) => sum.times(axis.extent).plus(axis), Affine.of(0));
  }

  plus(other: Affine | Atom | bigint | number): Affine {
    const addend = Affine.of(other);
    const terms = new Map(this.terms);
    for (const [atom, factor] of addend.terms) {
      const sum = (terms.get(atom) ?? 0n) + factor;
      if (sum === 0n) terms.delete(atom);
      else terms.set(atom, sum);
    }
    return new Affine(this.offset + addend.offset, terms);
  }

  minus(other: Affine | Atom | bigint | number): Affine {
    return this.plus(Affine.of(other).times(-1));
  }

  times(factor: bigint | number): Affine {
    const by = BigInt(factor);
    return new Affine(
      this.offset * by,
      new Map(by === 0n ? [] : [...this.terms].map(([atom, k]) => [atom, k * by])),
    );
  }

  /** The terms that pass a test, without the offset. */
  only(test: (atom: Atom, factor: bigint) => boolean): Affine {
    return new Affine(0n, new Map([...this.terms].filter(([atom, factor]) => test(atom, factor))));
  }

  /** `quotient * divisor + rest`, where the rest has the terms that do not divide, and an offset below the divisor. */
  divided(divisor: bigint): { quotient: Affine; rest: Affine } {
    const exact = [...this.terms].filter(([, factor]) => factor % divisor === 0n);
    const quotient = new Affine(
      floorDiv(this.offset, divisor),
      new Map(exact.map(([atom, k]) => [atom, k / divisor])),
    );
    return { quotient, rest: this.minus(quotient.times(divisor)) };
  }

  /** The part that is the same in all lanes. */
  get uniform(): Affine {
    return this.only(({ axes }) => axes.length === 0).plus(this.offset);
  }

  get constant(): bigint | undefined {
    return this.terms.size === 0 ? this.offset : undefined;
  }

  get number(): number | undefined {
    return this.terms.size === 0 ? Number(this.offset) : undefined;
  }

  get axes(): Axis[] {
    return unionOf(...[...this.terms.keys()].map(({ axes }) => axes));
  }

  get range(): Range {
    let [min, max] = [this.offset, this.offset];
    for (const [{ range }, factor] of this.terms) {
      min += factor * (factor > 0n ? range.min : range.max);
      max += factor * (factor > 0n ? range.max : range.min);
    }
    return { min, max };
  }

  /** Equal for equal forms. */
  get key(): string {
    return [this.offset, ...[...this.terms].map(([{ id }, factor]) => `${factor}*${id}`).sort()].join("+");
  }

  equals(other: Affine | number): boolean {
    return this.minus(other).constant === 0n;
  }
}
