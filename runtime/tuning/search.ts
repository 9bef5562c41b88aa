/** The tuner's loop: build every candidate, drop those that do not fit or are wrong, and time the rest. */
import { basename } from "node:path";
import { type KernelChoice, settingsText } from "../kernel-choice.ts";
import type { Arguments, Space } from "./space.ts";
import type { Shapes, Winner } from "./winners.ts";

export type Dropped = { readonly dropped: string };
export interface Measured {
  readonly microseconds: number;
  /** As a share of the reference's time in the same turns, which cancels the drift of the GPU's clocks. */
  readonly relative: number;
  readonly shapes: Shapes;
}

/** A candidate must gain more than noise could give it to displace an earlier one. */
const DISPLACING_SHARE = 0.99;

/** Where candidates are built and run. `reference` is the candidate whose meaning the others must share. */
export interface Laboratory<Built extends object> {
  readonly target: string;
  readonly gpu: string;
  /** May be called for many candidates at once. */
  build(candidate: KernelChoice): Promise<Built | Dropped>;
  check(built: Built, reference: Built, args: Arguments): Promise<Dropped | undefined>;
  /** A candidate whose relative time is below `bar` is also compared with the reference at this size. Absent: nothing is timed. */
  time?(built: Built, reference: Built, args: Arguments, bar: number): Promise<Measured | Dropped>;
}

/** A candidate's fate: dropped, or its outcome in each case. */
export type Trial = Dropped | { readonly cases: readonly (Measured | Dropped)[] };

export interface Journal {
  recall(candidate: KernelChoice): Trial | undefined;
  record(candidate: KernelChoice, trial: Trial): void;
}

function isDropped(outcome: object): outcome is Dropped {
  return "dropped" in outcome;
}

function describe({ parameters, options }: KernelChoice, { fixed }: Space): string {
  const searched = Object.fromEntries(Object.entries(parameters).filter(([name]) => !(name in fixed)));
  return settingsText({ ...searched, ...options }).join(" ") || "defaults";
}

export interface Findings {
  readonly passed: number;
  /** For each case that some candidate could run. */
  readonly winners: Winner[];
}

export async function search<Built extends object>(
  space: Space,
  laboratory: Laboratory<Built>,
  journal: Journal,
  report: (line: string) => void,
): Promise<Findings> {
  const { candidates, cases, fixed } = space;
  const builds = new Map<KernelChoice, Promise<Built | Dropped>>();
  const built = (candidate: KernelChoice): Promise<Built | Dropped> => {
    const build = builds.get(candidate) ?? laboratory.build(candidate);
    // Its failure surfaces when its turn comes.
    build.catch(() => undefined);
    builds.set(candidate, build);
    return build;
  };
  for (const candidate of candidates) if (!journal.recall(candidate)) built(candidate);
  const winners: (Winner | undefined)[] = cases.map(() => undefined);
  const bars = cases.map(() => Infinity);
  let firstPassed: KernelChoice | undefined;

  async function attempt(candidate: KernelChoice): Promise<Trial> {
    const [subject, reference] = [await built(candidate), await built(firstPassed ?? candidate)];
    if (isDropped(subject)) return subject;
    if (isDropped(reference)) return reference;
    const wrong = await laboratory.check(subject, reference, space.check);
    if (wrong) return wrong;
    const outcomes: (Measured | Dropped)[] = [];
    for (const [i, args] of cases.entries()) {
      if (laboratory.time) outcomes.push(await laboratory.time(subject, reference, args, bars[i]));
    }
    return { cases: outcomes };
  }

  let passed = 0;
  for (const [position, candidate] of candidates.entries()) {
    const recalled = journal.recall(candidate);
    const trial = recalled ?? (await attempt(candidate));
    if (!recalled) journal.record(candidate, trial);
    const outcomes = isDropped(trial) ? [trial] : trial.cases;
    if (!outcomes.some(isDropped)) {
      firstPassed ??= candidate;
      passed++;
    }
    const texts = outcomes.map((outcome, i) => {
      if (isDropped(outcome)) return `dropped: ${outcome.dropped}`;
      const { microseconds, relative, shapes } = outcome;
      const text = `${microseconds} us (${(1 / relative).toFixed(2)}x)`;
      // A candidate that is wrong at one size is not trusted at the others.
      if (outcomes.some(isDropped) || relative >= bars[i]) return text;
      const tuned = Object.fromEntries(
        Object.entries(candidate.parameters).filter(([name]) => !(name in fixed)),
      );
      const { target, gpu } = laboratory;
      bars[i] = relative * DISPLACING_SHARE;
      winners[i] = {
        kernel: basename(space.kernel),
        target,
        parameters: fixed,
        shapes,
        tuned,
        options: candidate.options,
        gpu,
        microseconds,
      };
      return `${text} best`;
    });
    const summary = `${texts.join(", ") || "right"}${recalled ? " (from the earlier run)" : ""}`;
    report(`[${position + 1}/${candidates.length}] ${describe(candidate, space)}: ${summary}`);
  }
  return { passed, winners: winners.filter((winner) => winner !== undefined) };
}
