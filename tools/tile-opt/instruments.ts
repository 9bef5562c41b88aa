import { now } from "../../pass-manager/clock.ts";
import type { CompilerRegistry, PassObserver } from "../../pass-manager/index.ts";
import { PassStatistics, printIr, Timing } from "../../pass-manager/instrumentation/index.ts";
import type { Flags } from "./flags.ts";
import type { Trace } from "./trace/trace.ts";

/** The observers that the debugging flags ask for. */
export class Instruments {
  readonly observers: PassObserver[] = [];
  trace: Trace | undefined;
  readonly #timing: Timing | undefined;
  readonly #statistics: PassStatistics | undefined;

  constructor(flags: Flags, registry: CompilerRegistry) {
    const {
      mlirPrintIrBefore: before,
      mlirPrintIrAfter: after,
      mlirPrintIrBeforeAll: beforeAll = false,
    } = flags;
    const { mlirPrintIrAfterChange: onlyOnChange = false, mlirPrintIrAfterFailure: onlyOnFailure = false } =
      flags;
    const isAmong = (names: readonly string[] | undefined, name: string): boolean =>
      names?.some((written) => registry.findPass(written)?.name === name) ?? false;
    const afterAll = flags.mlirPrintIrAfterAll || (!after && (onlyOnChange || onlyOnFailure));
    if (before || after || beforeAll || afterAll) {
      this.observers.push(
        printIr({
          before: (name) => beforeAll || isAmong(before, name),
          after: (name) => afterAll || isAmong(after, name),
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
