/**
 * Indices as sums of multiples of values, so that `%i + 64` is seen to differ from `%i` whatever `%i` is.
 * Index arithmetic is taken not to wrap: no buffer is large enough for an offset that does.
 */

import { ForOp } from "../dialects/scf/index.ts";
import type { Index } from "../dialects/tile/index.ts";
import { index as indexType, type Operation, terminatorOf, type Value } from "../ir/index.ts";
import { alignUp, gcd, isPowerOfTwo } from "../numerics/integers.ts";
import type { IndexFacts } from "./index-facts.ts";

/** Some multiple of `divisor` from `min` to `max`; nothing more is known of it. */
export interface Slack {
  readonly min: number;
  readonly max: number;
  readonly divisor: number;
}

/** constant + sum of coefficient * value + slack */
export interface AffineForm {
  readonly constant: number;
  readonly terms: ReadonlyMap<Value, number>;
  readonly slack: Slack;
}

const NO_SLACK: Slack = { min: 0, max: 0, divisor: 0 };
const NO_TERMS: ReadonlyMap<Value, number> = new Map();
/** Deeper expressions count as opaque values, which bounds both time and stack. */
const MAX_DEPTH = 24;

function constantForm(constant: number): AffineForm {
  return { constant, terms: NO_TERMS, slack: NO_SLACK };
}

function addSlack(a: Slack, b: Slack, factor: number): Slack {
  if (factor === 0) return a;
  const [low, high] = factor > 0 ? [b.min, b.max] : [b.max, b.min];
  return {
    min: a.min + low * factor,
    max: a.max + high * factor,
    divisor: gcd(a.divisor, b.divisor * factor),
  };
}

/** a + factor * b */
export function combine(a: AffineForm, b: AffineForm, factor: number): AffineForm {
  const terms = new Map(a.terms);
  for (const [value, coefficient] of b.terms) {
    const sum = (terms.get(value) ?? 0) + factor * coefficient;
    if (sum === 0) terms.delete(value);
    else terms.set(value, sum);
  }
  return { constant: a.constant + factor * b.constant, terms, slack: addSlack(a.slack, b.slack, factor) };
}

/** What is known of a loop when one iteration's indices are compared with an earlier one's. */
export interface Recurrence {
  readonly loop: Operation;
  definesValue(value: Value): boolean;
}

export class AffineForms {
  readonly #forms = new Map<Value, AffineForm>();

  constructor(readonly facts: IndexFacts) {}

  of(index: Index, depth = 0): AffineForm {
    const constant = this.facts.constant(index);
    if (constant !== undefined || typeof index === "number") return constantForm(constant ?? Number(index));
    let form = this.#forms.get(index);
    if (!form) {
      const expanded =
        depth < MAX_DEPTH && index.type === indexType ? this.#expand(index, depth + 1) : undefined;
      const exact = expanded && [expanded.constant, ...expanded.terms.values()].every(Number.isSafeInteger);
      form = exact ? expanded : { constant: 0, terms: new Map([[index, 1]]), slack: NO_SLACK };
      this.#forms.set(index, form);
    }
    return form;
  }

  /** From now on, a loop's counter stands for its start plus any number of steps. */
  unfoldCounter(loop: Operation): void {
    const { lowerBound, step, body } = ForOp.view(loop);
    const slack = { min: 0, max: Infinity, divisor: this.facts.divisor(step) };
    this.#forms.set(body.arguments[0], combine(this.of(lowerBound), { ...constantForm(0), slack }, 1));
  }

  #expand(value: Value, depth: number): AffineForm | undefined {
    const op = this.facts.producer(value);
    if (op?.operands.length !== 2) return undefined;
    const [lhs, rhs] = op.operands;
    const scaled = (operand: Value, factor: number | undefined): AffineForm | undefined =>
      factor === undefined ? undefined : combine(constantForm(0), this.of(operand, depth), factor);
    switch (op.name) {
      case "arith.addi":
      case "arith.subi":
        return combine(this.of(lhs, depth), this.of(rhs, depth), op.name === "arith.addi" ? 1 : -1);
      case "arith.muli":
        return scaled(lhs, this.facts.constant(rhs)) ?? scaled(rhs, this.facts.constant(lhs));
      case "arith.shli": {
        const bits = this.facts.constant(rhs);
        return bits !== undefined && bits >= 0 && bits < 32 ? scaled(lhs, 2 ** bits) : undefined;
      }
      default:
        return undefined;
    }
  }

  /** The same number, with the chosen terms reduced to what their ranges and divisors say. */
  loosen(form: AffineForm, chosen: (value: Value) => boolean = () => true): AffineForm {
    const terms = new Map(form.terms);
    let { slack } = form;
    for (const [value, coefficient] of form.terms) {
      if (!chosen(value)) continue;
      terms.delete(value);
      slack = addSlack(
        slack,
        { ...this.facts.range(value), divisor: this.facts.divisor(value) },
        coefficient,
      );
    }
    return { constant: form.constant, terms, slack };
  }

  /** Whether the form can take a value from `min` to `max`. */
  mayLieWithin(form: AffineForm, min: number, max: number): boolean {
    const { constant, slack } = form.terms.size === 0 ? form : this.loosen(form);
    const [low, high] = [Math.max(min - constant, slack.min), Math.min(max - constant, slack.max)];
    return slack.divisor === 0 ? low <= high : alignUp(low, slack.divisor) <= high;
  }

  /** `value` as `form mod modulus`, if it is such a remainder. */
  asRemainder(value: Value): { readonly form: AffineForm; readonly modulus: number } | undefined {
    const op = this.facts.producer(value);
    const operand = op?.operands.length === 2 ? this.facts.constant(op.operands[1]) : undefined;
    if (!op || operand === undefined || operand < 1) return undefined;
    const modulus = op.name === "arith.andi" ? operand + 1 : operand;
    const form = this.of(op.operands[0]);
    const powerOfTwo = isPowerOfTwo(modulus);
    if (op.name === "arith.andi") return powerOfTwo ? { form, modulus } : undefined;
    if (op.name === "arith.remui" && powerOfTwo) return { form, modulus };
    const isRemainder = op.name === "arith.remui" || op.name === "arith.remsi";
    return isRemainder && this.#isNonNegative(form) ? { form, modulus } : undefined;
  }

  #isNonNegative(form: AffineForm): boolean {
    return !this.mayLieWithin(form, -Infinity, -1);
  }

  /** How much a value grows from one iteration to the next, if that is a constant. */
  #growth(value: Value, recurrence: Recurrence, depth = 0): number | undefined {
    if (!recurrence.definesValue(value)) return 0;
    const loop = ForOp.match(recurrence.loop);
    if (!loop || depth > MAX_DEPTH) return undefined;
    const position = loop.body.arguments.indexOf(value);
    if (position === 0) return this.facts.constant(loop.step);
    if (position > 0) {
      const next = terminatorOf(loop.body)?.operands[position - 1] ?? value;
      const { constant, terms, slack } = combine(this.of(next), this.of(value), -1);
      return terms.size === 0 && slack.divisor === 0 ? constant : undefined;
    }
    const op = this.facts.producer(value);
    const divisor =
      op?.name === "arith.divui" || op?.name === "arith.divsi" ? this.facts.constant(op.operands[1]) : 0;
    if (!op || divisor === undefined || divisor < 1 || !this.#isNonNegative(this.of(op.operands[0])))
      return undefined;
    let growth = 0;
    for (const [term, coefficient] of this.of(op.operands[0]).terms) {
      growth += coefficient * (this.#growth(term, recurrence, depth + 1) ?? Number.NaN);
    }
    return growth % divisor === 0 ? growth / divisor : undefined;
  }

  /** The form's value `least` to `most` iterations ago, in terms of this iteration's values. */
  earlier(form: AffineForm, recurrence: Recurrence, least: number, most: number): AffineForm {
    const known = this.loosen(form, (value) => this.#growth(value, recurrence) === undefined);
    let growth = 0;
    for (const [value, coefficient] of known.terms)
      growth += coefficient * (this.#growth(value, recurrence) ?? 0);
    const slack = most > least ? { min: 0, max: most - least, divisor: 1 } : NO_SLACK;
    return combine(known, { constant: least, terms: NO_TERMS, slack }, -growth);
  }
}
