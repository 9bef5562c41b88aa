/** Moves within one buffer that are too large to read whole before anything is written. */

import { buildFor } from "../../dialects/scf/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import {
  erase,
  noMatch,
  type Operation,
  opError,
  type RewriteResult,
  tensorType,
  type Value,
} from "../../ir/index.ts";
import type { ConversionRewriter } from "../../rewrites/index.ts";
import { Integers } from "../schedule/loops/integers.ts";
import { overlapSize } from "./regions.ts";

export const CHUNK_ELEMENTS = 2048;

/** Whether each axis pairs with itself, so that all elements move by the same distance. */
export function isShift({ source, destination }: tile.RegionPair): boolean {
  return source.kept.every((axis, i) => axis === destination.kept[i]);
}

/** Like memmove: on each axis, the chunks at the end that the elements move towards go first. */
export function shiftInChunks(
  rewriter: ConversionRewriter,
  op: Operation,
  pair: tile.RegionPair,
  finish: (value: Value, destination: tile.RegionOperand) => void,
): RewriteResult {
  const { source, destination } = pair;
  const { kept } = source;
  if ([source, destination].some((region) => tile.keptSizes(region).includes(0))) return erase();
  if (!isShift(pair)) {
    throw opError(
      op,
      "may overwrite its own source, and registers cannot hold a region of run-time size; give one side literal sizes",
    );
  }
  if (kept.every((axis) => source.offsets[axis] === destination.offsets[axis]))
    return noMatch("its regions are the same or apart");
  const integers = new Integers(rewriter);
  const moveChunk = (starts: readonly Value[], length: Value): void => {
    const [from, to] = [source, destination].map(({ buffer, offsets }) => ({
      buffer,
      offsets: offsets.map((offset, axis) => integers.offset(offset, starts[kept.indexOf(axis)] ?? 0)),
      sizes: offsets.map((_, axis) => (axis === kept.at(-1) ? length : 1)),
    }));
    const result = tensorType([CHUNK_ELEMENTS], source.element);
    finish(rewriter.create(tile.LoadOp, { source: from, result }).result, to);
  };
  const loopOver = (starts: readonly Value[]): void => {
    const axis = kept[starts.length];
    const innermost = axis === kept.at(-1);
    const step = integers.value(innermost ? CHUNK_ELEMENTS : 1);
    const size = overlapSize(rewriter, [source, destination], starts.length);
    const backwards = integers.compare("sgt", destination.offsets[axis], source.offsets[axis]);
    buildFor(rewriter, { lowerBound: integers.value(0), upperBound: size, step }, [], (done) => {
      const left = integers.subtract(size, done);
      const length = integers.min(left, step);
      const inner = [...starts, integers.select(backwards, integers.subtract(left, length), done)];
      if (innermost) moveChunk(inner, length);
      else loopOver(inner);
      return [];
    });
  };
  loopOver([]);
  return erase();
}
