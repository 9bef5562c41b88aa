/** What instructions ask of where a region starts. */

import type { ResolvedRegion } from "../../dialects/tile/index.ts";
import { sharedLayoutChoices } from "../../dialects/tile/shared-layout.ts";
import { bitWidth } from "../../ir/index.ts";
import type { SharedLayout } from "../../layout/index.ts";
import type { IndexFacts } from "../index-facts.ts";

export function bytesPerElement({ element }: ResolvedRegion): number {
  return bitWidth(element) / 8;
}

/** The sizes of a region that a verifier has found to be static. */
export function staticSizes({ sizes }: ResolvedRegion): number[] {
  return sizes.map((size) => (typeof size === "number" ? size : Number.NaN));
}

/** Says so if the region's offset on an axis is not provably a multiple of `multiple` elements. */
export function misalignment(
  name: string,
  region: ResolvedRegion,
  axis: number,
  multiple: number,
  facts: IndexFacts,
): string | undefined {
  const offset = region.offsets[axis];
  const known = facts.constant(offset);
  if ((known ?? facts.divisor(offset)) % multiple === 0) return undefined;
  const found = known === undefined ? "is not provably" : `is ${known}, not`;
  return `the offset of ${name} on axis ${axis} ${found} a multiple of ${multiple}`;
}

/** Nothing if some layout that the buffer may get will do; otherwise what is wrong with the best one. */
export function objectionToEveryLayout(
  { buffer }: ResolvedRegion,
  objection: (layout: SharedLayout) => string | undefined,
): string | undefined {
  const objections = sharedLayoutChoices(buffer.type).map(objection);
  return objections.includes(undefined) ? undefined : objections[0];
}
