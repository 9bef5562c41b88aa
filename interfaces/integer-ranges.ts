/** What is known of integers. */
import type { Operation, Value } from "../ir/index.ts";
import type { Index } from "./regions.ts";

/** Inclusive, and read as signed. An end that is not known is infinite. */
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
