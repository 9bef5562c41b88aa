import { dirname, join } from "node:path";
import { didYouMean } from "../../ir/diagnostics.ts";
import { now } from "../../pass-manager/clock.ts";
import { UsageError } from "../../pass-manager/errors.ts";
import type { CompilerRegistry, PassObserver } from "../../pass-manager/index.ts";
import { DumpTree } from "../../pass-manager/instrumentation/dump-tree.ts";
import { PassStatistics, printIr, Timing } from "../../pass-manager/instrumentation/index.ts";
import { PatternDebugger } from "../../pass-manager/instrumentation/pattern-debugger.ts";
import type { PassRun } from "../../pass-manager/run.ts";
import { canonicalLabels, DRIVERS } from "../../rewrites/debugging.ts";
import { makeFolder, writeOutput, writeReport } from "../command-line/index.ts";
import type { Flags } from "./flags.ts";
import { debugsPatterns, NO_COUNTER } from "./flags.ts";
import type { Trace } from "./trace/trace.ts";

function treeWriter(root: string): (text: string, run: PassRun) => void {
  const tree = new DumpTree();
  return (text, { step, before, ancestors }) => {
    const path = join(root, tree.nextPath(step.pass.name, before, ancestors));
    makeFolder(dirname(path));
    writeOutput(path, text);
  };
}

/** The observers that the debugging flags ask for. */
export class Instruments {
  readonly observers: PassObserver[] = [];
  readonly patterns: PatternDebugger | undefined;
  trace: Trace | undefined;
  readonly #timing: Timing | undefined;
  readonly #statistics: PassStatistics | undefined;

  constructor(
    private readonly flags: Flags,
    private readonly registry: CompilerRegistry,
  ) {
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
    const tree = flags.mlirPrintIrTreeDir;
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
          write: tree === undefined ? writeReport : treeWriter(tree),
        }),
      );
    } else if (tree !== undefined) {
      throw new UsageError(
        "--mlir-print-ir-tree-dir needs a flag that asks for dumps, such as --mlir-print-ir-after-all",
      );
    }
    if (debugsPatterns(flags)) {
      this.patterns = new PatternDebugger({
        logged: flags.debug ? DRIVERS : (flags.debugOnly ?? []),
        disabled: flags.disablePatterns ?? [],
        counter: flags.mlirDebugCounter ?? NO_COUNTER,
        write: writeReport,
      });
    }
    if (flags.mlirTiming) this.#timing = new Timing(flags.mlirTimingDisplay === "list");
    if (flags.mlirPassStatistics)
      this.#statistics = new PassStatistics(flags.mlirPassStatisticsDisplay === "list");
    for (const observer of [this.patterns, this.#timing, this.#statistics])
      if (observer) this.observers.push(observer);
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
    for (const table of [this.#statistics, this.#timing]) if (table) writeReport(table.report());
    if (this.patterns) this.#reportOnPatterns(this.patterns);
  }

  #reportOnPatterns(patterns: PatternDebugger): void {
    const { debugOnly = [], disablePatterns = [], mlirPrintDebugCounter } = this.flags;
    if (mlirPrintDebugCounter) writeReport(patterns.counterReport());
    // A conversion's patterns are known only once it has run.
    const labels = new Set([...canonicalLabels(this.registry), ...patterns.labelsSeen]);
    const warnUnless = (known: ReadonlySet<string>, name: string): void => {
      if (!known.has(name))
        writeReport(
          `tile-opt: warning: no pass that ran has a pattern '${name}'${didYouMean(name, known)}\n`,
        );
    };
    for (const name of disablePatterns) warnUnless(labels, name);
    for (const name of debugOnly) warnUnless(new Set([...DRIVERS, ...labels]), name);
  }
}
