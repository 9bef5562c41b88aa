/** Copies, transposes and atomic additions that threads cannot do directly. */

import * as tile from "../../dialects/tile/index.ts";
import {
  byteWidth,
  elementCount,
  erase,
  noMatch,
  type Operation,
  type RewriteResult,
  tensorType,
  type Value,
} from "../../ir/index.ts";
import { ROW_GROUP } from "../../layout/index.ts";
import { type ConversionRewriter, defineConversion } from "../../rewrites/index.ts";
import { convert } from "./convert.ts";
import { boundingShape, inTmem, overlapSize, provablyApart } from "./regions.ts";
import { CHUNK_ELEMENTS, isShift, shiftInChunks } from "./shifts.ts";

/** `region`, cut down to its overlap with `other`. An axis of `shape` that is 1 long drops out on both sides. */
function overlapOperand(
  rewriter: ConversionRewriter,
  region: tile.ResolvedRegion,
  other: tile.ResolvedRegion,
  shape: readonly number[],
): tile.RegionOperand {
  const sizes = region.sizes.map((size, axis): tile.Index => {
    const pair = region.kept.indexOf(axis);
    if (pair < 0 || shape[pair] === 1) return 1;
    const theirs = other.sizes[other.kept[pair]];
    if (typeof size === "number" && typeof theirs === "number") return size;
    return overlapSize(rewriter, [region, other], pair);
  });
  return { buffer: region.buffer, offsets: region.offsets, sizes };
}

/** Threads reach TMEM only through tensors, and a copy onto itself must read everything before it writes. */
function throughRegisters(
  rewriter: ConversionRewriter,
  op: Operation,
  pair: tile.RegionPair,
  finish: (value: Value, destination: tile.RegionOperand) => void,
): RewriteResult {
  const { source, destination } = pair;
  const shape = boundingShape([source, destination]);
  if (!inTmem(source) && !inTmem(destination)) {
    if (provablyApart(pair)) return noMatch("threads can move it a chunk at a time");
    if (!shape || (elementCount(shape) > CHUNK_ELEMENTS && isShift(pair)))
      return shiftInChunks(rewriter, op, pair, finish);
  }
  if (!shape) return erase();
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
        view.op,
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
    if (elementCount(shape) * byteWidth(global.element) > MAX_STAGED_BYTES) return noMatch("it is too large");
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
    return throughRegisters(rewriter, view.op, { source, destination }, (buffer, to) =>
      rewriter.create(tile.AtomicAddOp, { source: { buffer, offsets: [] }, destination: to }),
    );
  },
});

export const transferPatterns = [...expandTransfers, stageTranspose, expandAtomicAdd];
