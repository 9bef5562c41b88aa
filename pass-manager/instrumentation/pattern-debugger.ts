/** `--debug-only`, `--disable-patterns` and `--mlir-debug-counter`. */
import { type Operation, sourcePosition } from "../../ir/index.ts";
import { type Driver, hasLabel, labelsOf, type RewriteDebugger } from "../../rewrites/index.ts";
import type { PassObserver } from "../run.ts";
import type { ScheduledPass } from "../schedule.ts";

/** Which of the greedy driver's matches are applied: `count` of them, after the first `skip`. */
export interface DebugCounter {
  readonly skip: number;
  /** Negative for no limit. */
  readonly count: number;
}

export interface PatternDebugOptions {
  /** Drivers, and labels of patterns, whose attempts are logged. */
  readonly logged: readonly string[];
  readonly disabled: readonly string[];
  readonly counter: DebugCounter;
  write(text: string): void;
}

/** What MLIR calls the action of applying a pattern. */
export const COUNTER_NAME = "apply-pattern";

function attemptText(pattern: string, op: Operation): string {
  const position = sourcePosition(op.location);
  const place = position ? `${position.file}:${position.line}:${position.column}: ` : "";
  return `${place}'${op.name}': ${pattern}`;
}

export class PatternDebugger implements RewriteDebugger, PassObserver {
  /** Of every pattern that a driver was given. */
  readonly labelsSeen = new Set<string>();
  #pass = "";
  #announced = false;
  #matches = 0;
  #lastApplied: string | undefined;

  constructor(private readonly options: PatternDebugOptions) {}

  passStarted({ pass }: ScheduledPass): void {
    this.#pass = pass.name;
    this.#announced = false;
  }

  enables(pattern: string): boolean {
    for (const label of labelsOf(pattern)) this.labelsSeen.add(label);
    return !hasLabel(pattern, this.options.disabled);
  }

  #log(driver: Driver, pattern: string, op: Operation, outcome: string): void {
    const { logged, write } = this.options;
    if (!logged.includes(driver) && !hasLabel(pattern, logged)) return;
    if (!this.#announced) write(`// Patterns in ${this.#pass}\n`);
    this.#announced = true;
    write(`${attemptText(pattern, op)}: ${outcome}\n`);
  }

  missed(driver: Driver, pattern: string, op: Operation, reason: string): void {
    this.#log(driver, pattern, op, `no match: ${reason}`);
  }

  matched(driver: Driver, pattern: string, op: Operation): boolean {
    // An op that a conversion skipped would stay illegal, so there is nothing to bisect.
    if (driver === "dialect-conversion") {
      this.#log(driver, pattern, op, "applied");
      return true;
    }
    const { skip, count } = this.options.counter;
    const number = ++this.#matches;
    const applies = number > skip && (count < 0 || number <= skip + count);
    this.#log(driver, pattern, op, `${applies ? "applied" : "skipped by the counter"}, as match ${number}`);
    if (applies) this.#lastApplied = `match ${number}, in ${this.#pass}: ${attemptText(pattern, op)}`;
    return applies;
  }

  /** The first two lines are mlir-opt's. */
  counterReport(): string {
    const { skip, count } = this.options.counter;
    const totals = `${COUNTER_NAME.padEnd(32)}: {${this.#matches},${skip},${count}}`;
    return `DebugCounter counters:\n${totals}\nLast applied: ${this.#lastApplied ?? "none"}\n`;
  }
}
