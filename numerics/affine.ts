/** The algebra of affine forms, over terms of any kind: values in analyses, digits of a thread's number in addresses. */
import { gcd } from "./integers.ts";

/** Some multiple of `divisor` from `min` to `max`; nothing more is known of it. */
export interface Slack {
  readonly min: number;
  readonly max: number;
  readonly divisor: number;
}

const NO_SLACK: Slack = { min: 0, max: 0, divisor: 0 };
const NO_TERMS = new Map<never, number>();

/** constant + sum of coefficient * term + slack. No coefficient is zero. */
export class Affine<Term> {
  constructor(
    readonly constant: number,
    readonly terms: ReadonlyMap<Term, number> = NO_TERMS,
    readonly slack: Slack = NO_SLACK,
  ) {}

  static term<Term>(term: Term, coefficient = 1): Affine<Term> {
    return new Affine(0, new Map<Term, number>().set(term, coefficient));
  }

  /** Some multiple of `divisor` from `min` to `max`. */
  static between<Term>(min: number, max: number, divisor = 1): Affine<Term> {
    return min === max ? new Affine(min) : new Affine<Term>(0, NO_TERMS, { min, max, divisor });
  }

  get isConstant(): boolean {
    return this.terms.size === 0 && this.slack.divisor === 0;
  }

  /** The least that is added to the terms. */
  get low(): number {
    return this.constant + this.slack.min;
  }

  get high(): number {
    return this.constant + this.slack.max;
  }

  coefficient(term: Term): number {
    return this.terms.get(term) ?? 0;
  }

  /** this + factor * other */
  plus(other: Affine<Term> | number, factor = 1): Affine<Term> {
    if (typeof other === "number") return new Affine(this.constant + factor * other, this.terms, this.slack);
    if (factor === 0) return this;
    return new Affine(
      this.constant + factor * other.constant,
      addTerms(this.terms, other.terms, factor),
      addSlack(this.slack, other.slack, factor),
    );
  }

  minus(other: Affine<Term> | number): Affine<Term> {
    return this.plus(other, -1);
  }

  times(factor: number): Affine<Term> {
    return factor === 1 ? this : new Affine<Term>(0).plus(this, factor);
  }

  without(term: Term): Affine<Term> {
    return this.plus(Affine.term(term), -this.coefficient(term));
  }
}

function addTerms<Term>(
  a: ReadonlyMap<Term, number>,
  b: ReadonlyMap<Term, number>,
  factor: number,
): ReadonlyMap<Term, number> {
  if (b.size === 0) return a;
  if (a.size === 0 && factor === 1) return b;
  const terms = new Map<Term, number>();
  a.forEach((coefficient, term) => void terms.set(term, coefficient));
  b.forEach((coefficient, term) => {
    const sum = (a.get(term) ?? 0) + factor * coefficient;
    if (sum === 0) terms.delete(term);
    else terms.set(term, sum);
  });
  return terms;
}

function addSlack(a: Slack, b: Slack, factor: number): Slack {
  if (b.divisor === 0) return a;
  const [low, high] = factor > 0 ? [b.min, b.max] : [b.max, b.min];
  return {
    min: a.min + low * factor,
    max: a.max + high * factor,
    divisor: gcd(a.divisor, b.divisor * factor),
  };
}
