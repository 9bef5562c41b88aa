/** What the expansions ask about regions. */

import * as arith from "../../dialects/arith/index.ts";
import { DimOp } from "../../dialects/memref/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import type { Value } from "../../ir/index.ts";
import type { ConversionRewriter } from "../../rewrites/index.ts";
import { Integers } from "../schedule/loops/integers.ts";

export const inTmem = ({ buffer }: { buffer: Value }): boolean =>
  tile.bufferInfo(buffer.type)?.space === "tmem";

export function sizeValue(rewriter: ConversionRewriter, size: tile.Size): Value {
  if (typeof size === "number") return arith.constant(rewriter, size);
  if (!tile.isAxisExtent(size)) return size;
  return rewriter.create(DimOp, { source: size.extentOf, axis: arith.constant(rewriter, size.axis) }).result;
}

/** A region's size on one axis. A run-time size ends where a shared or TMEM buffer does. */
function clippedSize(rewriter: ConversionRewriter, region: tile.ResolvedRegion, axis: number): Value {
  const size = sizeValue(rewriter, region.sizes[axis]);
  if (region.space === "global" || typeof region.sizes[axis] === "number") return size;
  const integers = new Integers(rewriter);
  return integers.min(size, integers.subtract(region.shape[axis], region.offsets[axis]));
}

/** How many elements two regions have in common on their `pair`th kept axis. */
export function overlapSize(
  rewriter: ConversionRewriter,
  regions: readonly tile.ResolvedRegion[],
  pair: number,
): Value {
  return regions
    .map((region) => clippedSize(rewriter, region, region.kept[pair]))
    .reduce((lhs, rhs) => new Integers(rewriter).min(lhs, rhs));
}

/** The tensor that holds all that the regions' overlap can be, if that is bounded. */
export function boundingShape(regions: readonly tile.ResolvedRegion[]): number[] | undefined {
  const shape = regions[0].kept.map((_, i) =>
    Math.min(...regions.map((region) => tile.sizeBound(region, region.kept[i]) ?? Infinity)),
  );
  if (!shape.every((extent) => Number.isFinite(extent) && extent > 0)) return undefined;
  // An axis of extent 1 would drop out, and with it a run-time size that may be 0.
  const isLiteral = (i: number): boolean =>
    regions.every((region) => typeof region.sizes[region.kept[i]] === "number");
  return shape.map((extent, i) => (isLiteral(i) ? extent : Math.max(extent, 2)));
}

export function provablyApart({ source, destination }: tile.RegionPair): boolean {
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
