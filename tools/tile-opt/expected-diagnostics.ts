/** `--verify-diagnostics`: comments such as `// expected-error @+1 {{message}}` say what must be reported. */
import { type Diagnostic, fileLocation, type Location, sourcePosition } from "../../ir/index.ts";
import { escapeRegex, translatePosixRegex } from "../tile-filecheck/posix-regex.ts";
import { PatternSyntaxError } from "../tile-filecheck/source.ts";
import type { Chunk } from "./chunks.ts";

interface Expectation {
  readonly severity: string;
  /** Undefined for `@unknown`. */
  readonly line: number | undefined;
  readonly text: string;
  readonly isRegex: boolean;
  readonly location: Location;
}

const COMMENT =
  /expected-(error|note|remark|warning)(-re)? *(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$/;

function readExpectations({ file, text, firstLine }: Chunk): Expectation[] {
  const lines = text.split("\n");
  const comments = lines.map((line) => COMMENT.exec(line));
  const nearestCode = (from: number, step: number): number => {
    let at = from + step;
    while (comments[at]) at += step;
    return at;
  };
  return comments.flatMap((comment, index) => {
    if (!comment) return [];
    const [, severity, isRegex, where = "+0", expected] = comment;
    const direction = where === "above" ? -1 : where === "below" ? 1 : 0;
    const target = direction ? nearestCode(index, direction) : index + Number(where);
    const line = where === "unknown" ? undefined : firstLine + target;
    const location = fileLocation(file, firstLine + index, comment.index + 1);
    return [{ severity, line, text: expected, isRegex: isRegex !== undefined, location }];
  });
}

function matchesText({ text, isRegex }: Expectation, message: string): boolean {
  if (!isRegex) return message.includes(text);
  const parts = text.split(/\{\{(.*?)\}\}/);
  try {
    return new RegExp(
      parts.map((part, i) => (i % 2 ? `(?:${translatePosixRegex(part)})` : escapeRegex(part))).join(""),
    ).test(message);
  } catch (error) {
    if (error instanceof PatternSyntaxError) return false;
    throw error;
  }
}

interface Matching {
  readonly unexpected: readonly Diagnostic[];
  readonly unmet: readonly Expectation[];
}

/** Pairs what was reported with what the chunk expects. Notes need not be expected. */
export function matchExpectations(chunk: Chunk, reported: readonly Diagnostic[]): Matching {
  const expectations = readExpectations(chunk);
  const unmet = new Set(expectations);
  const meet = (severity: string, location: Location, message: string): boolean => {
    const position = sourcePosition(location);
    const line = position?.file === chunk.file ? position.line : undefined;
    const met = expectations.filter(
      (each) => each.severity === severity && each.line === line && matchesText(each, message),
    );
    unmet.delete(met.find((each) => unmet.has(each)) ?? met[0]);
    return met.length > 0;
  };
  const unexpected = reported.filter(({ severity, location, message, notes }) => {
    for (const note of notes) meet("note", note.location, note.message);
    return !meet(severity, location, message);
  });
  return { unexpected, unmet: [...unmet] };
}

/** The differences between what was reported and what the chunk expects, as errors. */
export function compareWithExpected(
  chunk: Chunk,
  reported: readonly Diagnostic[],
  onlyExpected: boolean,
): Diagnostic[] {
  const { unexpected, unmet } = matchExpectations(chunk, reported);
  const problem = (location: Location, message: string): Diagnostic => ({
    severity: "error",
    location,
    message,
    notes: [],
  });
  return [
    ...(onlyExpected ? [] : unexpected).map(({ severity, location, message }) =>
      problem(location, `unexpected ${severity}: ${message}`),
    ),
    ...unmet.map(({ severity, text, location }) =>
      problem(location, `expected ${severity} "${text}" was not produced`),
    ),
  ];
}
