/** Which of a thread's registers each load or store moves. */

import * as arith from "../../../dialects/arith/index.ts";
import type { Value } from "../../../ir/index.ts";
import {
  along,
  type Digit,
  offsetsOf,
  type RegisterLayout,
  registerAt,
  without,
} from "../../../layout/index.ts";
import type { Direction } from "../../../layout/skew.ts";
import type { ThreadBuilder } from "../thread-builder.ts";
import type { Accessor, Address } from "./accessor.ts";

/** One instruction's worth of a thread's elements. */
export interface Group {
  /** Of its first element, from the thread's first. */
  readonly offset: readonly number[];
  readonly registers: readonly number[];
}

/** The register digits that tell one group from another. */
function startsOf(layout: RegisterLayout, inner: number | undefined, width: number): Digit[] {
  return without(layout.digits.register, along(inner ?? 0, width, 1)) ?? [];
}

function elementsOf(
  layout: RegisterLayout,
  inner: number | undefined,
  width: number,
): readonly (readonly number[])[] {
  return offsetsOf(width > 1 ? [along(inner ?? 0, width, 1)] : [], layout.rank);
}

export function groupsOf(layout: RegisterLayout, inner: number | undefined, width: number): Group[] {
  const elements = elementsOf(layout, inner, width);
  return offsetsOf(startsOf(layout, inner, width), layout.rank).map((offset) => ({
    offset,
    registers: registersAt(layout, offset, elements),
  }));
}

export function registersAt(
  layout: RegisterLayout,
  start: readonly number[],
  elements: readonly (readonly number[])[],
): number[] {
  return elements.map((element) => {
    const register = registerAt(
      layout,
      start.map((at, axis) => at + element[axis]),
    );
    if (register === undefined) throw new Error("an access reaches outside the thread's registers");
    return register;
  });
}

type Words = readonly Value[];

/** The widest groups in pairs, which some lanes take in the other order. */
export interface SkewedPairs {
  /** Each has the registers of two groups, and the addresses of two instructions. */
  readonly pairs: readonly { readonly groups: readonly number[][]; readonly addresses: readonly Address[] }[];
  /** From a pair's words by group to its words by instruction, or back. */
  swap(words: readonly Words[]): Words[];
}

/** Only where that saves bank conflicts. */
export function skewedPairs(
  t: ThreadBuilder,
  accessor: Accessor,
  direction: Direction,
): SkewedPairs | undefined {
  const { layout, inner, widest, window } = accessor;
  if (window.space !== "shared" || window.owner !== undefined || accessor.fits(widest) !== true)
    return undefined;
  const starts = startsOf(layout, inner, widest);
  const skew = accessor.skew(starts, widest, direction);
  const firsts = skew && without(starts, skew.step);
  if (!skew || !firsts) return undefined;

  const isSwapped = t.compare("ne", t.binary(arith.AndIOp, t.i32(t.lane), skew.laneMask), 0);
  const { axis, stride } = skew.step;
  const elements = elementsOf(layout, inner, widest);
  // The immediate stays, so that the pairs of one base share its select.
  const either = (own: Address, other: Address): Address => ({
    address: t.select(
      isSwapped,
      t.binary(arith.AddIOp, other.address, other.offset - own.offset),
      own.address,
    ),
    offset: own.offset,
  });
  return {
    pairs: offsetsOf(firsts, layout.rank).map((first) => {
      const places = [first, first.with(axis, first[axis] + stride)];
      const [earlier, later] = places.map((place) => accessor.address(place));
      return {
        groups: places.map((place) => registersAt(layout, place, elements)),
        addresses: [either(earlier, later), either(later, earlier)],
      };
    }),
    swap: (words) => words.map((own, i) => own.map((word, j) => t.select(isSwapped, words[1 - i][j], word))),
  };
}
