/** Places buffers in a linear memory, so that those that are live together do not overlap. */

export interface Packable {
  readonly size: number;
  readonly alignment: number;
}

export interface Packing<T> {
  readonly offsets: ReadonlyMap<T, number>;
  readonly total: number;
}

export function alignUp(offset: number, alignment: number): number {
  return Math.ceil(offset / alignment) * alignment;
}

/** Gives each item, in turn, the lowest offset that clears the earlier ones that it clashes with. */
export function packInOrder<T extends Packable>(
  items: readonly T[],
  clash: (a: T, b: T) => boolean,
): Packing<T> {
  const placed: { readonly item: T; readonly begin: number }[] = [];
  let total = 0;
  for (const item of items) {
    let begin = 0;
    const obstacles = placed.filter((other) => clash(item, other.item)).sort((a, b) => a.begin - b.begin);
    for (const obstacle of obstacles) {
      if (begin + item.size <= obstacle.begin) break;
      begin = Math.max(begin, alignUp(obstacle.begin + obstacle.item.size, item.alignment));
    }
    placed.push({ item, begin });
    total = Math.max(total, begin + item.size);
  }
  return { offsets: new Map(placed.map(({ item, begin }) => [item, begin])), total };
}

function* orders<T>(items: readonly T[]): Generator<T[]> {
  if (items.length === 0) yield [];
  for (const [i, item] of items.entries())
    for (const rest of orders(items.toSpliced(i, 1))) yield [item, ...rest];
}

/** Up to this many items, every order is tried before giving up. */
const EXHAUSTIVE_ITEMS = 7;

/** Widest first, which is nearly always best. Other orders are tried only if that passes `capacity`. */
export function pack<T extends Packable>(
  items: readonly T[],
  clash: (a: T, b: T) => boolean,
  capacity: number,
): Packing<T> {
  const widestFirst = items.toSorted((a, b) => b.alignment - a.alignment || b.size - a.size);
  let best = packInOrder(widestFirst, clash);
  for (const order of items.length <= EXHAUSTIVE_ITEMS ? orders(items) : [items, items.toReversed()]) {
    if (best.total <= capacity) break;
    const packing = packInOrder(order, clash);
    if (packing.total < best.total) best = packing;
  }
  return best;
}
