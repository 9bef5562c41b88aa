/** What tile-server and its client send each other, as frames. */

import { type Diagnostic, type Location, sourcePosition } from "../../ir/index.ts";
import type { SimDiagnostic, SimNote } from "../../simulator/diagnostics.ts";
import { describeInlining } from "../../simulator/diagnostics.ts";

export interface Request {
  readonly id: number;
  /** A key of the table in requests.ts. */
  readonly name: string;
  readonly parameters: unknown;
  /** The client's current values of the variables that the compiler reads; null for one that is not set. */
  readonly environment: Readonly<Record<string, string | null>>;
  /** Where in the disk cache to keep the answer, so that the client finds it next time without asking. */
  readonly cacheKey?: string;
}

export interface Message {
  readonly message: string;
  readonly file?: string;
  readonly line?: number;
  readonly column?: number;
  /** The line to quote, where the client cannot read the file. */
  readonly text?: string;
}

export interface Report extends Message {
  readonly severity: "error" | "warning" | "remark";
  /** What sort of fault the simulator found. The compiler's diagnostics have none. */
  readonly kind?: string;
  readonly notes: readonly Message[];
}

export interface Failure {
  readonly kind: "compile" | "simulation" | "launch" | "usage" | "internal";
  readonly message: string;
  readonly diagnostics: readonly Report[];
}

/** Any number of diagnostics, each as soon as it is known, and then a result or a failure. */
export type Reply = { readonly id: number } & (
  | { readonly diagnostic: Report }
  | { readonly result: unknown }
  | { readonly failure: Failure }
);

export interface RequestContext {
  /** Sends a warning or a remark now. */
  report(diagnostic: Report): void;
}

function located(message: string, location: Location): Message {
  const { file, line, column } = sourcePosition(location) ?? {};
  return { message, file, line, column };
}

function callers(location: Location): Message[] {
  if (location.kind !== "callsite") return [];
  const { callee, caller } = location;
  return [...callers(callee), located("called from", caller), ...callers(caller)];
}

export function compilerReport({ severity, message, location, notes }: Diagnostic): Report {
  return {
    severity,
    ...located(message, location),
    notes: [...callers(location), ...notes.map((note) => located(note.message, note.location))],
  };
}

/** At the user's line where the PTX names one, and else in the PTX. */
const SHOWN_COLUMNS = 200;

function inSource({ message, location }: SimNote): Message {
  if (location?.source) return { message: message + describeInlining(location), ...location.source };
  return {
    message,
    file: location?.file,
    line: location?.line,
    column: location?.column,
    text: location?.text,
  };
}

export function simulatorReport(diagnostic: SimDiagnostic): Report {
  const { severity, kind, location, notes } = diagnostic;
  const message = diagnostic.message + (diagnostic.switch ? ` [${diagnostic.switch}]` : "");
  const instruction = location?.source
    ? [
        {
          message: `the instruction is '${location.text.trim().slice(0, SHOWN_COLUMNS)}'${describeInlining(location)}`,
        },
      ]
    : [];
  return {
    severity,
    kind,
    ...inSource({ message, location: location && { ...location, inlined: [] } }),
    notes: [...instruction, ...notes.map(inSource)],
  };
}
