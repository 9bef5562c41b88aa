/** Iteration spaces whose points are independent, which become the axes of tensors. */
import { elementCount, i32 } from "tile-opt";
import { type Context, isLost, Restart } from "../context.ts";
import { Affine, Axis, least } from "../values/affine.ts";
import { all, compareIndices } from "../values/arithmetic.ts";
import { floorQuotient } from "../values/integers.ts";
import { renumbered } from "../values/renumbered.ts";
import { when } from "./branches.ts";
import { repeat } from "./loops.ts";

/** A loop that touches no fragment is done in pieces, of at most this many elements for each thread. */
const MOST_PER_THREAD = 64;
/** The same where the extent is a run-time value, so that a short one wastes little. */
const DYNAMIC_PER_THREAD = 8;

/** A longer vector would be spread over several threads, and reach a local array only through shared memory. */
const VECTOR_BITS = 128;

export interface Dimension {
  readonly extent: Affine;
  /** A constant that the extent never passes, such as that of a buffer on the chip which it runs along. */
  readonly limit?: number;
}

export interface Space {
  readonly dimensions: readonly Dimension[];
  /** Whether the body must see all the points at once. */
  readonly isWhole: boolean;
  /** Whether each thread runs all the points, as a vector. */
  readonly isPerThread?: boolean;
  /** Whether the first dimension runs along the lanes of tensor memory, so that thread i's mask holds for row i. */
  readonly isOnLanes?: boolean;
  /** The width of the elements of local arrays that such a body touches. */
  readonly localBits?: number;
}

/** How many lanes each dimension gets. A loop goes over the rest. */
function lanesOf(c: Context, { dimensions, isWhole }: Space): number[] {
  const threads = Math.max(32, c.position.team.count);
  const outer = (c.position.parallel ?? []).reduce((count, { extent }) => count * extent, 1);
  let room = (threads * MOST_PER_THREAD) / outer;
  const lanes = dimensions.toReversed().map(({ extent, limit }) => {
    const bound = Number(limit === undefined ? extent.range.max : least(extent.range.max, BigInt(limit)));
    const isKnown = extent.constant !== undefined || limit !== undefined;
    const most = isKnown ? room : room / (MOST_PER_THREAD / DYNAMIC_PER_THREAD);
    const count =
      (isWhole && isKnown) || bound <= most ? bound : 2 ** Math.max(0, Math.floor(Math.log2(most)));
    room /= count;
    return count;
  });
  return lanes.toReversed();
}

function pointsOf([first, ...rest]: readonly number[]): Affine[][] {
  if (first === undefined) return [[]];
  return Array.from({ length: first }, (_, i) =>
    pointsOf(rest).map((point) => [Affine.of(i), ...point]),
  ).flat();
}

export function inParallel(c: Context, space: Space, body: (position: readonly Affine[]) => void): void {
  const { dimensions, isPerThread } = space;
  if (dimensions.some(({ extent }) => extent.range.max <= 0n)) return;
  const { parallel, mask, vector, team } = c.position;
  const isOnLanes = space.isOnLanes && !isPerThread && dimensions[0].extent.equals(team.count);
  if (!parallel && !isPerThread && !isOnLanes) c.requireCollective("a parallel loop or a tile operator");
  const extents = dimensions.map(({ extent }) => extent.number ?? Number.NaN);
  if (isPerThread && elementCount(extents) * (space.localBits ?? 0) > VECTOR_BITS) {
    for (const position of pointsOf(extents)) body(position);
    return;
  }
  const lanes = lanesOf(c, space);
  // An axis is split in two where that makes `j // 2` or `j % 2` affine.
  const radices = lanes.map((count) => [count]);
  const made: Axis[] = [];

  function attempt(): void {
    const digits = radices.map((extents, dim) =>
      extents.map(
        (extent, at) =>
          new Axis(extent, (factor) => {
            radices[dim] = extents.toSpliced(at, 1, extent / factor, factor);
            throw new Restart(radices);
          }),
      ),
    );
    const axes = digits.flat().filter(({ extent }) => extent > 1);
    made.push(...axes);
    const enter = (position: readonly Affine[]): void => {
      const dim = position.length;
      if (dim < dimensions.length) {
        const { extent, limit = Infinity } = dimensions[dim];
        const fits = extent.range.max <= lanes[dim] || limit <= lanes[dim];
        if (!fits && extent.axes.length > 0)
          c.refuse("the extent of this parallel loop differs among lanes, and has no small bound");
        const pieces = fits
          ? Affine.of(1)
          : floorQuotient(c, extent.plus(lanes[dim] - 1), Affine.of(lanes[dim]), i32);
        repeat(c, pieces, (piece) =>
          enter([...position, piece.times(lanes[dim]).plus(Affine.position(digits[dim]))]),
        );
        return;
      }
      const inside = all(
        c,
        position.map((form, at) => compareIndices(c, "lt", form, dimensions[at].extent)),
      );
      const moved = isPerThread
        ? { vector: [...vector, ...axes] }
        : {
            parallel: [...(parallel ?? []), ...axes],
            mask: isOnLanes ? mask.map((part) => renumbered(c, part, team.axes, digits[0])) : mask,
          };
      c.moved(moved, () => when(c, inside, () => body(position)));
      for (const [cell, content] of c.cells) {
        if (!isLost(content) && content.axes.some((axis) => made.includes(axis)))
          c.cells.set(cell, {
            lost: "a parallel loop has set it, so its value depends on which thread ran which iteration",
          });
      }
    };
    enter([]);
  }
  c.retrying(radices, attempt);
}
