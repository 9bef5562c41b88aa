/** What loading or storing a tensor costs one warp, by its layout. */
import { WIDEST_ACCESS_BYTES } from "./blocked.ts";
import { REPLICATED, sizeOf } from "./digits.ts";
import { CYCLES, wordsOf } from "./exchange.ts";
import { planMatrices } from "./matrices.ts";
import { contiguousRun, type RegisterLayout } from "./registers.ts";
import { LINE_BYTES } from "./shared.ts";

export interface Memory {
  readonly elementBytes: number;
  readonly isShared: boolean;
  /** Whether neighbours along the tensor's last axis are neighbours in memory. */
  readonly isContiguous: boolean;
}

export function accessCycles(
  layout: RegisterLayout,
  { elementBytes, isShared, isContiguous }: Memory,
): number {
  const inner = layout.rank - 1;
  const words = wordsOf(layout, 8 * elementBytes);
  if (inner < 0 || (isShared && isContiguous && planMatrices(layout, inner, elementBytes)))
    return words * CYCLES.word;
  const pitch = isContiguous ? elementBytes : LINE_BYTES;
  const run = Math.min(contiguousRun(layout, inner), Math.ceil(WIDEST_ACCESS_BYTES / pitch));
  const instructions = layout.size("register") / run;
  // Each line that an instruction touches takes a cycle. Swizzles let four lines of shared memory share one.
  const apart = layout.digits.lane.filter(({ axis }) => axis !== REPLICATED && axis !== inner);
  const lines = layout
    .digitsAlong(inner)
    .filter(({ input }) => input === "lane")
    .reduce(
      (count, { size, stride }) => count * Math.min(size, Math.ceil((size * stride * pitch) / LINE_BYTES)),
      sizeOf(apart),
    );
  return Math.max(words, instructions * Math.ceil(isShared ? lines / 4 : lines)) * CYCLES.word;
}
