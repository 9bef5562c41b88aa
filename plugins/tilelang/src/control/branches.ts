/** Branches: an `scf.if` where all lanes agree, and otherwise both sides, one after the other, under masks. */
import { Block, type Operation, typesOf, type Value } from "tile-opt";
import { scf } from "tile-opt/dialects";
import { type Cell, type Content, type Context, isLost, type Position } from "../context.ts";
import { unionOf } from "../values/affine.ts";
import { all, datumOf, FALSE, hullOf, not, partsOf, select } from "../values/arithmetic.ts";
import type { Datum } from "../values/emitter.ts";
import { anywhere } from "../values/reductions.ts";

type Cells = Map<Cell, Content>;
type Side = () => void;

export function isSame(a: Content | undefined, b: Content | undefined): boolean {
  if (a === b) return true;
  if (!a || !b || isLost(a) || isLost(b)) return false;
  return a.form
    ? b.form?.equals(a.form) === true
    : a.constant !== undefined && Object.is(a.constant, b.constant);
}

/** The cells after a side has run. Those of the context stay as they were. */
function cellsAfter(c: Context, side: Side | undefined): Cells {
  const before = c.cells;
  c.cells = new Map(before);
  side?.();
  c.awaitMmas();
  const after = c.cells;
  c.cells = before;
  return after;
}

/** Takes over what both sides agree on, or either has lost, and gives the rest. */
function differences(c: Context, [first, second]: readonly Cells[]): [Cell, Datum, Datum][] {
  const merged = new Map(c.cells);
  const differing: [Cell, Datum, Datum][] = [];
  for (const [cell, before] of c.cells) {
    const [a, b] = [first.get(cell) ?? before, second.get(cell) ?? before];
    if (isLost(a) || isLost(b)) merged.set(cell, isLost(a) ? a : b);
    else if (isSame(a, b)) merged.set(cell, a);
    else differing.push([cell, a, b]);
  }
  c.cells = merged;
  return differing;
}

function branch(c: Context, condition: Value, sides: readonly (Side | undefined)[]): void {
  const results: Cells[] = [];
  const bodies = sides.map((side) => c.capture(() => results.push(cellsAfter(c, side))));
  const merged = differences(c, results).map(([cell, ...data]) => ({
    cell,
    data,
    axes: unionOf(data[0].axes, data[1].axes),
  }));
  let values: Value[] = [];
  const [thenBlock, elseBlock] = bodies.map((body: Operation[], side) => {
    const ending = c.capture(() => {
      values = merged.map(({ data, axes }) => c.held(data[side], axes));
      c.emit(scf.YieldOp, { values });
    });
    return new Block([], [...body, ...ending]);
  });
  const needsElse = elseBlock.operations.length > 1 || merged.length > 0;
  const made = c.create(scf.IfOp, {
    condition,
    results: typesOf(values),
    thenBlock,
    elseBlock: needsElse ? elseBlock : undefined,
  });
  for (const [at, { cell, data, axes }] of merged.entries())
    c.assign(cell, datumOf(made.results[at], axes, data[0].type, hullOf(data)));
}

/** Runs each side at its own position, and merges the cells by the condition. */
export function masked(
  c: Context,
  condition: Datum,
  positions: readonly Partial<Position>[],
  sides: readonly (Side | undefined)[],
): void {
  c.awaitMmas();
  const before = c.cells;
  const results = sides.map((side, at) => {
    const after = cellsAfter(c, side && (() => c.moved(positions[at], side)));
    // A write to a fragment obeys the mask by itself, so the next side goes on from it.
    c.cells = new Map(
      [...c.cells].map(([cell, content]) => [cell, cell.fragment ? (after.get(cell) ?? content) : content]),
    );
    return after;
  });
  for (const cell of before.keys()) if (cell.fragment) results[0].set(cell, c.cells.get(cell) ?? FALSE);
  for (const [cell, a, b] of differences(c, results)) c.assign(cell, select(c, condition, a, b));
}

export function when(c: Context, condition: Datum, then: Side, otherwise?: Side): void {
  if (condition.constant !== undefined) {
    (condition.constant ? then : otherwise)?.();
  } else if (condition.axes.length === 0) {
    c.awaitMmas();
    branch(c, c.condition(condition), [then, otherwise]);
  } else {
    const { mask } = c.position;
    const positions = [
      { mask: [...mask, ...partsOf(condition)] },
      otherwise ? { mask: [...mask, not(c, condition)] } : {},
    ];
    masked(c, condition, positions, [then, otherwise]);
  }
}

/** What one thread runs alone needs no mask: it is a branch on whether that thread is active. */
export function whenActive(c: Context, run: Side): void {
  const { mask, threads, parallel } = c.position;
  if (mask.length === 0 || threads.length > 1 || parallel) run();
  else when(c, anywhere(c, all(c, c.mask)), () => c.moved({ mask: [] }, run));
}

/** An expression of which only the chosen side is evaluated. */
export function choose(c: Context, condition: Datum, then: () => Datum, otherwise: () => Datum): Datum {
  const cell = { name: "a choice" };
  c.assign(cell, FALSE);
  when(
    c,
    condition,
    () => c.assign(cell, then()),
    () => c.assign(cell, otherwise()),
  );
  const chosen = c.content(cell);
  c.cells.delete(cell);
  return chosen;
}
