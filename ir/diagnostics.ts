import { type Location, sourcePosition } from "./location.ts";

export type Severity = "error" | "warning" | "remark";

export interface Note {
  readonly location: Location;
  readonly message: string;
}

export interface Diagnostic extends Note {
  readonly severity: Severity;
  readonly notes: readonly Note[];
}

/** The input is wrong (exit status 1). */
export class DiagnosticError extends Error {
  override readonly name = "DiagnosticError";
  readonly diagnostics: readonly Diagnostic[];

  /** `further` holds independent errors that were found in the same run. */
  constructor(
    readonly location: Location,
    message: string,
    readonly notes: readonly Note[] = [],
    further: readonly Diagnostic[] = [],
  ) {
    super(message);
    this.diagnostics = [{ severity: "error", location, message, notes }, ...further];
  }
}

/** The command line is wrong, or a tool is missing (exit status 2). */
export class UsageError extends Error {
  override readonly name = "UsageError";
}

export type DiagnosticHandler = (diagnostic: Diagnostic) => void;

let currentHandler: DiagnosticHandler | undefined;

/** Runs the synchronous `work`, and gives `handler` the warnings and remarks that it emits. */
export function withDiagnosticHandler<T>(handler: DiagnosticHandler, work: () => T): T {
  const outer = currentHandler;
  currentHandler = handler;
  try {
    return work();
  } finally {
    currentHandler = outer;
  }
}

/** Goes to the innermost `withDiagnosticHandler`, and is dropped if there is none. */
export function emitDiagnostic(diagnostic: Diagnostic): void {
  currentHandler?.(diagnostic);
}

export function emitWarning(location: Location, message: string, notes: readonly Note[] = []): void {
  emitDiagnostic({ severity: "warning", location, message, notes });
}

export function emitRemark(location: Location, message: string, notes: readonly Note[] = []): void {
  emitDiagnostic({ severity: "remark", location, message, notes });
}

/** Gives the text of a file that a location names, if it is at hand. */
export type SourceLookup = (file: string) => string | undefined;

const EXCERPT_WIDTH = 240;

function excerpt(source: string, line: number, column: number): string {
  const text = source.split("\n", line)[line - 1]?.replace(/^\uFEFF|\r$/g, "");
  if (text === undefined) return "";
  const start = text.length > EXCERPT_WIDTH ? Math.max(0, column - EXCERPT_WIDTH / 2) : 0;
  const indent = text.slice(start, Math.max(0, column - 1)).replace(/[^\t]/gu, " ");
  return `${text.slice(start, start + EXCERPT_WIDTH)}\n${indent}^\n`;
}

function renderLine(label: string, { location, message }: Note, sourceOf?: SourceLookup): string {
  const position = sourcePosition(location);
  if (!position) return `${label}: ${message}\n`;
  const { file, line, column } = position;
  const source = sourceOf?.(file);
  const shown = source === undefined ? "" : excerpt(source, line, column);
  return `${file}:${line}:${column}: ${label}: ${message}\n${shown}`;
}

function callers(location: Location): Note[] {
  if (location.kind !== "callsite") return [];
  const { callee, caller } = location;
  return [...callers(callee), { location: caller, message: "called from" }, ...callers(caller)];
}

/** `file:line:col: error: ...`, the source line and a caret, then the notes. Ends in a newline. */
export function renderDiagnostic(diagnostic: Diagnostic, sourceOf?: SourceLookup): string {
  const notes = [...callers(diagnostic.location), ...diagnostic.notes];
  const lines = notes.map((note) => renderLine("note", note, sourceOf));
  return renderLine(diagnostic.severity, diagnostic, sourceOf) + lines.join("");
}

/** Insertions, deletions, substitutions and swaps of neighbours. */
function editDistance(a: string, b: string): number {
  let beforeLast: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      row[j] = Math.min(last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      if (swapped) row[j] = Math.min(row[j], beforeLast[j - 2] + 1);
    }
    [beforeLast, last] = [last, row];
  }
  return last[b.length];
}

/** `; did you mean 'x'?` for the nearest candidate, or nothing if none is near. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  let best: string | undefined;
  let limit = Math.max(1, Math.min(4, Math.floor(name.length / 3)));
  // Of equally near candidates the first wins, and an unfinished name is the likelier mistake.
  const finishes = (candidate: string): number => Number(candidate.startsWith(name));
  for (const candidate of [...candidates].sort((a, b) => finishes(b) - finishes(a))) {
    if (candidate === name || Math.abs(candidate.length - name.length) > limit) continue;
    const distance = editDistance(name.toLowerCase(), candidate.toLowerCase());
    if (distance > limit) continue;
    best = candidate;
    limit = distance - 1;
  }
  return best === undefined ? "" : `; did you mean '${best}'?`;
}
