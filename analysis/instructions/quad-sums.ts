import { layoutOf } from "../../dialects/tile/index.ts";
import type { TensorType } from "../../ir/index.ts";
import { sizeOf } from "../../layout/digits.ts";

/** An `mma.sync` of 16-bit factors sums over this many neighbouring lanes, and as many elements of each. */
export const QUAD = 4;

/** Whether `mma.sync` can sum along `dim` with every element where it is: whole quads hold parts of one line. */
export function quadsHoldLines(type: TensorType, dim: number): boolean {
  const layout = layoutOf(type);
  const { lane, register } = layout.digits;
  const firstAcross = lane.findIndex(({ axis }) => axis !== dim);
  const lanes = sizeOf(firstAcross < 0 ? lane : lane.slice(0, firstAcross));
  const elements = sizeOf(register.filter(({ axis }) => axis === dim));
  return lanes % QUAD === 0 && elements % QUAD === 0 && layout.extents[dim] === type.shape[dim];
}
