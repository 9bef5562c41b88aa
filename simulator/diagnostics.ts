/** What the simulator reports, and how it is printed. */

import { basename } from "node:path";

export interface SourcePosition {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

export interface SimLocation extends SourcePosition {
  /** The line of PTX. */
  readonly text: string;
  /** Where `.loc` says that the instruction came from. */
  readonly source?: SourcePosition;
  /** If all of that is in libraries, the calls that `source` leads to, outermost first. */
  readonly inlined?: readonly SourcePosition[];
}

export type SimDiagnosticKind =
  | "syntax"
  | "unsupported"
  | "limit"
  | "launch"
  | "race"
  | "fence"
  | "uninitialized"
  | "out-of-range"
  | "misaligned"
  | "barrier"
  | "divergence"
  | "illegal"
  | "tmem"
  | "exit"
  | "deadlock"
  | "trap"
  | "step-limit";

export interface SimNote {
  readonly message: string;
  readonly location?: SimLocation;
}

export interface SimDiagnostic {
  readonly severity: "error" | "warning";
  readonly kind: SimDiagnosticKind;
  readonly message: string;
  readonly location?: SimLocation;
  readonly notes: readonly SimNote[];
  /** The switch that sets this diagnostic's severity, if it has one. */
  readonly switch?: SwitchName;
}

export type SwitchLevel = "off" | "warning" | "error";

/** Rules of the ISA that working code is known to break. Each has its default level. */
export const SWITCHES = {
  "tcgen05-fence": "warning",
  "cp-async-proxy-fence": "warning",
  "cp-async-at-exit": "warning",
  "commit-in-flight": "warning",
  "mma-overwrites-operand": "warning",
  "cp-overwrites-scales": "warning",
  "warp-sync": "warning",
  "same-value-write": "warning",
  "warpgroup-release": "warning",
  "wgmma-fence-order": "warning",
  "wgmma-register-copy": "warning",
  "tma-store-overrun": "warning",
  "tma-store-at-exit": "warning",
  "tma-store-every-lane": "warning",
  "swizzle-alignment": "warning",
  "relaxed-cluster-barrier": "warning",
  "tmem-lane-bits": "warning",
  "tmem-load-in-flight": "warning",
  "unwritten-register": "warning",
  "zero-metadata": "warning",
  "tmem-base": "off",
  "tensormap-fence": "error",
  "unobserved-phase": "error",
  "unacquired-flag": "error",
  "mbarrier-init-fence": "error",
  "narrow-scope": "error",
  "pair-not-started": "error",
  "overwrite-proxy-fence": "error",
  uninitialized: "error",
} as const satisfies Record<string, SwitchLevel>;

export type SwitchName = keyof typeof SWITCHES;

/** The input is wrong in a way that ends the load or the run. */
export class SimulatorError extends Error {
  readonly diagnostic: SimDiagnostic;

  constructor(
    kind: SimDiagnosticKind,
    message: string,
    location?: SimLocation,
    notes: readonly SimNote[] = [],
  ) {
    super(message);
    this.diagnostic = { severity: "error", kind, message, location, notes };
  }
}

const SHOWN_COLUMNS = 140;

/** Such as ", by way of mainloop.hpp:310 > copy.hpp:58", or nothing. */
export function describeInlining({ inlined = [] }: SimLocation): string {
  const calls = inlined.map(({ file, line }) => `${basename(file)}:${line}`);
  return calls.length > 0 ? `, by way of ${calls.join(" > ")}` : "";
}

function formatEntry(label: string, message: string, location: SimLocation | undefined): string[] {
  if (!location) return [`${label}: ${message}`];
  const { file, line, column, text, source } = location;
  const start = column > SHOWN_COLUMNS - 40 ? column - 20 : 0;
  const cut = text.length > start + SHOWN_COLUMNS ? " ..." : "";
  const shown = text
    .slice(start, start + SHOWN_COLUMNS)
    .replace(/\p{Cc}/gu, " ")
    .trimEnd();
  const ptx = `${file}:${line}:${column}`;
  const heads = source
    ? [
        `${source.file}:${source.line}:${source.column}: ${label}: ${message}`,
        `${ptx}: note: in this PTX${describeInlining(location)}`,
      ]
    : [`${ptx}: ${label}: ${message}`];
  return [...heads, shown + cut, "^".padStart(column - start)];
}

/** `file:line:col: error: ...` with the line and a caret, then the notes. There is no final newline. */
export function formatSimDiagnostic(diagnostic: SimDiagnostic): string {
  const suffix = diagnostic.switch ? ` [${diagnostic.switch}]` : "";
  return [
    ...formatEntry(diagnostic.severity, diagnostic.message + suffix, diagnostic.location),
    ...diagnostic.notes.flatMap((note) => formatEntry("note", note.message, note.location)),
  ].join("\n");
}

export function hex(value: number): string {
  return `0x${(value < 0 ? value >>> 0 : value).toString(16)}`;
}

/** "3" or "0-3, 8". The numbers ascend. */
export function formatRanges(numbers: readonly number[]): string {
  const ranges: string[] = [];
  for (let first = 0, last = 0; first < numbers.length; first = ++last) {
    while (numbers[last + 1] === numbers[last] + 1) last++;
    ranges.push(first === last ? `${numbers[first]}` : `${numbers[first]}-${numbers[last]}`);
  }
  return ranges.join(", ");
}
