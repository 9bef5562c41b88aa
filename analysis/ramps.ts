/** Tensors of consecutive integers, as `start + arange(n)` gives, and the masks that compare them with a bound. */

import * as arith from "../dialects/arith/index.ts";
import { BroadcastOp, IotaOp, SplatOp } from "../dialects/tile/index.ts";
import type { IndexFacts } from "../interfaces/integer-ranges.ts";
import type { Index } from "../interfaces/regions.ts";
import {
  bitWidth,
  constantOf,
  elementTypeOf,
  hasType,
  IntegerAttr,
  NOTHING,
  type Operation,
  splatValueOf,
  TensorType,
  type Value,
} from "../ir/index.ts";
import { Affine, type AffineForm, AffineForms } from "./affine.ts";
import { onDemand } from "./dataflow/on-demand.ts";

/** Each element is `start`, a sum of scalars, plus its position along `axis`. Both wrap as the tensor's type does. */
export interface Ramp {
  readonly start: AffineForm;
  /** Without one, all elements are equal. */
  readonly axis?: number;
  readonly extent: number;
  readonly bits: number;
}

/** A mask, or one side of an `and`, that holds where the ramp is below `bound + slack`. */
export interface Limit {
  readonly ramp: Ramp;
  readonly axis: number;
  readonly bound: Ramp;
  readonly slack: 0 | 1;
}

const WIDENINGS = [arith.ExtSIOp, arith.IndexCastOp];
const INPUTS = [BroadcastOp, arith.AddIOp, arith.SubIOp, arith.MulIOp, ...WIDENINGS];

export class Ramps {
  readonly #wide: AffineForms;
  readonly #narrow: AffineForms;
  readonly of = onDemand<Value, Ramp | undefined>(
    (value) => {
      const op = this.facts.producer(value);
      return op && hasType(value, TensorType) && INPUTS.some((kind) => kind.is(op)) ? op.operands : NOTHING;
    },
    (value) => {
      const op = this.facts.producer(value);
      const bits = bitWidth(elementTypeOf(value.type));
      const ramp = op && hasType(value, TensorType) && bits >= 32 ? this.#made(op, value, bits) : undefined;
      return ramp && [ramp.start.constant, ...ramp.start.terms.values()].every(Number.isSafeInteger)
        ? ramp
        : undefined;
    },
  );

  constructor(private readonly facts: IndexFacts) {
    this.#wide = new AffineForms(facts);
    this.#narrow = new AffineForms(facts, { modulo32: true });
  }

  formOf(index: Index, bits = 64): AffineForm {
    return (bits === 32 ? this.#narrow : this.#wide).of(index);
  }

  /** Whether the first `extent` elements are the numbers that the form says, and none wraps. */
  isExact({ start, bits }: Pick<Ramp, "start" | "bits">, extent = 1): boolean {
    const half = 2 ** (bits - 1);
    const beyond = (min: number, max: number): boolean => this.#wide.mayLieWithin(start, min, max);
    return !beyond(-Infinity, -half - 1) && !beyond(half - extent + 1, Infinity);
  }

  #made(op: Operation, { type }: Value<TensorType>, bits: number): Ramp | undefined {
    const uniform = (start: AffineForm): Ramp => ({ start, extent: 1, bits });
    const attribute = constantOf(op);
    const constant = attribute && splatValueOf(attribute);
    if (IntegerAttr.is(constant)) return uniform(new Affine(Number(constant.value)));
    if (SplatOp.is(op)) return uniform(this.formOf(op.operands[0], bits));
    const iota = IotaOp.match(op);
    if (iota) {
      const [start, extent] = [this.formOf(iota.start ?? 0, bits), type.shape[iota.dim]];
      return extent > 1 ? { start, axis: iota.dim, extent, bits } : uniform(start);
    }
    if (!INPUTS.some((kind) => kind.is(op))) return undefined;
    const [a, b] = op.operands.map(this.of);
    const dim = BroadcastOp.match(op)?.dim;
    if (a && dim !== undefined) return a.axis === undefined || a.axis < dim ? a : { ...a, axis: a.axis + 1 };
    if (a && WIDENINGS.some((kind) => kind.is(op)))
      return a.bits <= bits && this.isExact(a, a.extent) ? { ...a, bits } : undefined;
    if (!a || !b || (a.axis !== undefined && b.axis !== undefined)) return undefined;
    if (arith.AddIOp.is(op)) return { ...(b.axis === undefined ? a : b), start: a.start.plus(b.start) };
    if (b.axis !== undefined) return undefined;
    if (arith.SubIOp.is(op)) return { ...a, start: a.start.minus(b.start) };
    return a.axis === undefined && b.start.isConstant ? uniform(a.start.times(b.start.constant)) : undefined;
  }

  /** A comparison of a ramp with a bound. */
  limitOf(mask: Value): Limit | undefined {
    const op = this.facts.producer(mask);
    const comparison = op && arith.CmpIOp.match(op);
    const [, direction, equality] = /^s([lg])([te])$/.exec(comparison?.predicate ?? "") ?? [];
    if (!comparison || !direction) return undefined;
    const sides = [comparison.lhs, comparison.rhs].map(this.of);
    const [ramp, bound] = direction === "l" ? sides : sides.toReversed();
    if (ramp?.axis === undefined || !bound || bound.axis !== undefined) return undefined;
    return { ramp, axis: ramp.axis, bound, slack: equality === "e" ? 1 : 0 };
  }
}
