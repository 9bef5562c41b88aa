/** Serial loops. The cells that a body changes become the values that its loop carries. */
import { type Attributes, i1, index, type Type, typesOf, type Value } from "tile-opt";
import { scf } from "tile-opt/dialects";
import { type Cell, type Content, type Context, isLost, type Lost, Restart } from "../context.ts";
import { Affine, type Axis, covers, most, Unknown, unionOf } from "../values/affine.ts";
import {
  all,
  compareIndices,
  constantOf,
  datumOf,
  FALSE,
  formOf,
  indexDatum,
  select,
  TRUE,
} from "../values/arithmetic.ts";
import type { Datum } from "../values/emitter.ts";
import { integerDatum } from "../values/integers.ts";
import { anywhere, reduce } from "../values/reductions.ts";
import { rangeOfType } from "../values/types.ts";
import { choose, isSame, when } from "./branches.ts";

interface Carried {
  readonly axes: readonly Axis[];
  readonly type: Type;
  /** Whether an integer is never negative, which spares its divisions a correction. */
  readonly isNatural: boolean;
}

interface Lanes {
  /** The carried values as the cells now hold them. */
  values(): Value[];
  /** Puts these values into the cells. */
  enter(values: readonly Value[]): void;
  /** Ends an iteration, and gives what it passes on. */
  leave(): Value[];
}

const isNatural = ({ form }: Datum): boolean => form !== undefined && form.range.min >= 0n;

/** Builds a loop again until it is known which cells it carries, and on which axes. `build` gives its results. */
function carrying(c: Context, build: (lanes: Lanes) => readonly Value[]): void {
  c.awaitMmas();
  const before = c.cells;
  const carried = new Map<Cell, Carried>();
  const lost = new Map<Cell, Lost>();
  let entered = before;

  function widen(cell: Cell, start: Content, end: Content): boolean {
    if (isLost(start) || isLost(end)) {
      const isNew = !lost.has(cell);
      if (isNew) lost.set(cell, [start, end].filter(isLost)[0]);
      carried.delete(cell);
      return isNew;
    }
    const known = carried.get(cell);
    if (known && covers(known.axes, end.axes) && (isNatural(end) || !known.isNatural)) return false;
    carried.set(cell, {
      axes: unionOf(start.axes, end.axes),
      type: end.type,
      isNatural: isNatural(start) && isNatural(end),
    });
    return true;
  }

  const lanes: Lanes = {
    values: () => [...carried].map(([cell, { axes }]) => c.held(c.content(cell), axes)),
    enter(values) {
      entered = new Map([...before, ...lost]);
      for (const [at, [cell, { axes, type, isNatural }]] of [...carried].entries())
        entered.set(
          cell,
          datumOf(values[at], axes, type, isNatural ? { min: 0n, max: rangeOfType(type).max } : undefined),
        );
      c.cells = new Map(entered);
    },
    leave() {
      c.awaitMmas();
      const changed = [...entered].filter(([cell, start]) => !isSame(start, c.cells.get(cell)));
      if (changed.filter(([cell, start]) => widen(cell, start, c.cells.get(cell) ?? start)).length > 0)
        throw new Restart(carried);
      return lanes.values();
    },
  };
  c.retrying(carried, () => lanes.enter(build(lanes)));
}

/** Runs a body for each of `count` numbers from 0. The count is the same in all lanes. */
export function repeat(
  c: Context,
  count: Affine,
  body: (counter: Affine) => void,
  attributes?: Attributes,
): void {
  if (count.range.max <= 0n) return;
  if (count.equals(1)) {
    body(Affine.of(0));
    return;
  }
  const [lowerBound, upperBound, step] = [Affine.of(0), count, Affine.of(1)].map((form) =>
    c.integer(form, index),
  );
  carrying(c, (lanes) => {
    const inits = lanes.values();
    const block = c.block([index, ...typesOf(inits)], ([counter, ...values]) => {
      lanes.enter(values);
      body(Affine.of(new Unknown(counter, [], { min: 0n, max: most(count.range.max - 1n, 0n) })));
      c.emit(scf.YieldOp, { values: lanes.leave() });
    });
    return c.create(
      scf.ForOp,
      { lowerBound, upperBound, step, inits, results: typesOf(inits), body: block },
      { attributes },
    ).results;
  });
}

/** The same where each lane has its own count: as often as the greatest says, under a mask. */
export function repeatInLanes(
  c: Context,
  count: Affine,
  body: (counter: Affine) => void,
  attributes?: Attributes,
): void {
  if (count.axes.length === 0) {
    repeat(c, count, body, attributes);
    return;
  }
  const own = indexDatum(count);
  const wanted = select(c, all(c, c.mask), own, constantOf(0, own.type));
  const greatest = formOf(c, reduce(c, "max", wanted, wanted.axes));
  repeat(
    c,
    greatest,
    (counter) => when(c, compareIndices(c, "lt", counter, count), () => body(counter)),
    attributes,
  );
}

/** Runs a body with `break` and `continue` while a condition holds in any lane. `advance` follows each iteration. */
export function repeatWhile(c: Context, test: () => Datum, body: () => void, advance?: () => void): void {
  const jumps = { stop: { name: "a break" }, skip: { name: "a continue" } };
  c.assign(jumps.stop, FALSE);
  c.assign(jumps.skip, FALSE);
  carrying(c, (lanes) => {
    const inits = lanes.values();
    let going = TRUE;
    let forwarded: Value[] = [];
    const before = c.block(typesOf(inits), (values) => {
      lanes.enter(values);
      going = choose(c, c.content(jumps.stop), () => FALSE, test);
      forwarded = going.axes.length > 0 ? [...values, c.held(going)] : [...values];
      const matters = going.axes.length > 0 ? c.mask : c.position.mask;
      c.emit(scf.ConditionOp, {
        condition: c.condition(anywhere(c, all(c, [going, ...matters]))),
        args: forwarded,
      });
    });
    const after = c.block(typesOf(forwarded), (values) => {
      lanes.enter(values);
      const running = going.axes.length > 0 ? datumOf(values[values.length - 1], going.axes, i1) : TRUE;
      when(
        c,
        running,
        () => c.moved({ jumps }, body),
        () => c.assign(jumps.stop, TRUE),
      );
      c.assign(jumps.skip, FALSE);
      advance?.();
      c.emit(scf.YieldOp, { values: lanes.leave() });
    });
    return c.create(scf.WhileOp, { inits, results: typesOf(forwarded), before, after }).results;
  });
  c.cells.delete(jumps.stop);
  c.cells.delete(jumps.skip);
}

/** A counted loop that may be left early. */
export function repeatUntilBreak(c: Context, count: Affine, body: (counter: Affine) => void): void {
  const [cell, { type }] = [{ name: "a counter" }, indexDatum(count)];
  const counter = (): Affine => formOf(c, c.content(cell));
  c.assign(cell, constantOf(0, type));
  const bounded = (): Affine =>
    formOf(c, datumOf(c.held(c.content(cell)), [], type, { min: 0n, max: most(count.range.max - 1n, 0n) }));
  repeatWhile(
    c,
    () => compareIndices(c, "lt", counter(), count),
    () => body(bounded()),
    () => c.assign(cell, integerDatum(counter().plus(1), type)),
  );
  c.cells.delete(cell);
}
