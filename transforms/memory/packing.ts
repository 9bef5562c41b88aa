/** Places buffers in a linear memory, so that those that are live together do not overlap. */
import { alignUp } from "../../numerics/integers.ts";

export interface Packable {
  readonly size: number;
  readonly alignment: number;
  /** The role that keeps it to itself. Items of two such roles may clash whatever their spans. */
  readonly owner?: object;
  /** Step numbers outside which it clashes with no other item. */
  readonly span: { readonly first: number; readonly last: number };
}

export interface Packing<T> {
  readonly offsets: ReadonlyMap<T, number>;
  readonly total: number;
}

interface Placed<T> {
  readonly item: T;
  readonly begin: number;
}

/** Placed items are filed by period, so that a long kernel's buffers meet only their neighbours. */
const STEPS_PER_PERIOD = 256;

/** Gives each item, in turn, the lowest offset that clears the earlier ones that it clashes with. */
function packInOrder<T extends Packable>(items: readonly T[], clash: (a: T, b: T) => boolean): Packing<T> {
  const offsets = new Map<T, number>();
  const periods: Placed<T>[][] = [];
  /** One item for each place that an owner uses. */
  const claims = new Map<object, Map<string, Placed<T>>>();
  let total = 0;
  for (const item of items) {
    const [first, last] = [item.span.first, item.span.last].map((step) =>
      Math.floor(step / STEPS_PER_PERIOD),
    );
    while (periods.length <= last) periods.push([]);
    const own = periods.slice(first, last + 1);
    const foreign = item.owner
      ? [...claims].flatMap(([owner, claim]) => (owner === item.owner ? [] : [...claim.values()]))
      : [];
    const obstacles = [...new Set([...own.flat(), ...foreign])].filter((other) => clash(item, other.item));
    let begin = 0;
    for (const obstacle of obstacles.sort((a, b) => a.begin - b.begin)) {
      if (begin + item.size <= obstacle.begin) break;
      begin = Math.max(begin, alignUp(obstacle.begin + obstacle.item.size, item.alignment));
    }
    const placed = { item, begin };
    for (const period of own) period.push(placed);
    if (item.owner)
      claims.set(item.owner, (claims.get(item.owner) ?? new Map()).set(`${begin} ${item.size}`, placed));
    offsets.set(item, begin);
    total = Math.max(total, begin + item.size);
  }
  return { offsets, total };
}

function* orders<T>(items: readonly T[]): Generator<T[]> {
  if (items.length === 0) yield [];
  for (const [i, item] of items.entries())
    for (const rest of orders(items.toSpliced(i, 1))) yield [item, ...rest];
}

/** The size of some items that all clash with each other, which no packing can beat. */
function sizeOfClique<T extends Packable>(items: readonly T[], clash: (a: T, b: T) => boolean): number {
  const clique: T[] = [];
  for (const item of items) if (clique.every((member) => clash(item, member))) clique.push(item);
  return clique.reduce((sum, { size }) => sum + size, 0);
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
  if (best.total <= capacity || sizeOfClique(widestFirst, clash) > capacity) return best;
  for (const order of items.length <= EXHAUSTIVE_ITEMS ? orders(items) : [items, items.toReversed()]) {
    if (best.total <= capacity) break;
    const packing = packInOrder(order, clash);
    if (packing.total < best.total) best = packing;
  }
  return best;
}
