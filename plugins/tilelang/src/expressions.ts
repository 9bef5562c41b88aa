/** One rule for each kind of expression but calls. */
import { i1, type Type, type Value, type ViewOf } from "tile-opt";
import type { Context } from "./context.ts";
import { choose } from "./control/branches.ts";
import { type ExprOp, LoadOp } from "./dialect.ts";
import { field, joined } from "./memory/access.ts";
import { laneOf, stack } from "./memory/locals.ts";
import { Affine, Axis } from "./values/affine.ts";
import { all, binary, compare, datumOf, either, FALSE, not, select, TRUE } from "./values/arithmetic.ts";
import { cast, reinterpret } from "./values/casts.ts";
import type { Datum } from "./values/emitter.ts";
import { integerDatum, product } from "./values/integers.ts";
import { bitsInMemory, rangeOfType, scalarOf } from "./values/types.ts";
import { axisOfVector } from "./values/vectors.ts";

/** Whether evaluating it where it is not chosen could fault or have an effect. */
function needsGuard(c: Context, value: Value): boolean {
  return c.tree.contains(
    value,
    (node, op) => {
      const load = LoadOp.match(op);
      return load
        ? !/^local(\.var|\.fragment)?$/.test(c.tree.scopeOf(load.buffer))
        : /atomic/.test(c.tree.call(node)?.name ?? "");
    },
    false,
  );
}

export function conditional(c: Context, condition: Datum, ifTrue: Value, ifFalse: Value): Datum {
  const [first, second] = [ifTrue, ifFalse].map((side) => () => c.evaluate(side));
  if (condition.constant !== undefined || needsGuard(c, ifTrue) || needsGuard(c, ifFalse))
    return choose(c, condition, first, second);
  return select(c, condition, first(), second());
}

const truth = (c: Context, value: Value): Datum => cast(c, c.evaluate(value), i1);

/** Each condition is evaluated only where those before it hold. */
export function conjunction(c: Context, conditions: readonly Value[]): Datum {
  return conditions.reduce((before, next) => {
    if (before.constant === undefined && !needsGuard(c, next)) return all(c, [before, truth(c, next)]);
    if (before.axes.length === 0)
      return choose(
        c,
        before,
        () => truth(c, next),
        () => FALSE,
      );
    return all(c, [before, c.moved({ mask: [...c.position.mask, before] }, () => truth(c, next))]);
  }, TRUE);
}

function shuffle(c: Context, { inputs, result }: ViewOf<typeof ExprOp>): Datum {
  const axis = axisOfVector(result.type);
  const count = axis?.extent ?? 1;
  const lanes = inputs.slice(0, -count).flatMap((vector) => {
    const [datum, own] = [c.evaluate(vector), axisOfVector(vector.type)];
    return own ? Array.from({ length: own.extent }, (_, lane) => laneOf(c, datum, own, lane)) : [datum];
  });
  const picked = inputs
    .slice(-count)
    .map((position) => lanes[c.number(position, "a lane")] ?? c.refuse("the vector has no such lane"));
  return axis ? stack(c, picked, axis) : picked[0];
}

/** The same bits as another type, with the lanes of vectors in little-endian order. */
export function reinterpretVector(c: Context, source: Value, type: Type): Datum {
  const [datum, from, to, element] = [
    c.evaluate(source),
    axisOfVector(source.type),
    axisOfVector(type),
    scalarOf(type),
  ];
  if (from === to) return reinterpret(c, datum, element);
  const ratio = bitsInMemory(element) / bitsInMemory(datum.type);
  if (ratio * (to?.extent ?? 1) !== (from?.extent ?? 1))
    c.refuse(`${source.type} cannot be reinterpreted as ${type}, whose width differs`);
  const lane = (position: number): Datum => (from ? laneOf(c, datum, from, position) : datum);
  const lanes = Array.from({ length: to?.extent ?? 1 }, (_, at) => {
    if (ratio < 1) return field(c, lane(Math.floor(at * ratio)), Affine.of(at % (1 / ratio)), element);
    const pieces = new Axis(ratio);
    return joined(
      c,
      stack(
        c,
        Array.from({ length: ratio }, (_, piece) => lane(at * ratio + piece)),
        pieces,
      ),
      pieces,
      element,
    );
  });
  return to ? stack(c, lanes, to) : lanes[0];
}

export function evaluateExpr(c: Context, expr: ViewOf<typeof ExprOp>): Datum {
  const { kind, inputs, result } = expr;
  const [[a, b], type] = [inputs, scalarOf(result.type)];
  switch (kind) {
    case "extent":
      return c.once(`extent ${a.id}`, () => datumOf(a, [], type, { min: 0n, max: rangeOfType(type).max }));
    case "coordinate":
      return integerDatum(
        c.position.coordinates?.[c.number(a, "an axis")] ?? c.refuse("a coordinate belongs in a layout"),
        type,
      );
    case "cast":
    case "broadcast":
      return cast(c, c.evaluate(a), type);
    case "not":
      return not(c, truth(c, a));
    case "and":
      return conjunction(c, inputs);
    case "or": {
      const first = truth(c, a);
      return needsGuard(c, b)
        ? choose(
            c,
            first,
            () => TRUE,
            () => truth(c, b),
          )
        : either(c, first, truth(c, b));
    }
    case "select":
      return conditional(c, truth(c, a), b, inputs[2]);
    case "ramp":
      return integerDatum(
        c.form(a).plus(product(c, Affine.of(axisOfVector(result.type) ?? 0), c.form(b), type)),
        type,
      );
    case "shuffle":
      return shuffle(c, expr);
    case "eq":
    case "ne":
    case "lt":
    case "le":
    case "gt":
    case "ge":
      return compare(c, kind, c.evaluate(a), c.evaluate(b));
    default:
      return binary(c, kind, c.evaluate(a), c.evaluate(b));
  }
}
