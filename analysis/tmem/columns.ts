/** How much of tensor memory a buffer takes. */

import { TmemBufferType } from "../../dialects/tmem/index.ts";
import { bitWidth, type Type } from "../../ir/index.ts";
import { CELL_BYTES, type TmemLayout, tmemLayout } from "./cells.ts";

/** The metadata of a sparse MMA is addressed by pairs of columns, which hold this many of its words. */
export const METADATA_UNIT = 4;

export function asTmemBuffer(type: Type): TmemBufferType {
  if (!TmemBufferType.is(type)) throw new TypeError(`${type} is not a TMEM buffer`);
  return type;
}

export function elementsPerCell(type: Type): number {
  const { element, unpacked } = asTmemBuffer(type);
  return unpacked ? 1 : (CELL_BYTES * 8) / bitWidth(element);
}

export function tmemLayoutOf(type: Type): TmemLayout {
  const { shape, scales, folded } = asTmemBuffer(type);
  return tmemLayout({ shape, elementBytes: CELL_BYTES / elementsPerCell(type), scales, folded });
}

export function tmemColumns(type: Type): number {
  return tmemLayoutOf(type).size("slot") / elementsPerCell(type);
}

/** What the buffer's first column must be a multiple of. The ISA names no rule; these are in common use. */
export function tmemColumnAlignment(type: Type): number {
  if (asTmemBuffer(type).scales) return 4;
  return tmemColumns(type) < 32 ? 8 : 32;
}
