/** Integers as sums of multiples of values, so that `%i + 64` is seen to differ from `%i` whatever `%i` is. */

import * as arith from "../dialects/arith/index.ts";
import { ForOp } from "../dialects/scf/index.ts";
import { BroadcastOp, IotaOp, SplatOp } from "../dialects/tile/index.ts";
import type { IndexFacts } from "../interfaces/integer-ranges.ts";
import type { Index } from "../interfaces/regions.ts";
import {
  bitWidth,
  constantOf,
  elementTypeOf,
  IntegerAttr,
  index as indexType,
  NOTHING,
  type OpDefinition,
  type Operation,
  splatValueOf,
  terminatorOf,
  type Value,
} from "../ir/index.ts";
import { Affine } from "../numerics/affine.ts";
import { alignUp, isPowerOfTwo } from "../numerics/integers.ts";
import { onDemand } from "./dataflow/on-demand.ts";

export { Affine };

/** Of a tensor, the slack holds what differs between its elements. */
export type AffineForm = Affine<Value>;

/** A longer sum counts as one term, so that a chain of additions takes linear time. */
const MAX_TERMS = 32;

type Rule = (op: Operation, of: (index: Index) => AffineForm) => AffineForm | undefined;

const first: Rule = ({ operands }, of) => of(operands[0]);

const RULES = new Map<OpDefinition | undefined, Rule>([
  [arith.AddIOp, ({ operands: [a, b] }, of) => of(a).plus(of(b))],
  [arith.SubIOp, ({ operands: [a, b] }, of) => of(a).minus(of(b))],
  [
    arith.MulIOp,
    ({ operands }, of) => {
      const [a, b] = operands.map(of);
      return b.isConstant ? a.times(b.constant) : a.isConstant ? b.times(a.constant) : undefined;
    },
  ],
  [
    arith.ShLIOp,
    ({ operands }, of) => {
      const [a, bits] = operands.map(of);
      return bits.isConstant && bits.constant >= 0 && bits.constant < 32
        ? a.times(2 ** bits.constant)
        : undefined;
    },
  ],
  [SplatOp, first],
  [BroadcastOp, first],
  [
    IotaOp,
    (op, of) => {
      const { start = 0, dim, result } = IotaOp.view(op);
      return of(start).plus(Affine.between(0, result.type.shape[dim] - 1));
    },
  ],
]);

/** Between types of 32 bits or more, these keep the low 32. */
const CASTS = new Set<OpDefinition>([
  arith.IndexCastOp,
  arith.IndexCastUIOp,
  arith.TruncIOp,
  arith.ExtSIOp,
  arith.ExtUIOp,
]);

export interface AffineOptions {
  /**
   * Forms are exact modulo 2^32, and look through casts and into all types of 32 bits or more. Otherwise they
   * look only into `index` arithmetic, which is taken not to wrap: no buffer is large enough for an offset that does.
   */
  readonly modulo32?: boolean;
  /** Values that stay terms even where they could be expanded, such as those from outside a loop. */
  isTerm?(value: Value): boolean;
}

/** What is known of a loop when one iteration's indices are compared with an earlier one's. */
export interface Recurrence {
  readonly loop: Operation;
  definesValue(value: Value): boolean;
}

export class AffineForms {
  readonly #forms = new Map<Value, AffineForm>();
  readonly #formOf = onDemand<Value, AffineForm>(
    (value) => (this.#ruleFor(value) && this.facts.producer(value)?.operands) || NOTHING,
    (value) => this.#expand(value),
    this.#forms,
  );
  readonly #growths = new Map<Operation, (value: Value) => number | undefined>();

  constructor(
    readonly facts: IndexFacts,
    private readonly options: AffineOptions = {},
  ) {}

  /** A value that is no sum of others is its own only term. */
  of(index: Index): AffineForm {
    return typeof index === "number" ? new Affine(index) : this.#formOf(index);
  }

  /** From now on, a loop's counter stands for its start plus any number of steps. */
  unfoldCounter(loop: Operation): void {
    const { lowerBound, step, body } = ForOp.view(loop);
    const steps = Affine.between<Value>(0, Infinity, this.facts.divisor(step));
    this.#forms.set(body.arguments[0], this.of(lowerBound).plus(steps));
  }

  #ruleFor(value: Value): Rule | undefined {
    const { modulo32, isTerm } = this.options;
    const op = this.facts.producer(value);
    if (!op || isTerm?.(value)) return undefined;
    if (!modulo32) return elementTypeOf(value.type) === indexType ? RULES.get(op.definition) : undefined;
    const rule = CASTS.has(op.definition) ? first : RULES.get(op.definition);
    const isWide = ({ type }: Value): boolean => bitWidth(elementTypeOf(type)) >= 32;
    return rule && isWide(value) && op.operands.every(isWide) ? rule : undefined;
  }

  #expand(value: Value): AffineForm {
    const op = this.facts.producer(value);
    const attribute = constantOf(op);
    const splat = attribute && splatValueOf(attribute);
    const constant = this.facts.constant(value) ?? (IntegerAttr.is(splat) ? Number(splat.value) : undefined);
    const form =
      constant === undefined
        ? op && this.#ruleFor(value)?.(op, (index) => this.of(index))
        : new Affine<Value>(constant);
    const isExact = form && [form.constant, ...form.terms.values()].every(Number.isSafeInteger);
    return isExact && form.terms.size <= MAX_TERMS ? form : Affine.term(value);
  }

  /** The same number, with the chosen terms reduced to what their ranges and divisors say. */
  loosen(form: AffineForm, chosen: (value: Value) => boolean = () => true): AffineForm {
    let loose = form;
    for (const [value, coefficient] of form.terms) {
      if (!chosen(value)) continue;
      const { min, max } = this.facts.range(value);
      loose = loose.without(value).plus(Affine.between(min, max, this.facts.divisor(value)), coefficient);
    }
    return loose;
  }

  /** Whether the form can take a value from `min` to `max`. */
  mayLieWithin(form: AffineForm, min: number, max: number): boolean {
    const { constant, slack } = this.loosen(form);
    const [low, high] = [Math.max(min - constant, slack.min), Math.min(max - constant, slack.max)];
    return slack.divisor === 0 ? low <= high : alignUp(low, slack.divisor) <= high;
  }

  /** `value` as `form mod modulus`, if it is such a remainder. */
  asRemainder(value: Value): { readonly form: AffineForm; readonly modulus: number } | undefined {
    const op = this.facts.producer(value);
    const operand = op?.operands.length === 2 ? this.facts.constant(op.operands[1]) : undefined;
    if (!op || operand === undefined || operand < 1) return undefined;
    const modulus = arith.AndIOp.is(op) ? operand + 1 : operand;
    const form = this.of(op.operands[0]);
    const masksBits = isPowerOfTwo(modulus) && (arith.AndIOp.is(op) || arith.RemUIOp.is(op));
    const isRemainder = arith.RemUIOp.is(op) || arith.RemSIOp.is(op);
    return masksBits || (isRemainder && this.#isNonNegative(form)) ? { form, modulus } : undefined;
  }

  #isNonNegative(form: AffineForm): boolean {
    return !this.mayLieWithin(form, -Infinity, -1);
  }

  /** `value` as `form / divisor`, rounded down, if it is such a quotient. */
  #asQuotient(value: Value): { readonly form: AffineForm; readonly divisor: number } | undefined {
    const op = this.facts.producer(value);
    if (!op || !(arith.DivUIOp.is(op) || arith.DivSIOp.is(op))) return undefined;
    const [form, divisor = 0] = [this.of(op.operands[0]), this.facts.constant(op.operands[1])];
    return divisor > 0 && this.#isNonNegative(form) ? { form, divisor } : undefined;
  }

  /** How much a term grows from one iteration to the next, if that is a constant. */
  #growthIn(recurrence: Recurrence): (term: Value) => number | undefined {
    const loop = ForOp.match(recurrence.loop);
    const growthOf =
      this.#growths.get(recurrence.loop) ??
      onDemand<Value, number | undefined>(
        (term) => [...(this.#asQuotient(term)?.form.terms.keys() ?? NOTHING)],
        (term, of) => {
          if (!recurrence.definesValue(term)) return 0;
          if (!loop) return undefined;
          const position = loop.body.arguments.indexOf(term);
          if (position === 0) return this.facts.constant(loop.step);
          if (position > 0) {
            const step = this.of(terminatorOf(loop.body)?.operands[position - 1] ?? term).minus(
              this.of(term),
            );
            return step.isConstant ? step.constant : undefined;
          }
          const quotient = this.#asQuotient(term);
          const growth = quotient && sumOver(quotient.form, of);
          return growth !== undefined && quotient && growth % quotient.divisor === 0
            ? growth / quotient.divisor
            : undefined;
        },
      );
    this.#growths.set(recurrence.loop, growthOf);
    return growthOf;
  }

  /** How much the form grows from one iteration to the next, if that is a constant. */
  growth(form: AffineForm, recurrence: Recurrence): number | undefined {
    return sumOver(form, this.#growthIn(recurrence));
  }

  /** The form's value `least` to `most` iterations ago, in terms of this iteration's values. */
  earlier(form: AffineForm, recurrence: Recurrence, least: number, most: number): AffineForm {
    const growthOf = this.#growthIn(recurrence);
    const known = this.loosen(form, (value) => growthOf(value) === undefined);
    return known.plus(
      Affine.between<Value>(0, most - least).plus(least),
      -(this.growth(known, recurrence) ?? 0),
    );
  }
}

function sumOver({ terms }: AffineForm, weightOf: (term: Value) => number | undefined): number | undefined {
  let sum = 0;
  for (const [term, coefficient] of terms) sum += coefficient * (weightOf(term) ?? Number.NaN);
  return Number.isNaN(sum) ? undefined : sum;
}
