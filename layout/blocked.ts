/** The layout of a tensor that no instruction constrains: wide, coalesced accesses and little padding. */
import { memoized } from "./memoized.ts";
import { LANES, type RegisterLayout, registerLayout } from "./registers.ts";
import { LINE_BYTES } from "./shared.ts";

export interface BlockedOptions {
  readonly warps: number;
  /** The size of an element in memory. */
  readonly elementBytes: number;
  /** The most that one access can move, if alignment allows less than the widest. */
  readonly accessBytes?: number;
  /** An axis that is not to be split over warps. */
  readonly wholeAxis?: number;
  /** The axes from slowest to fastest in memory. The default is row-major. */
  readonly order?: readonly number[];
}

/** The most that one thread loads or stores with one instruction. */
export const WIDEST_ACCESS_BYTES = 16;
const SECTOR_BYTES = 32;

export const blockedLayout = memoized(cheapestBlocked);

function cheapestBlocked(shape: readonly number[], options: BlockedOptions): RegisterLayout {
  const { warps, elementBytes, accessBytes = WIDEST_ACCESS_BYTES, order = [...shape.keys()] } = options;
  const inner = order.at(-1);
  if (inner === undefined) return registerLayout(0).replicate("lane", LANES).replicate("warp", warps);

  let best = { layout: registerLayout(0), cost: Number.POSITIVE_INFINITY };
  for (let run = Math.max(1, accessBytes / elementBytes); run >= 1; run /= 2) {
    // A run that straddles the end of a row could only be moved element by element.
    if (shape[inner] % run !== 0) continue;
    for (let lanes = LANES; lanes >= (shape.length > 1 ? 1 : LANES); lanes /= 2) {
      const layout = deal(shape, order, run, lanes, options);
      const span = run * lanes >= shape[inner] ? LINE_BYTES : run * lanes * elementBytes;
      const scatter = span < SECTOR_BYTES ? SECTOR_BYTES / span + 0.2 : span < LINE_BYTES ? 1.2 : 1;
      const cost = layout.size("register") * (1 + 1 / run) * scatter;
      if (cost < best.cost) best = { layout, cost };
    }
  }
  return best.layout;
}

/** Deals out `run` neighbours to each of `innerLanes` lanes, then the other lanes, the warps and the registers. */
function deal(
  shape: readonly number[],
  order: readonly number[],
  run: number,
  innerLanes: number,
  { warps, wholeAxis }: BlockedOptions,
): RegisterLayout {
  const [inner, ...outer] = order.toReversed();
  let layout = registerLayout(shape.length).repeat("register", inner, run).repeat("lane", inner, innerLanes);
  for (let lanes = innerLanes; lanes < LANES; lanes *= 2) {
    layout = layout.repeat("lane", leastPadded(layout, shape, outer, 2), 2);
  }
  // Warps go to the outer axes where they can, so that reducing a row needs no exchange between warps.
  const warpAxes = [...outer, inner].filter((axis) => axis !== wholeAxis);
  for (const factor of primeFactors(warps)) {
    layout =
      warpAxes.length === 0
        ? layout.replicate("warp", factor)
        : layout.repeat("warp", leastPadded(layout, shape, warpAxes, factor), factor);
  }
  return [inner, ...outer].reduce((covered, axis) => covered.cover("register", axis, shape[axis]), layout);
}

/** The first of `axes` on which `factor` more threads save the most registers. */
function leastPadded(
  layout: RegisterLayout,
  shape: readonly number[],
  axes: readonly number[],
  factor: number,
): number {
  const extents = layout.extents;
  const saving = (axis: number): number =>
    Math.ceil(shape[axis] / extents[axis]) / Math.ceil(shape[axis] / (extents[axis] * factor));
  return axes.reduce((best, axis) => (saving(axis) > saving(best) ? axis : best));
}

export function primeFactors(value: number): number[] {
  for (let factor = 2; factor <= value; factor++) {
    if (value % factor === 0) return [factor, ...primeFactors(value / factor)];
  }
  return [];
}
