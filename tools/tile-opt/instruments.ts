import { now } from "../../pass-manager/clock.ts";
import type { PassObserver } from "../../pass-manager/index.ts";
import { PassStatistics, printIr, Timing } from "../../pass-manager/instrumentation/index.ts";
import type { Flags } from "./flags.ts";
import type { Trace } from "./trace/trace.ts";

/** The observers that the debugging flags ask for. */
export class Instruments {
  readonly observers: PassObserver[] = [];
  trace: Trace | undefined;
  readonly #timing: Timing | undefined;
  readonly #statistics: PassStatistics | undefined;

  constructor(flags: Flags) {
    const {
      mlirPrintIrBefore: before,
      mlirPrintIrAfter: after,
      mlirPrintIrBeforeAll: beforeAll = false,
    } = flags;
    const { mlirPrintIrAfterChange: onlyOnChange = false, mlirPrintIrAfterFailure: onlyOnFailure = false } =
      flags;
    const afterAll = flags.mlirPrintIrAfterAll || (!after && (onlyOnChange || onlyOnFailure));
    if (before || after || beforeAll || afterAll) {
      this.observers.push(
        printIr({
          before: (name) => beforeAll || (before?.includes(name) ?? false),
          after: (name) => afterAll || (after?.includes(name) ?? false),
          onlyOnChange,
          onlyOnFailure,
          moduleScope: flags.mlirPrintIrModuleScope ?? false,
          generic: flags.mlirPrintOpGeneric ?? false,
          locations: flags.mlirPrintDebuginfo ?? false,
          localScope: flags.mlirPrintLocalScope,
          write: (text) => process.stderr.write(text),
        }),
      );
    }
    if (flags.mlirTiming) this.#timing = new Timing(flags.mlirTimingDisplay === "list");
    if (flags.mlirPassStatistics)
      this.#statistics = new PassStatistics(flags.mlirPassStatisticsDisplay === "list");
    for (const observer of [this.#timing, this.#statistics]) if (observer) this.observers.push(observer);
  }

  async startTrace(file: string, source: string): Promise<void> {
    const { Trace } = await import("./trace/trace.ts");
    this.trace = new Trace(file, source);
    this.observers.push(this.trace);
  }

  /** Starts timing something that is not a pass; the result stops it. */
  startTimer(name: string): () => void {
    const start = now();
    return () => this.#timing?.add(name, now() - start);
  }

  printReports(): void {
    for (const table of [this.#statistics, this.#timing]) if (table) process.stderr.write(table.report());
  }
}
