/** What the compiler hands to the trace page, as JSON. */
import type { DigitsByInput, RegisterInput, SlabBytes } from "../../../layout/index.ts";

/** One entry for each line in all three lists. */
export interface Listing {
  readonly lines: readonly string[];
  /** Equal keys in two listings mean the same op, whatever the printer called its values. */
  readonly keys: readonly number[];
  /** The lines of the input that each came from: its own, then those of the calls that inlined it. */
  readonly origins: readonly (readonly number[])[];
}

export interface LayoutUse {
  readonly picture: number;
  readonly values: readonly string[];
}

export interface Stage {
  readonly name: string;
  readonly kind: "input" | "pass" | "ptx" | "dropped";
  /** The pass with its options, or why an attempt was dropped. */
  readonly detail: string;
  /** A stage that changed nothing shares the previous one's. */
  readonly listing: number;
  readonly milliseconds?: number;
  readonly failed?: boolean;
  readonly counts: readonly (readonly [name: string, count: number])[];
  /** Which of the `layouts` the IR has after this stage, and the values that have each. */
  readonly layouts: readonly LayoutUse[];
  /** Which of the `schedules` its run came to. That is empty if the run did not get so far. */
  readonly schedule: number;
}

export type LayoutPicture = { readonly type: string; readonly shape: readonly number[] } & (
  | { readonly kind: "registers"; readonly digits: DigitsByInput<RegisterInput> }
  | {
      readonly kind: "shared";
      readonly elementBytes: number;
      readonly slabBytes: SlabBytes;
      readonly wideChunks: boolean;
    }
);

export interface TimelineBar {
  readonly unit: string;
  readonly op: string;
  readonly start: number;
  readonly length: number;
  readonly origins: readonly number[];
}

/** One iteration of a loop, in cycles. */
export interface TimelinePicture {
  readonly title: string;
  readonly summary: string;
  readonly roles: readonly { readonly name: string; readonly bars: readonly TimelineBar[] }[];
}

export interface TraceData {
  readonly file: string;
  readonly source: readonly string[];
  readonly stages: readonly Stage[];
  readonly listings: readonly Listing[];
  readonly layouts: readonly LayoutPicture[];
  readonly schedules: readonly (readonly TimelinePicture[])[];
  readonly diagnostics: string;
}
