/** TileLang's operators, on data of any type and any axes. */
import { FloatType, i1, i32, i64, index, type Type, type Value } from "tile-opt";
import { arith, math } from "tile-opt/dialects";
import { Affine, Axis, least, most, type Range, Unknown, unionOf, within } from "./affine.ts";
import { type AnyOp, commonAxes, type Datum, type Emitter } from "./emitter.ts";
import {
  type Bitwise,
  bitwise,
  clamped,
  extreme,
  floorMod,
  floorQuotient,
  integerDatum,
  product,
  truncating,
  wrapped,
} from "./integers.ts";
import { heldAs, isFp4, isInteger, isUnsigned, neverWraps, rangeOfType } from "./types.ts";

export function constantOf(value: number | bigint, type: Type): Datum {
  return isInteger(type) ? integerDatum(Affine.of(value), type) : { type, axes: [], constant: Number(value) };
}

export const [FALSE, TRUE] = [constantOf(0, i1), constantOf(1, i1)];

export function datumOf(value: Value, axes: readonly Axis[], type: Type, range?: Range): Datum {
  if (!isInteger(type)) return { type, axes, value };
  return integerDatum(
    Affine.of(new Unknown(value, axes, range ? clamped(range, type) : rangeOfType(type))),
    type,
  );
}

export function formOf(e: Emitter, { form, type }: Datum): Affine {
  return form ?? e.refuse(`an integer is needed here, but the value is ${type}`);
}

/** An index, in a type that holds it. */
export const indexDatum = (form: Affine): Datum =>
  integerDatum(form, most(form.range.max, -form.range.min) < 1n << 33n ? i32 : i64);

/** Applies an op to the lanes of some data. */
export function lanewise(
  e: Emitter,
  data: readonly Datum[],
  type: Type,
  build: (...values: Value[]) => Value,
): Datum {
  const axes = commonAxes(data);
  return datumOf(build(...data.map((datum) => e.held(datum, axes))), axes, type);
}

type FastMath = readonly ("contract" | "afn" | "arcp" | "reassoc")[];

/** nvcc always contracts. Only sums of rows may be reordered, since a tile's could be folded into an fp8 MMA. */
export function fastMathOf(e: Emitter, data: readonly Datum[]): FastMath {
  if (!e.fastMath) return ["contract"];
  return unionOf(...data.map(({ axes }) => axes)).length > 1
    ? ["contract", "afn", "arcp"]
    : ["contract", "afn", "arcp", "reassoc"];
}

export function floatOp(
  e: Emitter,
  definition: AnyOp,
  data: readonly Datum[],
  fastmath = fastMathOf(e, data),
): Datum {
  const { type } = data[0];
  if (!FloatType.is(type) || isFp4(type)) e.refuse(`this needs floats of at least 8 bits, but got ${type}`);
  return lanewise(e, data, type, (a, b, c) =>
    e.emit(definition, { operand: a, lhs: a, rhs: b, a, b, c, fastmath }),
  );
}

export type Operator = "add" | "sub" | "mul" | "div" | "mod" | "floordiv" | "floormod" | "min" | "max";

function onIntegers(e: Emitter, kind: Operator, a: Affine, b: Affine, type: Type): Affine {
  switch (kind) {
    case "add":
      return a.plus(b);
    case "sub":
      return a.minus(b);
    case "mul":
      return product(e, a, b, type);
    case "div":
      return truncating(e, "quotient", a, b, type);
    case "mod":
      return truncating(e, "remainder", a, b, type);
    case "floordiv":
      return floorQuotient(e, a, b, type);
    case "floormod":
      return floorMod(e, a, b, type);
    default:
      return extreme(e, kind, a, b, type);
  }
}

const ON_FLOATS = {
  add: arith.AddFOp,
  sub: arith.SubFOp,
  mul: arith.MulFOp,
  div: arith.DivFOp,
  mod: arith.RemFOp,
  min: arith.MinNumFOp,
  max: arith.MaxNumFOp,
};

export function binary(e: Emitter, kind: Operator, a: Datum, b: Datum): Datum {
  const { type } = a;
  if (a.form) {
    const form = onIntegers(e, kind, a.form, formOf(e, b), type);
    return integerDatum(
      neverWraps(type) && form.constant === undefined ? form : wrapped(e, form, type),
      type,
    );
  }
  if (type === i1) {
    if (kind === "sub") return compare(e, "ne", a, b);
    return kind === "add" || kind === "max" ? either(e, a, b) : all(e, [a, b]);
  }
  if (kind === "floordiv") return floatOp(e, math.FloorOp, [binary(e, "div", a, b)]);
  if (kind === "floormod") return binary(e, "sub", a, binary(e, "mul", binary(e, "floordiv", a, b), b));
  // This is how TileLang writes a negation.
  if (kind === "mul" && b.constant === -1)
    return a.constant === undefined ? floatOp(e, arith.NegFOp, [a]) : constantOf(-a.constant, type);
  return floatOp(e, ON_FLOATS[kind], [a, b]);
}

export function bits(e: Emitter, kind: Bitwise, a: Datum, b: Datum): Datum {
  if (a.type !== i1) return integerDatum(bitwise(e, kind, formOf(e, a), formOf(e, b), a.type), a.type);
  return kind === "and" ? all(e, [a, b]) : kind === "or" ? either(e, a, b) : compare(e, "ne", a, b);
}

export type Comparison = "eq" | "ne" | "lt" | "le" | "gt" | "ge";

/** What must be negative for the comparison to hold. */
function marginOf(kind: Comparison, a: Affine, b: Affine): Affine | undefined {
  return {
    lt: a.minus(b),
    le: a.minus(b).minus(1),
    gt: b.minus(a),
    ge: b.minus(a).minus(1),
    eq: undefined,
    ne: undefined,
  }[kind];
}

function compareIntegers(e: Emitter, kind: Comparison, a: Affine, b: Affine, type: Type): Datum {
  const margin = marginOf(kind, a, b);
  const { min, max } = (margin ?? a.minus(b)).range;
  if (margin && (max < 0n || min >= 0n)) return max < 0n ? TRUE : FALSE;
  if (!margin && (min > 0n || max < 0n || min === max))
    return (min === 0n) === (kind === "eq") ? TRUE : FALSE;
  const axes = commonAxes([a, b].map((form) => integerDatum(form, type)));
  const isIndex =
    axes.length === 0 && neverWraps(type) && [a, b].every(({ range }) => within(range, rangeOfType(type)));
  const [lhs, rhs] = [a, b].map((form) => e.integer(form, isIndex ? index : heldAs(type), axes));
  const value = e.emit(arith.CmpIOp, {
    predicate: margin ? `${isUnsigned(type) ? "u" : "s"}${kind}` : kind,
    lhs,
    rhs,
  });
  const [term, ...others] = margin?.minus(margin.uniform).terms ?? [];
  const isBound = margin && others.length === 0 && term?.[0] instanceof Axis && term[1] === 1n;
  return {
    type: i1,
    axes,
    value,
    bound: isBound ? { axis: term[0].axes[0], limit: margin.uniform.times(-1) } : undefined,
  };
}

export function compare(e: Emitter, kind: Comparison, a: Datum, b: Datum): Datum {
  if (a.form) return compareIntegers(e, kind, a.form, formOf(e, b), a.type);
  if (a.type === i1) {
    const predicate = kind === "eq" || kind === "ne" ? kind : `u${kind}`;
    return lanewise(e, [a, b], i1, (lhs, rhs) => e.emit(arith.CmpIOp, { predicate, lhs, rhs }));
  }
  if (isFp4(a.type)) e.refuse(`${a.type} cannot be compared; cast it first`);
  const predicate = kind === "ne" ? "une" : `o${kind}`;
  return lanewise(e, [a, b], i1, (lhs, rhs) => e.emit(arith.CmpFOp, { predicate, lhs, rhs }));
}

export function compareIndices(e: Emitter, kind: Comparison, a: Affine, b: Affine | number): Datum {
  const sides = [a, Affine.of(b)];
  return compareIntegers(
    e,
    kind,
    sides[0],
    sides[1],
    sides.every((side) => indexDatum(side).type === i32) ? i32 : i64,
  );
}

export const partsOf = (condition: Datum): readonly Datum[] =>
  condition.constant === 1 ? [] : (condition.parts ?? [condition]);

export function all(e: Emitter, conditions: readonly Datum[]): Datum {
  const parts = conditions.flatMap(partsOf);
  if (parts.some(({ constant }) => constant === 0)) return FALSE;
  if (parts.length <= 1) return parts[0] ?? TRUE;
  const both = (a: Datum, b: Datum): Datum =>
    lanewise(e, [a, b], i1, (lhs, rhs) => e.emit(arith.AndIOp, { lhs, rhs }));
  return { ...parts.reduce(both), parts };
}

export function either(e: Emitter, a: Datum, b: Datum): Datum {
  if (a.constant !== undefined) return a.constant ? a : b;
  if (b.constant !== undefined) return b.constant ? b : a;
  return lanewise(e, [a, b], i1, (lhs, rhs) => e.emit(arith.OrIOp, { lhs, rhs }));
}

export function not(e: Emitter, a: Datum): Datum {
  if (a.constant !== undefined) return a.constant ? FALSE : TRUE;
  return lanewise(e, [a, TRUE], i1, (lhs, rhs) => e.emit(arith.XOrIOp, { lhs, rhs }));
}

/** Of integers: a range that holds them all. */
export function hullOf(data: readonly Datum[]): Range | undefined {
  const ranges = data.flatMap(({ form }) => (form ? [form.range] : []));
  return ranges.length === 0
    ? undefined
    : { min: least(...ranges.map(({ min }) => min)), max: most(...ranges.map(({ max }) => max)) };
}

export function select(e: Emitter, condition: Datum, a: Datum, b: Datum): Datum {
  if (condition.constant !== undefined || a === b) return condition.constant ? a : b;
  const axes = commonAxes([a, b, condition]);
  const [trueValue, falseValue] = [a, b].map((datum) => e.held(datum, axes));
  const value = e.emit(arith.SelectOp, { condition: e.held(condition, axes), trueValue, falseValue });
  return datumOf(value, axes, a.type, hullOf([a, b]));
}
