/** Runs directives over an input. */
import { type Directive, isUnordered } from "./directives.ts";
import { matchPattern, type Span, type Variables } from "./pattern.ts";
import { describeMiss, type Failure } from "./report.ts";
import { countNewlines, type Source, SubstitutionError } from "./source.ts";

export interface MatchOptions {
  readonly ignoreCase: boolean;
  readonly enableVarScope: boolean;
  readonly allowDagOverlap: boolean;
}

/** An ordered directive (none at the end of the input), and the DAG and NOT directives before it. */
interface Step {
  readonly before: readonly Directive[];
  readonly directive?: Directive;
}

function groupSteps(directives: readonly Directive[], implicitNots: readonly Directive[]): Step[] {
  const steps: Step[] = [];
  let before = [...implicitNots];
  for (const directive of directives) {
    if (isUnordered(directive)) before.push(directive);
    else {
      steps.push({ before, directive });
      before = [...implicitNots];
    }
  }
  return [...steps, { before }];
}

class CheckFailed extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

export class Matcher {
  private readonly failures: Failure[] = [];

  constructor(
    private readonly input: Source,
    private readonly variables: Variables,
    private readonly options: MatchOptions,
  ) {}

  /** Labels cut the input into regions, and each region reports its first failure. */
  run(directives: readonly Directive[], implicitNots: readonly Directive[]): Failure[] {
    const end = this.input.text.length;
    let start = 0;
    let region: Step[] = [];
    this.recordFailure(() => {
      for (const step of groupSteps(directives, implicitNots)) {
        region.push(step);
        if (step.directive && step.directive.kind !== "LABEL") continue;
        const regionEnd = step.directive ? this.expect(step.directive, { start, end }).end : end;
        this.recordFailure(() => {
          for (const each of region) start = this.matchStep(each, { start, end: regionEnd });
        });
        if (this.options.enableVarScope) this.forgetLocalVariables();
        start = regionEnd;
        region = [];
      }
    });
    return this.failures;
  }

  private recordFailure(check: () => void): void {
    try {
      check();
    } catch (error) {
      if (!(error instanceof CheckFailed)) throw error;
      this.failures.push(error.failure);
    }
  }

  private forgetLocalVariables(): void {
    for (const table of [this.variables.strings, this.variables.numbers]) {
      for (const name of table.keys()) if (!name.startsWith("$")) table.delete(name);
    }
  }

  private fail(directive: Directive, message: string, ...notes: [number, string][]): never {
    throw new CheckFailed({ directive, message, notes: notes.map(([offset, text]) => ({ offset, text })) });
  }

  private find(directive: Directive, within: Span): Span | undefined {
    const text = this.input.text.slice(within.start, within.end);
    try {
      const found = matchPattern(directive.pieces, text, this.variables, this.options.ignoreCase);
      // An empty line is found by the newline before it.
      const skip = directive.kind === "EMPTY" ? 1 : 0;
      return found && { start: within.start + found.start + skip, end: within.start + found.end };
    } catch (error) {
      if (!(error instanceof SubstitutionError)) throw error;
      return this.fail(directive, error.message, [within.start, "scanning from here"]);
    }
  }

  private expect(directive: Directive, within: Span, occurrence: number = 1): Span {
    const found = this.find(directive, within);
    if (found) return found;
    const which = directive.count > 1 ? ` (${occurrence} out of ${directive.count})` : "";
    throw new CheckFailed({
      directive,
      message: `expected string not found in input${which}`,
      notes: describeMiss(directive, this.input, within, this.variables),
    });
  }

  private exclude(nots: readonly Directive[], within: Span): void {
    for (const not of nots) {
      const found = this.find(not, within);
      if (found) this.fail(not, "excluded string found in input", [found.start, "found here"]);
    }
  }

  /** Returns where the next step starts. */
  private matchStep({ before, directive }: Step, { start, end }: Span): number {
    let nots: Directive[] = [];
    let group: Span[] = [];
    let cursor = start;
    before.forEach((unordered, index) => {
      if (unordered.kind === "NOT") {
        nots.push(unordered);
        return;
      }
      group.push(this.matchDag(unordered, { start: cursor, end }, group));
      if (before[index + 1]?.kind === "DAG") return;
      this.exclude(nots, { start: cursor, end: Math.min(...group.map((span) => span.start)) });
      cursor = Math.max(...group.map((span) => span.end));
      nots = [];
      group = [];
    });
    const first = directive ? this.expect(directive, { start: cursor, end }) : { start: end, end };
    let last = first;
    if (directive) {
      for (let occurrence = 2; occurrence <= directive.count; occurrence++) {
        last = this.expect(directive, { start: last.end, end }, occurrence);
      }
      this.checkLine(directive, { start: cursor, end: first.start });
    }
    this.exclude(nots, { start: cursor, end: first.start });
    return last.end;
  }

  /** The first match that overlaps none of the group's earlier ones. */
  private matchDag(directive: Directive, within: Span, taken: readonly Span[]): Span {
    const inOrder = this.options.allowDagOverlap ? [] : taken.toSorted((a, b) => a.start - b.start);
    let found = this.expect(directive, within);
    for (const other of inOrder) {
      if (found.start < other.end && other.start < found.end) {
        found = this.expect(directive, { start: other.end, end: within.end });
      }
    }
    return found;
  }

  private checkLine(directive: Directive, skipped: Span): void {
    const { kind } = directive;
    if (kind !== "NEXT" && kind !== "EMPTY" && kind !== "SAME") return;
    const newlines = countNewlines(this.input.text.slice(skipped.start, skipped.end));
    if (newlines === (kind === "SAME" ? 0 : 1)) return;
    const nextLine = newlines === 0 ? "is on the same line as" : "is not on the line after";
    this.fail(
      directive,
      `${kind === "SAME" ? "is not on the same line as" : nextLine} the previous match`,
      [skipped.end, "the match was here"],
      [skipped.start, "previous match ended here"],
    );
  }
}
