/** Reductions and scans of regions, and reducers, which a parallel loop adds to. */
import { i1, type ViewOf } from "tile-opt";
import type { Context } from "../context.ts";
import { when } from "../control/branches.ts";
import { ExprOp, LoadOp, type StoreOp } from "../dialect.ts";
import { type Element, flatten, read, unflatten, write } from "../memory/access.ts";
import { boxOf } from "../memory/box.ts";
import { advanced, describe, pointee, type Region, regionOf, within } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine, Axis, unionOf } from "../values/affine.ts";
import { all, compareIndices, select } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { refine } from "../values/integers.ts";
import { type Combiner, combine, identityOf, reduce, scan } from "../values/reductions.ts";
import { copy, overRegions } from "./copies.ts";
import { absolute } from "./math.ts";
import type { CallRule, CallRules } from "./rule.ts";

const COMBINERS: Readonly<Record<string, Combiner>> = {
  sum: "add",
  abssum: "add",
  max: "max",
  absmax: "max",
  min: "min",
  bitand: "and",
  bitor: "or",
  bitxor: "xor",
};

/** Reads a region with one of its dimensions on an axis of its own, at each position in the others. */
function alongLines(
  c: Context,
  source: Region,
  dim: number,
  other: Region,
  body: (line: Datum, axis: Axis, position: readonly Affine[]) => void,
): void {
  const extent = source.extents[dim] ?? c.refuse(`${describe(source)} has no dimension ${dim}`);
  const axis = new Axis(
    extent.number ??
      source.buffer.shape[dim].number ??
      c.refuse(`${describe(source)} needs a constant extent along dimension ${dim}`),
  );
  const lines = { ...source, extents: source.extents.with(dim, Affine.of(1)) };
  overRegions(c, [lines, other], (position) => {
    const start = within(lines, position);
    body(
      read(c, { ...start, indices: start.indices.with(dim, start.indices[dim].plus(axis)) }),
      axis,
      position,
    );
  });
}

const isIn = (c: Context, axis: Axis, extent: Affine): Datum =>
  compareIndices(c, "lt", Affine.of(axis), extent);

function reduceRegion(c: Context, { args, keywords }: Call): void {
  const [source, destination] = args.slice(0, 2).map((region) => regionOf(c, region));
  const [name = "", dim, clears] = [
    c.tree.string(args[2]),
    c.number(args[3], "the dimension"),
    c.flag(args[4]),
  ];
  const plain = COMBINERS[name] ?? c.refuse(`the reduction '${name}' has no counterpart in tile-opt`);
  const kind =
    c.flag(keywords.get("nan_propagate")) && (plain === "max" || plain === "min")
      ? (`${plain}_nan` as const)
      : plain;
  const { type } = destination.buffer;
  alongLines(c, source, dim, destination, (line, axis, position) => {
    const terms = cast(c, name.startsWith("abs") ? absolute(c, line) : line, type);
    const reduced = reduce(
      c,
      kind,
      select(c, isIn(c, axis, source.extents[dim]), terms, identityOf(c, kind, type)),
      axis.extent > 1 ? [axis] : [],
    );
    const element = within(destination, position);
    write(c, element, clears ? reduced : combine(c, kind, read(c, element), reduced));
  });
}

function scanning(kind: Combiner): CallRule {
  return (c, { args }) => {
    const [source, destination] = args.slice(0, 2).map((region) => regionOf(c, region));
    const [dim, reverse] = [c.number(args[2], "the dimension"), c.flag(args[3])];
    const lines = { ...destination, extents: destination.extents.with(dim, Affine.of(1)) };
    alongLines(c, source, dim, lines, (line, axis, position) => {
      const [start, inside] = [within(lines, position), isIn(c, axis, source.extents[dim])];
      const terms = select(
        c,
        inside,
        cast(c, line, destination.buffer.type),
        identityOf(c, kind, destination.buffer.type),
      );
      const scanned = axis.extent > 1 ? scan(c, kind, terms, axis, reverse) : terms;
      when(c, inside, () =>
        write(c, { ...start, indices: start.indices.with(dim, start.indices[dim].plus(axis)) }, scanned),
      );
    });
  };
}

/** Combines what all the lanes give for each element, and then updates that element once. */
function contribute(c: Context, target: Element, value: Datum): void {
  const { type, storage } = target.buffer;
  const kind = storage.reducer ?? c.refuse(`'${storage.name}' is not a reducer`);
  for (const form of target.indices) refine(form);
  if (!boxOf(target.indices))
    c.refuse(`the indices of the reducer '${storage.name}' must be sums of the loop's counters`);
  const kept = unionOf(...target.indices.map(({ axes }) => axes));
  const terms = select(c, all(c, c.mask), cast(c, value, type), identityOf(c, kind, type));
  const lanes = c.position.parallel ? c.axes : terms.axes;
  const reduced = reduce(
    c,
    kind,
    terms,
    lanes.filter((axis) => !kept.includes(axis)),
  );
  c.moved({ mask: [], threadMask: [] }, () => write(c, target, combine(c, kind, read(c, target), reduced)));
}

/** The older way to update a reducer is `r[i] += x`, or the same with `max` or `min`. */
export function updateReducer(
  c: Context,
  target: Element,
  { value, buffer }: ViewOf<typeof StoreOp>,
): boolean {
  const update = c.tree.uses.producer(value, ExprOp);
  const own =
    update?.inputs.findIndex((input) => c.tree.uses.producer(input, LoadOp)?.buffer === buffer) ?? -1;
  if (!update || own < 0 || update.kind !== target.buffer.storage.reducer || !c.position.parallel)
    return false;
  contribute(c, target, c.evaluate(update.inputs[1 - own]));
  return true;
}

function startReducer(c: Context, { args }: Call): void {
  const region = regionOf(c, args[0]);
  const { type, storage } = region.buffer;
  const start = args[1]
    ? c.evaluate(args[1])
    : identityOf(c, storage.reducer ?? c.refuse(`'${storage.name}' is not a reducer`), type);
  overRegions(c, [region], (position) => write(c, within(region, position), start));
}

function ofElements(kind: Combiner): CallRule {
  return (c, { args }) => {
    const axis = new Axis(c.number(args[1], "the number of elements"));
    const { buffer, indices } = pointee(c, args[0]);
    const flat = flatten(c, indices, buffer.shape).plus(axis);
    const isOneRow = (buffer.shape.at(-1)?.number ?? Infinity) >= axis.extent;
    const element = isOneRow
      ? advanced({ buffer, indices }, Affine.of(axis))
      : { buffer, indices: unflatten(c, flat, buffer.shape) };
    return reduce(c, kind, cast(c, read(c, element), i1), [axis]);
  };
}

export const reductionRules: CallRules = {
  reduce: reduceRegion,
  cumsum: scanning("add"),
  cummax: scanning("max"),
  reducer_init: startReducer,
  reducer_update: (c, { args }) => contribute(c, pointee(c, args[0]), c.evaluate(args[1])),
  // Each update has already crossed the lanes.
  finalize_reducer: () => undefined,
  finalize_reducer_v2: copy,
  any_of: ofElements("or"),
  all_of: ofElements("and"),
};
