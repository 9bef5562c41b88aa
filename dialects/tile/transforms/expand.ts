/** Rewrites the tile ops that have no lowering of their own as ones that do. */
import {
  bitWidth,
  elementCount,
  elementTypeOf,
  erase,
  FloatType,
  f32,
  i32,
  index,
  noMatch,
  type RewriteResult,
  replaceWith,
  type Type,
  tensorType,
  type Value,
  withElementType,
} from "../../../ir/index.ts";
import { ROW_GROUP } from "../../../layout/index.ts";
import { definePass } from "../../../pass-manager/index.ts";
import { applyConversion, type ConversionRewriter, defineConversion } from "../../../rewrites/index.ts";
import * as arith from "../../arith/index.ts";
import { FuncOp } from "../../func/index.ts";
import { DimOp } from "../../memref/index.ts";
import { TmemLoadOp, TmemStoreOp } from "../../tmem/index.ts";
import * as tile from "../index.ts";
import { elementBytes } from "../support/layout-needs.ts";

function convert(rewriter: ConversionRewriter, source: Value, element: Type): Value {
  const result = withElementType(source.type, element);
  if (result === source.type) return source;
  const widening = bitWidth(element) - bitWidth(elementTypeOf(source.type));
  if (widening === 0) return convert(rewriter, convert(rewriter, source, f32), element);
  return rewriter.create(widening > 0 ? arith.ExtFOp : arith.TruncFOp, { source, result }).result;
}

function isNarrowFloat(type: Type): boolean {
  return FloatType.is(type) && type.width < 32;
}

/** The first position that holds the extreme. A line of NaNs has none, and gives 0. */
const expandArgExtreme = defineConversion({
  name: "expand-argmax",
  root: tile.ReduceOp,
  rewrite({ kind, source: given, dim, result }, rewriter) {
    if (kind !== "argmax" && kind !== "argmin") return noMatch("it gives values, not positions");
    const source = isNarrowFloat(given.type.element) ? convert(rewriter, given, f32) : given;
    const [shape, element] = [given.type.shape, elementTypeOf(source.type)];
    const best = rewriter.create(tile.ReduceOp, {
      kind: kind === "argmax" ? "max" : "min",
      source,
      dim,
      result: tensorType(result.type.shape, element),
    }).result;
    const sides = {
      lhs: source,
      rhs: rewriter.create(tile.BroadcastOp, { source: best, dim, result: source.type }).result,
    };
    const condition = FloatType.is(element)
      ? rewriter.create(arith.CmpFOp, { predicate: "oeq", ...sides })
      : rewriter.create(arith.CmpIOp, { predicate: "eq", ...sides });
    const positions = withElementType(source.type, i32);
    const trueValue = rewriter.create(tile.IotaOp, { dim, result: positions }).result;
    const candidates = rewriter.create(arith.SelectOp, {
      condition: condition.result,
      trueValue,
      falseValue: arith.constant(rewriter, shape[dim], positions),
    }).result;
    const first = rewriter.create(tile.ReduceOp, {
      kind: "min",
      source: candidates,
      dim,
      result: result.type,
    }).result;
    return replaceWith(
      rewriter.create(arith.RemUIOp, { lhs: first, rhs: arith.constant(rewriter, shape[dim], result.type) })
        .result,
    );
  },
});

const widenReduction = defineConversion({
  name: "reduce-in-f32",
  root: tile.ReduceOp,
  rewrite({ kind, source, dim, result: { type } }, rewriter) {
    if (!isNarrowFloat(type.element)) return noMatch("it is no narrow float");
    const wide = rewriter.create(tile.ReduceOp, {
      kind,
      source: convert(rewriter, source, f32),
      dim,
      result: withElementType(type, f32),
    });
    return replaceWith(convert(rewriter, wide.result, type.element));
  },
});

const widenScan = defineConversion({
  name: "scan-in-f32",
  root: tile.ScanOp,
  rewrite({ kind, source, dim, result: { type } }, rewriter) {
    if (!isNarrowFloat(type.element)) return noMatch("it is no narrow float");
    return replaceWith(
      convert(
        rewriter,
        rewriter.create(tile.ScanOp, { kind, source: convert(rewriter, source, f32), dim }).result,
        type.element,
      ),
    );
  },
});

const inTmem = ({ buffer }: { buffer: Value }): boolean => tile.bufferInfo(buffer.type)?.space === "tmem";

const loadFromTmem = defineConversion({
  name: "load-from-tmem",
  root: tile.LoadOp,
  rewrite: ({ source, result }, rewriter) =>
    inTmem(source)
      ? replaceWith(rewriter.create(TmemLoadOp, { source, result: result.type }).result)
      : noMatch("it reads no TMEM"),
});

const storeToTmem = defineConversion({
  name: "store-to-tmem",
  root: tile.StoreOp,
  rewrite({ value, destination }, rewriter) {
    if (!inTmem(destination)) return noMatch("it writes no TMEM");
    rewriter.create(TmemStoreOp, { value, destination });
    return erase();
  },
});

/** The tensor that holds all that the regions' overlap can be, if that is bounded. */
function boundingShape(regions: readonly tile.ResolvedRegion[]): number[] | undefined {
  const shape = regions[0].kept.map((_, i) =>
    Math.min(...regions.map((region) => tile.sizeBound(region, region.kept[i]) ?? Infinity)),
  );
  return shape.every((extent) => Number.isFinite(extent) && extent > 0) ? shape : undefined;
}

/** `region`, cut down to its overlap with `other`. An axis of `shape` that is 1 long drops out on both sides. */
function overlapOperand(
  rewriter: ConversionRewriter,
  region: tile.ResolvedRegion,
  other: tile.ResolvedRegion,
  shape: readonly number[],
): tile.RegionOperand {
  const spelled = (size: tile.Size): Value => {
    if (typeof size === "number") return arith.constant(rewriter, size);
    if (tile.isAxisExtent(size))
      return rewriter.create(DimOp, { source: size.extentOf, axis: arith.constant(rewriter, size.axis) })
        .result;
    return size.type === index
      ? size
      : rewriter.create(arith.IndexCastOp, { source: size, result: index }).result;
  };
  const sizes = region.sizes.map((size, axis): tile.Index => {
    const pair = region.kept.indexOf(axis);
    if (pair < 0 || shape[pair] === 1) return 1;
    const theirs = other.sizes[other.kept[pair]];
    if (typeof size === "number" && typeof theirs === "number") return size;
    return rewriter.create(arith.MinSIOp, { lhs: spelled(size), rhs: spelled(theirs) }).result;
  });
  return { buffer: region.buffer, offsets: region.offsets, sizes };
}

function provablyApart({ source, destination }: tile.RegionPair): boolean {
  const before = (a: tile.ResolvedRegion, b: tile.ResolvedRegion, axis: number): boolean => {
    const [start, size, next] = [a.offsets[axis], a.sizes[axis], b.offsets[axis]];
    return (
      typeof start === "number" &&
      typeof size === "number" &&
      typeof next === "number" &&
      start + size <= next
    );
  };
  return (
    source.buffer !== destination.buffer ||
    source.shape.some((_, axis) => before(source, destination, axis) || before(destination, source, axis))
  );
}

/** Threads reach TMEM only through tensors, and a copy onto itself must read everything before it writes. */
function throughRegisters(
  rewriter: ConversionRewriter,
  pair: tile.RegionPair,
  finish: (value: Value, destination: tile.RegionOperand) => void,
): RewriteResult {
  const { source, destination } = pair;
  const shape = boundingShape([source, destination]);
  if (!shape || (!inTmem(source) && !inTmem(destination) && provablyApart(pair)))
    return noMatch("threads can move it a chunk at a time");
  let value: Value = rewriter.create(tile.LoadOp, {
    source: overlapOperand(rewriter, source, destination, shape),
    result: tensorType(shape, source.element),
  }).result;
  const order = [...shape.keys()].sort((a, b) => destination.kept[a] - destination.kept[b]);
  if (order.some((axis, i) => axis !== i)) {
    value = rewriter.create(tile.PermuteOp, {
      source: value,
      order,
      result: tensorType(
        order.map((axis) => shape[axis]),
        source.element,
      ),
    }).result;
  }
  finish(convert(rewriter, value, destination.element), overlapOperand(rewriter, destination, source, shape));
  return erase();
}

const expandTransfers = (
  [
    [tile.CopyOp, tile.resolveCopy],
    [tile.TransposeOp, tile.resolveTranspose],
  ] as const
).map(([root, resolve]) =>
  defineConversion({
    name: `${root.name.slice("tile.".length)}-through-registers`,
    root,
    rewrite: (view, rewriter) =>
      throughRegisters(
        rewriter,
        tile.resolved(resolve(view.source, view.destination)),
        (value, destination) => rewriter.create(tile.StoreOp, { value, destination }),
      ),
  }),
);

/** A larger transpose goes straight to or from global memory, and leaves shared memory to the program. */
const MAX_STAGED_BYTES = 32 * 1024;

/** Global memory wants whole rows on both sides of a transpose, so the turn is made between two shared buffers. */
const stageTranspose = defineConversion({
  name: "transpose-through-shared",
  root: tile.TransposeOp,
  rewrite(view, rewriter) {
    const { source, destination } = tile.resolved(tile.resolveTranspose(view.source, view.destination));
    const global = [source, destination].find(({ space }) => space === "global");
    const sizes = [source, destination].flatMap(tile.keptSizes);
    const shape = tile.keptSizes(source).filter((size) => typeof size === "number");
    if (!global || sizes.some((size) => typeof size !== "number" || size < ROW_GROUP)) {
      return noMatch("it is between shared buffers, thin, or of run-time size");
    }
    if (elementCount(shape) * elementBytes(global.element) > MAX_STAGED_BYTES)
      return noMatch("it is too large");
    const staged = global === source ? shape : [...shape.slice(0, -2), ...shape.slice(-2).reverse()];
    const scratch = tile.whole(
      rewriter.create(tile.AllocOp, { result: tile.sharedType(staged, global.element) }, { name: "scratch" })
        .result,
    );
    const [first, second] =
      global === source ? [tile.CopyOp, tile.TransposeOp] : [tile.TransposeOp, tile.CopyOp];
    rewriter.create(first, { source: view.source, destination: scratch });
    rewriter.create(second, { source: scratch, destination: view.destination });
    return erase();
  },
});

const expandAtomicAdd = defineConversion({
  name: "atomic-add-through-registers",
  root: tile.AtomicAddOp,
  rewrite(view, rewriter) {
    const { source, destination } = tile.resolved(tile.resolveFrom(view.source, view.destination));
    if (!source) return noMatch("it adds no region");
    return throughRegisters(rewriter, { source, destination }, (buffer, to) =>
      rewriter.create(tile.AtomicAddOp, { source: { buffer, offsets: [] }, destination: to }),
    );
  },
});

const expandFill = defineConversion({
  name: "fill-tmem",
  root: tile.FillOp,
  rewrite({ value, destination }, rewriter) {
    const shape = inTmem(destination) && boundingShape([tile.resolved(tile.resolveRegion(destination))]);
    if (!shape) return noMatch("it writes no TMEM");
    rewriter.create(TmemStoreOp, {
      value: rewriter.create(tile.SplatOp, { value, result: tensorType(shape, value.type) }).result,
      destination,
    });
    return erase();
  },
});

const patterns = [
  expandArgExtreme,
  widenReduction,
  widenScan,
  loadFromTmem,
  storeToTmem,
  ...expandTransfers,
  stageTranspose,
  expandAtomicAdd,
  expandFill,
];

export const expandPass = definePass({
  name: "tile-expand",
  summary:
    "Expands argmax, narrow reductions, and copies that involve TMEM or overlap themselves, into simpler tile ops.",
  anchor: FuncOp,
  run: (func) => applyConversion(func, { patterns, illegal: () => false }),
});
