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
}

export type LayoutPicture = { readonly type: string; readonly shape: readonly number[] } & (
  | { readonly kind: "registers"; readonly digits: DigitsByInput<RegisterInput> }
  | { readonly kind: "shared"; readonly elementBytes: number; readonly slabBytes: SlabBytes }
);

export interface TraceData {
  readonly file: string;
  readonly source: readonly string[];
  readonly stages: readonly Stage[];
  readonly listings: readonly Listing[];
  readonly layouts: readonly LayoutPicture[];
  readonly diagnostics: string;
}
