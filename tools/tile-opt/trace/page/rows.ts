import type { Listing } from "../data.ts";

export interface Row {
  readonly change: "kept" | "added" | "removed";
  /** In the listing that holds it. */
  readonly number: number;
  readonly text: string;
  readonly origins: readonly number[];
}

/** Wrapping counts one column for each character. */
export function withoutTabs(text: string): string {
  return text.replaceAll("\t", "    ");
}

function rowOf(listing: Listing, index: number, change: Row["change"]): Row {
  return {
    change,
    number: index + 1,
    text: withoutTabs(listing.lines[index]),
    origins: listing.origins[index],
  };
}

export function plainRows(listing: Listing): Row[] {
  return listing.lines.map((_, index) => rowOf(listing, index, "kept"));
}

/** The longest rising subsequence of `positions`, skipping gaps, as the indices that form it. */
function longestRising(positions: readonly (number | undefined)[]): Set<number> {
  const ends: { readonly index: number; readonly position: number }[] = [];
  const before = new Map<number, number | undefined>();
  for (const [index, position] of positions.entries()) {
    if (position === undefined) continue;
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (ends[middle].position < position) low = middle + 1;
      else high = middle;
    }
    before.set(index, ends[low - 1]?.index);
    ends[low] = { index, position };
  }
  const chosen = new Set<number>();
  for (let index = ends.at(-1)?.index; index !== undefined; index = before.get(index)) chosen.add(index);
  return chosen;
}

/** Keys are unique in a listing, so the lines that stay in order are the smallest diff. */
export function diffRows(before: Listing, after: Listing): Row[] {
  const oldIndex = new Map(before.keys.map((key, index) => [key, index]));
  const positions = after.keys.map((key) => oldIndex.get(key));
  const rows: Row[] = [];
  let [nextOld, nextNew] = [0, 0];
  const catchUp = (oldEnd: number, newEnd: number): void => {
    for (; nextOld < oldEnd; nextOld++) rows.push(rowOf(before, nextOld, "removed"));
    for (; nextNew < newEnd; nextNew++) rows.push(rowOf(after, nextNew, "added"));
  };
  for (const index of [...longestRising(positions)].reverse()) {
    catchUp(positions[index] ?? 0, index);
    rows.push(rowOf(after, nextNew++, "kept"));
    nextOld++;
  }
  catchUp(before.lines.length, after.lines.length);
  return rows;
}
