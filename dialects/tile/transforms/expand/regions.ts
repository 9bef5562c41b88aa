/** What the expansions ask about regions. */
import type { Value } from "../../../../ir/index.ts";
import type { ConversionRewriter } from "../../../../rewrites/index.ts";
import * as arith from "../../../arith/index.ts";
import { DimOp } from "../../../memref/index.ts";
import * as tile from "../../index.ts";

export const inTmem = ({ buffer }: { buffer: Value }): boolean =>
  tile.bufferInfo(buffer.type)?.space === "tmem";

export function sizeValue(rewriter: ConversionRewriter, size: tile.Size): Value {
  if (typeof size === "number") return arith.constant(rewriter, size);
  if (!tile.isAxisExtent(size)) return size;
  return rewriter.create(DimOp, { source: size.extentOf, axis: arith.constant(rewriter, size.axis) }).result;
}

/** The tensor that holds all that the regions' overlap can be, if that is bounded. */
export function boundingShape(regions: readonly tile.ResolvedRegion[]): number[] | undefined {
  const shape = regions[0].kept.map((_, i) =>
    Math.min(...regions.map((region) => tile.sizeBound(region, region.kept[i]) ?? Infinity)),
  );
  return shape.every((extent) => Number.isFinite(extent) && extent > 0) ? shape : undefined;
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
