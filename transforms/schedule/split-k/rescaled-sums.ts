/**
 * Sums that are kept relative to a running maximum `m` of each row, as in an online softmax. If every term has the
 * factor `exp(-m)` once, and the old sum is multiplied by `exp(old m - m)`, then two parts merge in the same way.
 * This follows that factor through the loop's body, whatever else the terms are made of.
 */

import * as arith from "../../../dialects/arith/index.ts";
import { Exp2Op, ExpOp, FmaOp } from "../../../dialects/math/index.ts";
import { yieldedBy } from "../../../dialects/scf/yield.ts";
import { BroadcastOp, GemmOp, ReduceOp, SplatOp } from "../../../dialects/tile/index.ts";
import type { ViewOf } from "../../../ir/index.ts";
import {
  type Attribute,
  elementTypeOf,
  FloatAttr,
  f32,
  freeValues,
  type Operation,
  splatValueOf,
  TensorType,
  type UseIndex,
  type Value,
} from "../../../ir/index.ts";
import { isPlain } from "../mmas/expansions.ts";
import type { Loop } from "./reductions.ts";

/** `exp(x)` or `exp2(x * scale)`, say. */
export interface Exponential {
  readonly function?: typeof ExpOp;
  /** A scalar from outside the loop, or a constant. */
  readonly scale?: Value | number;
}

export interface RescaledSums {
  /** The lane of the maximum. */
  readonly maximum: number;
  readonly exponential: Exponential;
  /** For the lane of each sum, its axis that runs along the maximum's. */
  readonly rowAxes: ReadonlyMap<number, number>;
}

/** How a value depends on the maximum. */
interface Dependence extends Exponential {
  readonly kind:
    | "old maximum"
    | "maximum"
    /** x - m */
    | "centred"
    /** old m - m */
    | "drop"
    /** x exp(-m), perhaps plus one old sum that has been rescaled */
    | "weighted"
    /** exp(old m - m) */
    | "decay"
    | "old sum";
  readonly rowAxis?: number;
  /** The old sum that it is, or holds. */
  readonly lane?: number;
}

/** Stands for a value that depends on nothing carried. */
type Operand = Dependence | undefined;

const sameExponential = (a: Exponential, b: Exponential): boolean =>
  a.function === b.function && a.scale === b.scale;

/** Terms that hold no old sum, and so may be scaled, summed or rounded. */
const isTerms = (operand: Operand): operand is Dependence & { kind: "weighted"; lane: undefined } =>
  operand?.kind === "weighted" && operand.lane === undefined;

class Tracer {
  readonly known = new Map<Value, Dependence>();

  constructor(
    private readonly loop: Loop,
    private readonly uses: UseIndex,
  ) {}

  #constant(value: Value): number | undefined {
    const constant: Attribute | undefined = splatValueOf(this.uses.constant(value));
    return FloatAttr.is(constant) ? constant.value : undefined;
  }

  #scale(value: Value): Value | number | undefined {
    const scalar = SplatOp.match(this.uses.definingOp(value))?.value;
    return (
      this.#constant(value) ?? (scalar && freeValues(this.loop.op).includes(scalar) ? scalar : undefined)
    );
  }

  #product(lhs: Value, rhs: Value): Operand {
    const [a, b] = [this.known.get(lhs), this.known.get(rhs)];
    if (a && b) {
      const [sum, decay] = a.kind === "decay" ? [b, a] : [a, b];
      const rescales = sum.kind === "old sum" && decay.kind === "decay";
      return rescales ? { ...decay, kind: "weighted", lane: sum.lane } : undefined;
    }
    const own = a ?? b;
    if (isTerms(own)) return own;
    const scale = this.#scale(a ? rhs : lhs);
    const isExponent = own?.kind === "centred" || own?.kind === "drop";
    return isExponent && own.scale === undefined && scale !== undefined ? { ...own, scale } : undefined;
  }

  #sum(terms: Operand, addend: Value): Operand {
    const other = this.known.get(addend);
    if (terms?.kind !== "weighted") return undefined;
    if (!other) return this.#constant(addend) === 0 ? terms : undefined;
    const agree =
      other.kind === "weighted" && other.rowAxis === terms.rowAxis && sameExponential(terms, other);
    return agree && (isTerms(terms) || isTerms(other))
      ? { ...terms, lane: terms.lane ?? other.lane }
      : undefined;
  }

  #mma(gemm: ViewOf<typeof GemmOp>): Operand {
    const { a, b, c, transposeA, transposeB } = gemm;
    if (!isPlain(gemm)) return undefined;
    const [left, right] = [a, b].map(({ buffer }) => this.known.get(buffer));
    if (isTerms(left) && !right && left.rowAxis === (transposeA ? 1 : 0))
      return this.#sum({ ...left, rowAxis: 0 }, c);
    if (isTerms(right) && !left && right.rowAxis === (transposeB ? 0 : 1))
      return this.#sum({ ...right, rowAxis: 1 }, c);
    return undefined;
  }

  /** Of the result of an op with a dependent operand, or nothing if the factor gets lost in it. */
  follow(op: Operation): Operand {
    const [x, y, z] = op.operands;
    const [first, second, third] = op.operands.map((operand) => this.known.get(operand));
    if (GemmOp.is(op)) return this.#mma(GemmOp.view(op));
    if (arith.MulFOp.is(op)) return this.#product(x, y);
    if (arith.AddFOp.is(op)) return this.#sum(first, y) ?? this.#sum(second, x);
    if (FmaOp.is(op)) return this.#sum(this.#product(x, y), z);
    if (arith.SubFOp.is(op) && second?.kind === "maximum") {
      if (!first) return { ...second, kind: "centred" };
      return first.kind === "old maximum" && first.rowAxis === second.rowAxis
        ? { ...second, kind: "drop" }
        : undefined;
    }
    if (arith.SelectOp.is(op) && !first) {
      const [kept, other] = second ? [second, z] : [third, y];
      return isTerms(kept) && this.#constant(other) === 0 ? kept : undefined;
    }
    if (!first) return undefined;
    const exponential = [ExpOp, Exp2Op].find((definition) => definition.is(op));
    if (exponential && (first.kind === "centred" || first.kind === "drop"))
      return { ...first, function: exponential, kind: first.kind === "drop" ? "decay" : "weighted" };
    if (arith.TruncFOp.is(op) || arith.ExtFOp.is(op)) return isTerms(first) ? first : undefined;
    const [broadcast, reduce] = [BroadcastOp.match(op), ReduceOp.match(op)];
    if (broadcast?.result.type.shape.length === 2 && first.lane === undefined)
      return { ...first, rowAxis: 1 - broadcast.dim };
    if (reduce?.kind === "add" && isTerms(first) && reduce.dim !== first.rowAxis)
      return { ...first, rowAxis: 0 };
    return undefined;
  }
}

/** The op that makes the lane's next value, if that is the larger of its last and another. */
function maximumStep(loop: Loop, lane: number, uses: UseIndex): Operation | undefined {
  const carried = loop.body.arguments[lane + 1];
  const op = uses.definingOp(yieldedBy(loop.body)[lane]);
  const isVector =
    TensorType.is(carried.type) && carried.type.shape.length === 1 && carried.type.element === f32;
  const isMaximum = arith.MaxNumFOp.is(op) || arith.MaximumFOp.is(op);
  return isVector && isMaximum && op?.operands.includes(carried) ? op : undefined;
}

/** Explains all of `lanes` as one maximum and its sums, or gives the op at which that fails. */
export function rescaledSums(loop: Loop, lanes: readonly number[], uses: UseIndex): RescaledSums | Operation {
  const maximum = lanes.find((lane) => maximumStep(loop, lane, uses));
  if (maximum === undefined) return loop.op;
  const step = maximumStep(loop, maximum, uses);
  const tracer = new Tracer(loop, uses);
  const { known } = tracer;
  for (const lane of lanes) {
    const dependence: Dependence =
      lane === maximum ? { kind: "old maximum", rowAxis: 0 } : { kind: "old sum", lane };
    known.set(loop.body.arguments[lane + 1], dependence);
  }
  for (const op of loop.body.operations.slice(0, -1)) {
    const dependent = freeValues(op).filter((value) => known.has(value));
    if (dependent.length === 0) continue;
    const result: Operand =
      op === step && dependent.length === 1 ? { kind: "maximum", rowAxis: 0 } : tracer.follow(op);
    if (!result) return op;
    known.set(op.results[0], result);
  }

  const rowAxes = new Map<number, number>();
  let exponential: Exponential | undefined;
  for (const [lane, next] of yieldedBy(loop.body).entries()) {
    const sum = known.get(next);
    if (lane === maximum || (!sum && !lanes.includes(lane))) continue;
    const isRescaled = sum?.kind === "weighted" && sum.lane === lane && elementTypeOf(next.type) === f32;
    if (!isRescaled || !sameExponential(sum, exponential ?? sum)) return uses.definingOp(next) ?? loop.op;
    exponential = sum;
    rowAxes.set(lane, sum.rowAxis ?? 0);
  }
  return exponential ? { maximum, exponential, rowAxes } : loop.op;
}
