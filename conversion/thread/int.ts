/**
 * Symbolic 32-bit arithmetic for addresses and coordinates: a constant plus multiples of bounded,
 * non-negative terms. Knowing the bounds, division and remainder by a layout's digit sizes usually fold
 * away, and the constant is left over for an instruction's immediate offset.
 */
import type { Value } from "../../ir/index.ts";
import { gcd } from "../../numerics/integers.ts";

/** A run-time i32 in [0, max]. `order` sorts sums, so that equal sums are built, and numbered, alike. */
export interface Source {
  readonly order: number;
  readonly max: number;
  readonly value: () => Value;
}

/** `coefficient * (source / divisor % count)`. */
export interface Term {
  readonly coefficient: number;
  readonly source: Source;
  readonly divisor: number;
  readonly count: number;
}

/** In place of `{ ...term }`, whose copies V8 gives hidden classes of their own. */
function termOf(coefficient: number, source: Source, divisor: number, count: number): Term {
  return { coefficient, source, divisor, count };
}

export type IntLike = Int | number;

export class Int {
  readonly constant: number;
  readonly terms: readonly Term[];

  private constructor(constant: number, terms: readonly Term[]) {
    this.constant = constant;
    this.terms = terms;
  }

  static of(value: IntLike): Int {
    return typeof value === "number" ? new Int(value, []) : value;
  }

  /** The source's value, which is known to be a multiple of `multiple`. */
  static from(source: Source, multiple = 1): Int {
    const count = Math.floor(source.max / multiple) + 1;
    return new Int(0, count > 1 ? [termOf(multiple, source, multiple, count)] : []);
  }

  get isConstant(): boolean {
    return this.terms.length === 0;
  }

  get max(): number {
    return this.terms.reduce((sum, term) => sum + term.coefficient * (term.count - 1), this.constant);
  }

  /** A number that divides the value; 0 when the value is 0. */
  get multiple(): number {
    return this.terms.reduce((common, term) => gcd(common, term.coefficient), this.constant);
  }

  get variablePart(): Int {
    return this.constant === 0 ? this : new Int(0, this.terms);
  }

  plus(other: IntLike): Int {
    if (typeof other === "number") return new Int(this.constant + other, this.terms);
    const terms = this.isConstant
      ? other.terms
      : other.isConstant
        ? this.terms
        : [...this.terms, ...other.terms];
    return new Int(this.constant + other.constant, terms);
  }

  times(factor: number): Int {
    if (factor === 0) return Int.of(0);
    if (factor === 1) return this;
    return new Int(
      this.constant * factor,
      this.terms.map((term) => termOf(term.coefficient * factor, term.source, term.divisor, term.count)),
    );
  }

  /** Writes the value as `quotient * divisor + rest`, with as little in `rest` as the terms allow. */
  divide(divisor: number): { quotient: Int; rest: Int } {
    const high: Term[] = [];
    const low: Term[] = [];
    for (let i = 0; i < this.terms.length; i++) {
      const term = this.terms[i];
      const { coefficient, source, count } = term;
      const below = divisor / coefficient;
      if (coefficient % divisor === 0) high.push(termOf(coefficient / divisor, source, term.divisor, count));
      else if (Number.isInteger(below) && below < count && (count % below === 0 || !wraps(term))) {
        low.push(termOf(coefficient, source, term.divisor, below));
        high.push(termOf(1, source, term.divisor * below, Math.ceil(count / below)));
      } else low.push(term);
    }
    const quotient = Math.floor(this.constant / divisor);
    return { quotient: new Int(quotient, high), rest: new Int(this.constant - quotient * divisor, low) };
  }

  /** The terms in a fixed order, with neighbouring digits of one source joined again. */
  canonicalTerms(): readonly Term[] {
    if (this.terms.length < 2) return this.terms;
    const joined: Term[] = [];
    for (const term of this.terms.toSorted(
      (a, b) => a.source.order - b.source.order || a.divisor - b.divisor,
    )) {
      const last = joined.at(-1);
      const continues =
        last?.source === term.source &&
        last.divisor * last.count === term.divisor &&
        last.coefficient * last.count === term.coefficient;
      if (continues)
        joined[joined.length - 1] = termOf(
          last.coefficient,
          last.source,
          last.divisor,
          last.count * term.count,
        );
      else joined.push(term);
    }
    return joined;
  }
}

/** Whether the term's remainder does anything: the source can reach past its count. */
export function wraps({ source, divisor, count }: Term): boolean {
  return Math.floor(source.max / divisor) >= count;
}
