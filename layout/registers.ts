/** Layouts of tensors: which element each register of each lane of each warp holds. */
import { gcd } from "../numerics/integers.ts";
import {
  along,
  coordinatesOf,
  type Digit,
  REPLICATED,
  replicated,
  sameDigits,
  sizeOf,
  without,
} from "./digits.ts";
import { Layout } from "./layout.ts";

export type RegisterInput = "register" | "lane" | "warp";
export type RegisterLayout = Layout<RegisterInput>;

export const LANES = 32;
/** The neighbours that a thread gets on a new axis: one vector of words. */
const LONGEST_RUN = 4;

export function registerLayout(
  rank: number,
  digits: Partial<Record<RegisterInput, readonly Digit[]>> = {},
): RegisterLayout {
  const { register = [], lane = [], warp = [] } = digits;
  return new Layout(rank, { register, lane, warp });
}

const knownOffsets = new WeakMap<RegisterLayout, readonly (readonly number[])[]>();

/** For each register, how far its element lies from that of the same thread's register 0. */
export function registerOffsets(layout: RegisterLayout): readonly (readonly number[])[] {
  const offsets = knownOffsets.get(layout) ?? offsetsOf(layout.digits.register, layout.rank);
  knownOffsets.set(layout, offsets);
  return offsets;
}

/** The coordinates of every number that `digits` can spell, in order. */
export function offsetsOf(digits: readonly Digit[], rank: number): number[][] {
  const count = digits.reduce((total, digit) => total * digit.size, 1);
  return Array.from({ length: count }, (_, index) => coordinatesOf(digits, index, rank));
}

/** The register whose element lies at `offset` from register 0's, if a thread holds that element. */
export function registerAt(layout: RegisterLayout, offset: readonly number[]): number | undefined {
  const rest = [...offset];
  let register = 0;
  let place = 1;
  for (const { size, axis, stride } of layout.digits.register) {
    const value = Math.floor(offset[axis] / stride) % size;
    rest[axis] -= value * stride;
    register += value * place;
    place *= size;
  }
  return rest.every((left) => left === 0) ? register : undefined;
}

/** Whether each thread starts at the same element in both, so that they differ only in their registers. */
export function sameThreads(a: RegisterLayout, b: RegisterLayout): boolean {
  return sameDigits(a.digits.lane, b.digits.lane) && sameDigits(a.digits.warp, b.digits.warp);
}

/** The layout of a tensor that was reduced along `axis`: the threads that shared a line all hold its result. */
export function removeAxis(layout: RegisterLayout, axis: number): RegisterLayout {
  return layout.mapDigits(layout.rank - 1, (digit, input) => {
    if (digit.axis !== axis) return digit.axis < axis ? digit : { ...digit, axis: digit.axis - 1 };
    return input === "register" ? [] : replicated(digit.size);
  });
}

/** A layout that `removeAxis` turns into this one: threads that hold copies divide the new axis, as far as it reaches. */
export function addAxis(layout: RegisterLayout, axis: number, extent: number): RegisterLayout {
  const inserted = layout.insertAxis(axis);
  const [lane, warp] = [inserted.digits.lane, inserted.digits.warp];
  const copies = sizeOf([...lane, ...warp].filter((digit) => digit.axis === REPLICATED));
  const run = gcd(Math.ceil(extent / copies), LONGEST_RUN);
  let stride = run;
  const divide = (digit: Digit): Digit[] => {
    if (digit.axis !== REPLICATED) return [digit];
    const size = gcd(digit.size, Math.ceil(extent / stride));
    stride *= size;
    return [along(axis, size, stride / size), replicated(digit.size / size)];
  };
  return inserted
    .with({
      register: [along(axis, run, 1), ...inserted.digits.register],
      lane: lane.flatMap(divide),
      warp: warp.flatMap(divide),
    })
    .cover("register", axis, extent);
}

/** The distance along `axis` after which the same threads hold the elements again. */
export function threadPeriod(layout: RegisterLayout, axis: number): number {
  const top = layout.digitsAlong(axis).findLast((digit) => digit.input !== "register");
  return top ? top.stride * top.size : 1;
}

/** The same threads, with as many registers as it takes to cover `shape`. */
export function resize(layout: RegisterLayout, shape: readonly number[]): RegisterLayout {
  return shape.reduce((resized, extent, axis) => {
    const period = threadPeriod(resized, axis);
    const repeats = resized.extents[axis] / period;
    if (repeats === Math.ceil(extent / period)) return resized;
    const register = without(resized.digits.register, along(axis, repeats, period));
    return resized.with({ register }).cover("register", axis, extent);
  }, layout);
}

/** How many neighbouring elements along `axis` a thread holds, as a power of two. */
export function contiguousRun(layout: RegisterLayout, axis: number): number {
  let run = 1;
  while (without(layout.digits.register, along(axis, run * 2, 1))) run *= 2;
  return run;
}

/** The layout after each element has been cut into `parts` neighbours along `axis`. */
export function splitElements(layout: RegisterLayout, axis: number, parts: number): RegisterLayout {
  const scaled = layout.mapDigits(layout.rank, (digit) =>
    digit.axis === axis ? { ...digit, stride: digit.stride * parts } : digit,
  );
  return scaled.with({ register: [along(axis, parts, 1), ...scaled.digits.register] });
}

/** The inverse of `splitElements`, if every `parts` neighbours along `axis` are in one thread. */
export function joinElements(
  layout: RegisterLayout,
  axis: number,
  parts: number,
): RegisterLayout | undefined {
  const register = without(layout.digits.register, along(axis, parts, 1));
  if (!register) return undefined;
  return layout
    .with({ register })
    .mapDigits(layout.rank, (digit) =>
      digit.axis === axis ? { ...digit, stride: digit.stride / parts } : digit,
    );
}
