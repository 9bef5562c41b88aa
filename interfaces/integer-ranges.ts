/** How an op says what it knows of the integers that it defines, and what passes can ask of them. */

import { defineInterface, type Operation, type Value } from "../ir/index.ts";
import type { IntegerRange } from "../numerics/ranges.ts";
import type { Index } from "./regions.ts";

export interface RangeContext {
  /** The ops around the one that is asked, innermost first. */
  readonly ancestors: readonly Operation[];
  of(index: Index): IntegerRange;
  /** Of a result or a block argument, as if it had no limit of bits. The analysis allows for wrapping. */
  set(value: Value, range: IntegerRange | undefined): void;
}

/** A wider range of an operand must never give a narrower one. Values that the op leaves unset may be anything. */
export const InfersRanges = defineInterface<(ranges: RangeContext) => void>("InfersRanges");

/** Inclusive, and read as signed. An end that a JavaScript number cannot hold exactly is infinite. */
export interface Range {
  readonly min: number;
  readonly max: number;
}

/** What can be proved of the indices of a function. */
export interface IndexFacts {
  /** A positive number that the index is a multiple of. */
  divisor(index: Index): number;
  range(index: Index): Range;
  constant(index: Index): number | undefined;
  producer(value: Value): Operation | undefined;
}
