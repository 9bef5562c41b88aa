/** Whether `tcgen05.ld` and `tcgen05.st` can reach a region, and in which register layouts. */

import type { ResolvedRegion, TensorAccess } from "../../dialects/tile/index.ts";
import type { RegisterLayout } from "../../layout/index.ts";
import { limits } from "../../targets/index.ts";
import type { IndexFacts } from "../index-facts.ts";
import { misalignment, staticSizes } from "../instructions/offsets.ts";
import { CELL_BYTES, rowsPerBlock } from "./cells.ts";
import { asTmemBuffer, elementsPerCell } from "./columns.ts";
import { scaleLayout, tileLayouts } from "./register-layouts.ts";

export function warpgroupObjection(warps: number): string | undefined {
  if (warps % limits.warpsPerWarpgroup === 0) return undefined;
  return `a warp reaches only a quarter of TMEM, so it takes a multiple of 4 warps, but there are ${warps}`;
}

/** Every instruction covers all the lanes of a block of rows, and whole cells. */
export function blockObjection(name: string, region: ResolvedRegion, facts: IndexFacts): string | undefined {
  const [row, column] = [region.shape.length - 2, region.shape.length - 1];
  const sizes = staticSizes(region);
  const block = rowsPerBlock(region.shape);
  if (sizes[row] % block !== 0) {
    return `${region.buffer.type} is reached in blocks of ${block} rows, but ${name} has ${sizes[row]}`;
  }
  const perCell = elementsPerCell(region.buffer.type);
  const start = facts.constant(region.offsets[column]);
  const half = region.shape[column] / 2;
  const staysInHalf =
    start !== undefined && Math.floor(start / half) === Math.floor((start + sizes[column] - 1) / half);
  if (asTmemBuffer(region.buffer.type).folded && sizes[column] < 2 * half && !staysInHalf)
    return `${name} must be all of a folded buffer's columns, or lie in one half at a constant offset`;
  if (sizes[column] % perCell !== 0 && (start ?? Number.NaN) + sizes[column] !== region.shape[column]) {
    return `a TMEM cell holds ${perCell} ${region.element} elements, but ${name} has ${sizes[column]} columns`;
  }
  return misalignment(name, region, row, block, facts) ?? misalignment(name, region, column, perCell, facts);
}

/** The layouts, over the buffer's axes, in which threads can load or store the region. Best first. */
function regionLayouts(region: ResolvedRegion, warps: number): RegisterLayout[] {
  const sizes = staticSizes(region);
  const [rows, columns] = sizes.slice(-2);
  const tiles = asTmemBuffer(region.buffer.type).scales
    ? [scaleLayout(rows, columns, warps)]
    : tileLayouts({
        rows,
        columns,
        elementBytes: CELL_BYTES / elementsPerCell(region.buffer.type),
        rowsPerBlock: rowsPerBlock(region.shape),
        warpgroups: warps / limits.warpsPerWarpgroup,
      });
  const leading = sizes.slice(0, -2);
  return tiles.map((tile) =>
    leading.reduceRight((layout, size) => layout.insertAxis(0).cover("register", 0, size), tile),
  );
}

/** A layout over the buffer's axes as one over the tensor's. A lone narrow column has no axis to pad. */
function onTensorAxes(
  layout: RegisterLayout,
  { region, tensorAxes }: TensorAccess,
  rank: number,
): RegisterLayout | undefined {
  const padsDroppedAxis = layout.extents.some((extent, axis) => extent > 1 && !region.kept.includes(axis));
  if (padsDroppedAxis) return undefined;
  return layout.mapDigits(rank, (digit) => ({ ...digit, axis: tensorAxes[region.kept.indexOf(digit.axis)] }));
}

/** The layouts that the tensor of a load or store may have, or why there is none. */
export function tensorLayouts(access: TensorAccess, rank: number, warps: number): RegisterLayout[] | string {
  const layouts = regionLayouts(access.region, warps).flatMap(
    (layout) => onTensorAxes(layout, access, rank) ?? [],
  );
  const [rows, columns] = staticSizes(access.region).slice(-2);
  return layouts.length > 0
    ? layouts
    : `no shape of tcgen05.ld or tcgen05.st covers ${rows}x${columns} ${access.region.element} elements`;
}
