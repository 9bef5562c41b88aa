/** The tables of `--mlir-timing` and `--mlir-pass-statistics`. */

import type { Statistics } from "../../rewrites/index.ts";
import { now } from "../clock.ts";
import type { PassObserver, PassRun } from "../run.ts";

function banner(title: string): string {
  const rule = `===${"-".repeat(73)}===`;
  return `${rule}\n${`... ${title} ...`.padStart(44 + title.length / 2)}\n${rule}\n`;
}

/** Rows are keyed by step, or with `byName` by pass. */
export class Timing implements PassObserver {
  readonly #start = now();
  readonly #rows = new Map<unknown, { readonly name: string; milliseconds: number }>();

  constructor(private readonly byName: boolean) {}

  add(name: string, milliseconds: number, key: unknown = name): void {
    const row = this.#rows.get(key) ?? { name, milliseconds: 0 };
    row.milliseconds += milliseconds;
    this.#rows.set(key, row);
  }

  passRan({ step, milliseconds }: PassRun): void {
    this.add(step.pass.name, milliseconds, this.byName ? step.pass : step);
  }

  attemptDropped(_error: unknown, milliseconds: number): void {
    this.add("Attempts that did not fit", milliseconds);
  }

  report(): string {
    const total = now() - this.#start;
    const rows = [...this.#rows.values()];
    if (this.byName) rows.sort((a, b) => b.milliseconds - a.milliseconds);
    const rest = total - rows.reduce((sum, row) => sum + row.milliseconds, 0);
    const seconds = (milliseconds: number): string => (milliseconds / 1000).toFixed(4);
    const lines = [...rows, { name: "Rest", milliseconds: rest }, { name: "Total", milliseconds: total }].map(
      ({ name, milliseconds }) =>
        `${seconds(milliseconds).padStart(10)} (${((100 * milliseconds) / total).toFixed(1).padStart(5)}%)  ${name}\n`,
    );
    const heading = `  Total Execution Time: ${seconds(total)} seconds\n\n  ----Wall Time----  ----Name----\n`;
    return banner("Execution time report") + heading + lines.join("");
  }
}

export class PassStatistics implements PassObserver {
  readonly #rows = new Map<unknown, { readonly name: string; readonly totals: Statistics }>();

  constructor(private readonly byName: boolean) {}

  passRan({ step, statistics }: PassRun): void {
    const key = this.byName ? step.pass : step;
    const row = this.#rows.get(key) ?? { name: step.pass.name, totals: new Map<string, number>() };
    for (const [name, count] of statistics) row.totals.set(name, (row.totals.get(name) ?? 0) + count);
    this.#rows.set(key, row);
  }

  report(): string {
    const lines = [...this.#rows.values()].flatMap(({ name, totals }) => [
      `${name}\n`,
      ...[...totals.keys()].sort().map((counter) => `  (S) ${totals.get(counter)} ${counter}\n`),
    ]);
    return banner("Pass statistics report") + lines.join("");
  }
}
