/** Lists of digits: the pieces that a layout is made of. See `layout.ts` for the picture. */

/** The axis of a digit that moves nowhere, so that all its values name the same element. */
export const REPLICATED = -1;

/** One place of a mixed-radix number: each of its `size` values moves `stride` further along `axis`. */
export interface Digit {
  readonly size: number;
  readonly axis: number;
  readonly stride: number;
}

export function along(axis: number, size: number, stride: number): Digit {
  return { size, axis, stride };
}

export function replicated(size: number): Digit {
  return { size, axis: REPLICATED, stride: 0 };
}

export function product(values: readonly number[]): number {
  return values.reduce((total, value) => total * value, 1);
}

/** How many numbers the digits can spell. */
export function sizeOf(digits: readonly Digit[]): number {
  return digits.reduce((total, digit) => total * digit.size, 1);
}

/** The shortest list that spells the same map, so that equal maps have equal lists. */
export function coalesce(digits: readonly Digit[]): Digit[] {
  const merged: Digit[] = [];
  for (let i = 0; i < digits.length; i++) {
    const digit = digits[i];
    if (digit.size === 1) continue;
    const last = merged.at(-1);
    if (last?.axis === digit.axis && last.stride * last.size === digit.stride) {
      merged[merged.length - 1] = along(last.axis, last.size * digit.size, last.stride);
    } else merged.push(digit);
  }
  return merged;
}

export function sameDigits(a: readonly Digit[], b: readonly Digit[]): boolean {
  return (
    a.length === b.length &&
    a.every(({ size, axis, stride }, i) => size === b[i].size && axis === b[i].axis && stride === b[i].stride)
  );
}

/** Where the number `index` points, as `rank` coordinates. */
export function coordinatesOf(digits: readonly Digit[], index: number, rank: number): number[] {
  const coordinates = new Array<number>(rank).fill(0);
  let rest = index;
  for (const { size, axis, stride } of digits) {
    if (axis !== REPLICATED) coordinates[axis] += (rest % size) * stride;
    rest = Math.floor(rest / size);
  }
  return coordinates;
}

/** The digits of `index % size` and of `index / size`, if `size` cuts the list evenly. */
export function splitAt(digits: readonly Digit[], size: number): [Digit[], Digit[]] | undefined {
  const low: Digit[] = [];
  const high = [...digits];
  for (let wanted = size; wanted > 1; ) {
    const digit = high.shift();
    if (!digit) return undefined;
    if (wanted % digit.size === 0) {
      low.push(digit);
      wanted /= digit.size;
    } else if (digit.size % wanted === 0) {
      low.push({ ...digit, size: wanted });
      high.unshift({ ...digit, size: digit.size / wanted, stride: digit.stride * wanted });
      wanted = 1;
    } else return undefined;
  }
  return [low, high];
}

/** The digits that are left once `part` is taken out of them, if they hold all of it. */
export function without(digits: readonly Digit[], part: Digit): Digit[] | undefined {
  if (part.size === 1) return [...digits];
  const at = digits.findIndex(
    ({ size, axis, stride }) => axis === part.axis && stride <= part.stride && part.stride < stride * size,
  );
  if (at < 0 || part.stride % digits[at].stride !== 0) return undefined;
  const holder = digits[at];
  const below = part.stride / holder.stride;
  if (holder.size % below !== 0) return undefined;
  const available = holder.size / below;
  const taken = Math.min(available, part.size);
  if (available % taken !== 0 || part.size % taken !== 0) return undefined;
  const pieces = [{ ...holder, size: below }, along(holder.axis, available / taken, part.stride * taken)];
  const rest = digits.toSpliced(at, 1, ...pieces.filter((piece) => piece.size > 1));
  return without(rest, along(part.axis, part.size / taken, part.stride * taken));
}
