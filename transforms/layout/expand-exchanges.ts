/**
 * Spells out every exchange of elements that shuffles do not make as a store to a scratch buffer and a load
 * from it. Placement and sync insertion then treat scratch like any other buffer.
 */

import { shufflesOf, staysInThreads } from "../../analysis/rearrange.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import {
  ConcatOp,
  ConvertLayoutOp,
  encodedLayout,
  LoadFlatOp,
  PartialReduceOp,
  ReduceOp,
  ReshapeOp,
  SliceOp,
  StoreFlatOp,
  withLayout,
} from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { ExtractOp } from "../../dialects/tile/ops/picking.ts";
import { PerThreadOp, SyncOp } from "../../dialects/tile/ops/structure.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import { OrdersMemory } from "../../interfaces/ordering.ts";
import { unitAttr } from "../../ir/attributes.ts";
import {
  type Block,
  byteWidth,
  elementCount,
  emitRemark,
  hasType,
  noMatch,
  type Operation,
  type RewriteResult,
  replaceWith,
  TensorType,
  tensorType,
  UseIndex,
  type Value,
  withoutEncoding,
} from "../../ir/index.ts";
import { erase } from "../../ir/pattern.ts";
import { REPLICATED } from "../../layout/digits.ts";
import {
  along,
  blockedLayout,
  type RegisterLayout,
  removeAxis,
  replicated,
  resize,
  threadPeriod,
  WIDEST_ACCESS_BYTES,
} from "../../layout/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import {
  applyConversion,
  type ConversionPattern,
  type ConversionRewriter,
  defineConversion,
} from "../../rewrites/index.ts";
import { Scratch } from "../expand/scratch.ts";
import { gridPins } from "../schedule/loops/pins.ts";
import type { Tensor } from "./tensor-graph.ts";

/** A larger conversion goes in rounds, where its layouts allow, to leave shared memory to the pipeline. */
const SCRATCH_BYTES = 16 * 1024;
/** A further exchange's barriers take about as long as warps' loads of this many registers. */
const SECOND_EXCHANGE_LOADS = 256;

function resized(type: TensorType, shape: readonly number[]): TensorType {
  return withLayout(tensorType(shape, type.element), resize(layoutOf(type), shape));
}

/** The axis and the extent along it of the largest rounds that fit the scratch and split both layouts' registers evenly. */
function rounds(from: TensorType, to: TensorType): { axis: number; extent: number } {
  const bytes = elementCount(from.shape) * byteWidth(from.element);
  let best = { axis: 0, extent: from.shape[0], bytes };
  for (const [axis, whole] of from.shape.entries()) {
    for (let count = 2; count <= whole && best.bytes > SCRATCH_BYTES; count++) {
      const extent = whole / count;
      const even = [from, to].every((type) => extent % threadPeriod(layoutOf(type), axis) === 0);
      if (even && bytes / count < best.bytes) best = { axis, extent, bytes: bytes / count };
    }
  }
  return best;
}

function convertThroughShared(rewriter: ConversionRewriter, source: Tensor, to: TensorType): Value {
  const { axis, extent } = rounds(source.type, to);
  const shape = to.shape.with(axis, extent);
  const scratch = new Scratch(rewriter, shape, to.element);
  if (extent === to.shape[axis]) {
    scratch.store(source);
    return scratch.load(to);
  }
  const sources = Array.from({ length: to.shape[axis] / extent }, (_, round) => {
    const offsets = shape.map((_, at) => (at === axis ? round * extent : 0));
    scratch.store(rewriter.create(SliceOp, { source, offsets, result: resized(source.type, shape) }).result);
    return scratch.load(resized(to, shape));
  });
  return rewriter.create(ConcatOp, { sources, dim: axis, result: to }).result;
}

function hasLayouts(op: Operation): boolean {
  return [...op.operands, ...op.results].every(
    (value) => !hasType(value, TensorType) || encodedLayout(value.type),
  );
}

function exchanged(op: Operation, what: string, build: () => Value): RewriteResult {
  if (!hasLayouts(op) || staysInThreads(op)) return noMatch("each thread already holds what it needs");
  if (shufflesOf(op)) return noMatch("shuffles within each warp cost less");
  emitRemark(
    op.location,
    `${what} ${withoutEncoding(op.operands[0].type)} goes through shared memory, because its elements move between threads`,
  );
  return replaceWith(build());
}

const expandConversion = defineConversion({
  name: "convert-layout-through-shared",
  root: ConvertLayoutOp,
  rewrite: ({ op, source, result }, rewriter) =>
    exchanged(op, "converting the layout of", () => convertThroughShared(rewriter, source, result.type)),
});

/** The slices of one tensor in one block read the same scratch buffer, unless their kernel has no room to keep it. */
function expandSlices(func: Operation): ConversionPattern {
  const stored = new Map<Block, Map<Value, Scratch>>();
  const storedBefore = (slice: Operation): Map<Value, Scratch> => {
    const uses = UseIndex.of(func);
    const block = uses.placeOf(slice)?.block;
    if (!block || uses.ancestors(slice).some((outer) => gridPins.shareScratch.of(outer) === false))
      return new Map();
    const inBlock = stored.get(block) ?? new Map<Value, Scratch>();
    stored.set(block, inBlock);
    return inBlock;
  };
  return defineConversion({
    name: "slice-through-shared",
    root: SliceOp,
    rewrite: ({ op, source, offsets, result }, rewriter) =>
      exchanged(op, "slicing", () => {
        const scratches = storedBefore(UseIndex.of(func).definingOp(result) ?? op);
        const scratch =
          scratches.get(source) ?? new Scratch(rewriter, source.type.shape, source.type.element);
        if (!scratches.has(source)) scratch.store(source);
        scratches.set(source, scratch);
        return scratch.load(result.type, offsets);
      }),
  });
}

const expandConcat = defineConversion({
  name: "concat-through-shared",
  root: ConcatOp,
  rewrite: ({ op, sources, dim, result: { type } }, rewriter) =>
    exchanged(op, "joining", () => {
      const scratch = new Scratch(rewriter, type.shape, type.element);
      for (const [part, source] of sources.entries()) {
        scratch.store(
          source,
          source.type.shape.map((extent, axis) => (axis === dim ? part * extent : 0)),
        );
      }
      return scratch.load(type);
    }),
});

const expandReshape = defineConversion({
  name: "reshape-through-shared",
  root: ReshapeOp,
  rewrite: ({ op, source, result: { type } }, rewriter) =>
    exchanged(op, "reshaping", () => {
      const scratch = new Scratch(rewriter, [elementCount(type.shape)], type.element);
      const { buffer } = scratch;
      rewriter.create(StoreFlatOp, { value: scratch.storable(source), buffer });
      return scratch.restored(type, (result) => rewriter.create(LoadFlatOp, { buffer, result }).result);
    }),
});

/** Each warp reduces its part of a line. All that need the line then read the parts, or one does and passes it on. */
const expandReduction = defineConversion({
  name: "reduce-across-warps",
  root: ReduceOp,
  rewrite({ op, kind, source, dim, result }, rewriter) {
    if (!hasLayouts(op) || kind === "argmax" || kind === "argmin")
      return noMatch("it is not ready to be lowered");
    const layout = layoutOf(source.type);
    let warps = 1;
    const partialLayout = layout.mapDigits(layout.rank, (digit, input) => {
      if (digit.axis !== dim) return digit;
      if (input !== "warp") return input === "lane" ? replicated(digit.size) : [];
      warps *= digit.size;
      return along(dim, digit.size, warps / digit.size);
    });
    if (warps === 1) return noMatch("each line lies in one warp");
    const parts = tensorType(source.type.shape.with(dim, warps), source.type.element);
    const partial = rewriter.create(PartialReduceOp, {
      kind,
      source,
      dim,
      result: withLayout(parts, partialLayout),
    }).result;
    const finish = (lines: RegisterLayout, type: TensorType): Tensor => {
      const gathered = withLayout(parts, lines.insertAxis(dim).repeat("register", dim, warps));
      const source = convertThroughShared(rewriter, partial, gathered);
      return rewriter.create(ReduceOp, { kind, source, dim, result: type }).result;
    };
    const wanted = removeAxis(layout, dim);
    const oneEach = { warps: layout.size("warp"), elementBytes: WIDEST_ACCESS_BYTES };
    const spread = blockedLayout(result.type.shape, oneEach);
    const saved = wanted.size("register") * (warps - 1) - spread.size("register") * warps;
    if (saved * oneEach.warps <= SECOND_EXCHANGE_LOADS) return replaceWith(finish(wanted, result.type));
    const lines = finish(spread, withLayout(result.type, spread));
    return replaceWith(convertThroughShared(rewriter, lines, result.type));
  },
});

const expandExtraction = defineConversion({
  name: "extract-through-shared",
  root: ExtractOp,
  rewrite({ source, indices, result }, rewriter) {
    if (indices.length === 0) return noMatch("every thread holds the one element");
    const scratch = new Scratch(rewriter, source.type.shape, source.type.element);
    scratch.store(source);
    return replaceWith(scratch.get(result.type, indices));
  },
});

/**
 * One thread performs an atomic for all that hold its element. So they meet before it releases and after it
 * acquires, and it hands them what it read.
 */
const expandAtomic = defineConversion({
  name: "atomic-by-owners",
  rewrite({ op }, rewriter) {
    const ordering = OrdersMemory.of(op);
    if (
      !ordering ||
      op.attributes.owners ||
      !hasLayouts(op) ||
      rewriter.ancestors.some((outer) => PerThreadOp.is(outer))
    )
      return noMatch("it is no atomic of a whole role");
    if (ordering.releases) rewriter.create(SyncOp, {});
    const [old] = rewriter.clone(op.withAttribute("owners", unitAttr), new Map()).results;
    if (ordering.acquires) rewriter.create(SyncOp, {});
    if (!old) return erase();
    if (!hasType(old, TensorType)) {
      const scratch = new Scratch(rewriter, [1], old.type);
      scratch.set(old, [0]);
      return replaceWith(scratch.get(old.type, [0]));
    }
    if (layoutOf(old.type).digitsAlong(REPLICATED).length === 0) return replaceWith(old);
    const scratch = new Scratch(rewriter, old.type.shape, old.type.element);
    scratch.store(old);
    return replaceWith(scratch.load(old.type));
  },
});

export const expandExchangesPass = definePass({
  name: "tile-expand-exchanges",
  summary:
    "Turns layout conversions and reductions that shuffles cannot make into stores and loads of scratch buffers.",
  anchor: FuncOp,
  run(func) {
    const expanded = applyConversion(func, {
      patterns: [
        expandConversion,
        expandSlices(func),
        expandConcat,
        expandReshape,
        expandReduction,
        expandExtraction,
        expandAtomic,
      ],
      illegal: () => false,
    });
    return mapGrids(expanded, ({ op }) => gridPins.shareScratch.set(op, undefined));
  },
});
