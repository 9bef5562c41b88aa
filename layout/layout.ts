/**
 * A layout says which element of a tile lives at each place in the hardware.
 *
 * A place has named inputs: (register, lane, warp) for a tensor, an offset for shared memory, (lane,
 * column) for tensor memory. Each input is read as a mixed-radix number, least significant digit first,
 * and each digit moves along one axis of the tile. The element is the sum of those moves. Here a 4x6 tile
 * is spread over four lanes with six registers each:
 *
 *     register = [2 along axis 1 by 1, 3 along axis 1 by 2]    which coalesces to [6 along axis 1 by 1]
 *     lane     = [4 along axis 0 by 1]                         lane l holds row l
 *
 * and here each lane holds pairs from two rows, less two columns that the 4x6 tile does not have:
 *
 *     register = [2 along 1 by 1, 2 along 0 by 2, 2 along 1 by 4]      lanes:  0 0 1 1 0 0 | 1 1
 *     lane     = [2 along 1 by 2, 2 along 0 by 1]                              2 2 3 3 2 2 | 3 3
 *                                                                              0 0 1 1 0 0 | 1 1
 *                                                                              2 2 3 3 2 2 | 3 3
 *
 * Laws. On each axis the digits, sorted by stride, count 0, 1, 2, ... with no gap and no overlap, so every
 * coordinate below `extents` has exactly one place, apart from replicated digits. The map is additive: an
 * element's coordinates are a per-thread part plus a per-register constant. Sizes need not be powers of
 * two. A layout may cover more than its tile; the excess is padding, which its users mask.
 *
 * A layout cannot express a map that mixes two inputs into one coordinate bit, such as a diagonal. The one
 * such map that the hardware needs, the shared-memory swizzle, is applied to the offset afterwards.
 */
import {
  along,
  coalesce,
  coordinatesOf,
  type Digit,
  product,
  REPLICATED,
  replicated,
  sameDigits,
  sizeOf,
} from "./digits.ts";

export type DigitsByInput<Input extends string> = Readonly<Record<Input, readonly Digit[]>>;

/** A digit, with the input that it belongs to and the value of one step of it in that input. */
export interface PlacedDigit<Input extends string> extends Digit {
  readonly input: Input;
  readonly place: number;
}

export class Layout<Input extends string> {
  readonly rank: number;
  readonly digits: DigitsByInput<Input>;
  readonly inputs: readonly Input[];
  #digitsAlong: Map<number, readonly PlacedDigit<Input>[]> | undefined;

  constructor(rank: number, digits: DigitsByInput<Input>) {
    this.rank = rank;
    this.inputs = Object.keys(digits) as Input[];
    this.digits = this.byInput((input) => coalesce(digits[input]));
  }

  size(input: Input): number {
    return sizeOf(this.digits[input]);
  }

  /** The digits that move along `axis`, by rising stride. */
  digitsAlong(axis: number): readonly PlacedDigit<Input>[] {
    this.#digitsAlong ??= new Map();
    const known = this.#digitsAlong.get(axis);
    if (known) return known;
    const found: PlacedDigit<Input>[] = [];
    for (const input of this.inputs) {
      let place = 1;
      for (const digit of this.digits[input]) {
        if (digit.axis === axis) found.push({ size: digit.size, axis, stride: digit.stride, input, place });
        place *= digit.size;
      }
    }
    found.sort((a, b) => a.stride - b.stride);
    this.#digitsAlong.set(axis, found);
    return found;
  }

  /** How far the layout reaches on each axis, padding included. */
  get extents(): number[] {
    const extents: number[] = [];
    for (let axis = 0; axis < this.rank; axis++) extents.push(this.#extent(axis));
    return extents;
  }

  #extent(axis: number): number {
    const { inputs } = this;
    let extent = 1;
    for (let i = 0; i < inputs.length; i++) {
      const digits = this.digits[inputs[i]];
      for (let j = 0; j < digits.length; j++) if (digits[j].axis === axis) extent *= digits[j].size;
    }
    return extent;
  }

  /** Why the digits break the layout laws, if they do. */
  get flaw(): string | undefined {
    for (const { size, axis } of this.inputs.flatMap((input) => this.digits[input])) {
      if (!Number.isInteger(size) || size < 1) return `a digit has size ${size}`;
      if (axis < REPLICATED || axis >= this.rank) return `axis ${axis} is not one of its ${this.rank} axes`;
    }
    for (let axis = 0; axis < this.rank; axis++) {
      let next = 1;
      for (const { size, stride } of this.digitsAlong(axis)) {
        if (stride !== next)
          return `axis ${axis} has a digit of stride ${stride} where stride ${next} comes next`;
        next *= size;
      }
    }
    return undefined;
  }

  /** The element at a place. Inputs that are left out count as zero. */
  apply(place: Partial<Record<Input, number>>): number[] {
    const parts = this.inputs.map((input) => coordinatesOf(this.digits[input], place[input] ?? 0, this.rank));
    return Array.from({ length: this.rank }, (_, axis) => parts.reduce((sum, part) => sum + part[axis], 0));
  }

  /** The first place that holds an element: the inverse of `apply`. */
  locate(coordinates: readonly number[]): Record<Input, number> {
    return this.byInput((input) => {
      let index = 0;
      let place = 1;
      for (const { size, axis, stride } of this.digits[input]) {
        if (axis !== REPLICATED) index += (Math.floor(coordinates[axis] / stride) % size) * place;
        place *= size;
      }
      return index;
    });
  }

  equals(other: Layout<Input>): boolean {
    return (
      this.rank === other.rank &&
      this.inputs.every((input) => sameDigits(this.digits[input], other.digits[input]))
    );
  }

  with(changes: Partial<DigitsByInput<Input>>): Layout<Input> {
    return new Layout(
      this.rank,
      this.byInput((input) => changes[input] ?? this.digits[input]),
    );
  }

  mapDigits(rank: number, change: (digit: Digit, input: Input) => Digit | readonly Digit[]): Layout<Input> {
    return new Layout(
      rank,
      this.byInput((input) =>
        this.digits[input].flatMap((digit) => (digit.axis === REPLICATED ? digit : change(digit, input))),
      ),
    );
  }

  /** Puts `count` copies of the whole layout side by side along `axis`, told apart by a new top digit. */
  repeat(input: Input, axis: number, count: number): Layout<Input> {
    return this.appended(input, along(axis, count, this.#extent(axis)));
  }

  /** Repeats along `axis` as often as it takes to reach `extent`. */
  cover(input: Input, axis: number, extent: number): Layout<Input> {
    return this.repeat(input, axis, Math.max(1, Math.ceil(extent / this.#extent(axis))));
  }

  /** Gives `input` a new top digit whose `count` values all hold the same elements. */
  replicate(input: Input, count: number): Layout<Input> {
    return this.appended(input, replicated(count));
  }

  /** The same places, with axis `i` of the result being axis `order[i]` of this layout. */
  permute(order: readonly number[]): Layout<Input> {
    return this.mapDigits(this.rank, (digit) => ({ ...digit, axis: order.indexOf(digit.axis) }));
  }

  /** Inserts an axis of extent 1. */
  insertAxis(axis: number): Layout<Input> {
    return this.mapDigits(this.rank + 1, (digit) =>
      digit.axis < axis ? digit : { ...digit, axis: digit.axis + 1 },
    );
  }

  /** The same places for a tile whose elements, in row-major order, are regrouped from `from` into `to`. */
  reshape(from: readonly number[], to: readonly number[]): Layout<Input> | undefined {
    const extents = this.extents;
    const groups = matchingAxisGroups(from, to);
    let possible = true;
    const reshaped = this.mapDigits(to.length, (digit) => {
      const group = groups.find(({ source }) => source.includes(digit.axis));
      // Padding is harmless only on a group's outermost axis, where it stays beyond the last element.
      const padsInside = group?.source.slice(1).some((axis) => extents[axis] !== from[axis]);
      const inner = product(
        group?.source.filter((axis) => axis > digit.axis).map((axis) => from[axis]) ?? [],
      );
      const pieces = group && !padsInside && spread(digit.size, digit.stride * inner, group.target, to);
      possible &&= Boolean(pieces);
      return pieces || [];
    });
    return possible && !reshaped.flaw ? reshaped : undefined;
  }

  private appended(input: Input, digit: Digit): Layout<Input> {
    if (digit.size === 1) return this;
    return new Layout(
      this.rank,
      this.byInput((name) => (name === input ? [...this.digits[name], digit] : this.digits[name])),
    );
  }

  private byInput<T>(make: (input: Input) => T): Record<Input, T> {
    const record: Partial<Record<Input, T>> = {};
    const { inputs } = this;
    for (let i = 0; i < inputs.length; i++) record[inputs[i]] = make(inputs[i]);
    return record as Record<Input, T>;
  }
}

/** The shortest runs of axes that hold the same elements in both shapes. Axes of extent 1 are in no run. */
function matchingAxisGroups(
  from: readonly number[],
  to: readonly number[],
): { source: number[]; target: number[] }[] {
  const longAxes = (shape: readonly number[]): number[] =>
    [...shape.keys()].filter((axis) => shape[axis] > 1);
  const [sources, targets] = [longAxes(from), longAxes(to)];
  const groups: { source: number[]; target: number[] }[] = [];
  while (sources.length > 0 && targets.length > 0) {
    const group = { source: sources.splice(0, 1), target: targets.splice(0, 1) };
    for (;;) {
      const gap =
        product(group.source.map((axis) => from[axis])) - product(group.target.map((axis) => to[axis]));
      const next = gap < 0 ? sources.shift() : gap > 0 ? targets.shift() : undefined;
      if (next === undefined) break;
      (gap < 0 ? group.source : group.target).push(next);
    }
    groups.push(group);
  }
  return groups;
}

/** A digit of a row-major flat index, as digits along `axes` of `shape`, if it divides among them evenly. */
function spread(
  size: number,
  stride: number,
  axes: readonly number[],
  shape: readonly number[],
): Digit[] | undefined {
  const axis = axes[axes.length - 1];
  const outer = axes.slice(0, -1);
  if (outer.length === 0) return [along(axis, size, stride)];
  if (stride % shape[axis] === 0) return spread(size, stride / shape[axis], outer, shape);
  if (shape[axis] % (stride * size) === 0) return [along(axis, size, stride)];
  const here = shape[axis] / stride;
  if (!Number.isInteger(here) || size % here !== 0) return undefined;
  const rest = spread(size / here, 1, outer, shape);
  return rest && [along(axis, here, stride), ...rest];
}
