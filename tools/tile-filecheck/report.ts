/** What a failed check prints. */
import type { Directive } from "./directives.ts";
import { knownText, type Span, type Variables } from "./pattern.ts";
import type { Source } from "./source.ts";

export interface InputNote {
  readonly offset: number;
  readonly text: string;
}

export interface Failure {
  readonly directive: Directive;
  readonly message: string;
  readonly notes: readonly InputNote[];
}

const NEAR_MISS_WINDOW = 20_000;

function trigrams(text: string): Set<string> {
  return new Set(Array.from({ length: text.length - 2 }, (_, at) => text.slice(at, at + 3)));
}

/** The start of the line that holds most of the pattern's known text, if it holds a fair share. */
function findNearMiss(fragments: readonly string[], input: Source, within: Span): number | undefined {
  const wanted = [...new Set(fragments.flatMap((fragment) => [...trigrams(fragment)]))];
  const window = input.text.slice(within.start, Math.min(within.end, within.start + NEAR_MISS_WINDOW));
  let best: number | undefined;
  let bestShared = wanted.length / 4;
  for (const line of window.matchAll(/\S.*/g)) {
    const shared = wanted.filter((trigram) => line[0].includes(trigram)).length;
    if (shared <= bestShared) continue;
    bestShared = shared;
    best = within.start + line.index;
  }
  return best;
}

export function describeMiss(
  directive: Directive,
  input: Source,
  within: Span,
  variables: Variables,
): InputNote[] {
  const skippedBlank = input.text.slice(within.start, within.end).search(/\S/);
  const offset = within.start + Math.max(skippedBlank, 0);
  const notes: InputNote[] = [{ offset, text: "scanning from here" }];
  const fragments = directive.pieces.map((piece) => {
    const text = knownText(piece, variables);
    if (text !== undefined && piece.kind !== "text") {
      notes.push({
        offset,
        text: `with ${piece.kind === "use" ? `"${piece.name}"` : "a number"} equal to "${text}"`,
      });
    }
    return text ?? "";
  });
  const nearMiss = findNearMiss(fragments, input, within);
  return nearMiss === undefined
    ? notes
    : [...notes, { offset: nearMiss, text: "possible intended match here" }];
}

export function formatFailure({ directive, message, notes }: Failure, input: Source): string {
  const error = directive.source.describe(directive.offset, "error", `${directive.name}: ${message}`);
  return error + notes.map((note) => input.describe(note.offset, "note", note.text)).join("");
}

/** The input's numbered lines, within `context` lines of a failure's notes, which are marked. */
export function dumpInput(input: Source, failures: readonly Failure[], context: number): string {
  const marked = failures.flatMap((failure) => failure.notes.map((note) => input.lineOf(note.offset)));
  const isShown = (line: number): boolean =>
    context === Number.POSITIVE_INFINITY || marked.some((mark) => Math.abs(mark - line) <= context);
  const rows = input.text.split("\n").flatMap((text, index) => {
    const line = index + 1;
    if (!isShown(line)) return isShown(line - 1) ? ["     ..."] : [];
    return [`${marked.includes(line) ? ">" : " "}${String(line).padStart(5)}: ${text}`];
  });
  return `\nInput was:\n<<<<<<\n${rows.join("\n")}\n>>>>>>\n`;
}
