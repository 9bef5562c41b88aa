import { type Operation, symbolNameOf, symbolText } from "../../ir/index.ts";
import { printOp } from "../../syntax/index.ts";
import type { PassObserver, PassRun } from "../run.ts";

export interface PrintIrOptions {
  before(passName: string): boolean;
  after(passName: string): boolean;
  readonly onlyOnChange: boolean;
  readonly onlyOnFailure: boolean;
  /** Print the whole module, also for a pass that is nested on a function. */
  readonly moduleScope: boolean;
  readonly generic: boolean;
  readonly locations: boolean;
  readonly localScope?: boolean;
  write(text: string, run: PassRun): void;
}

/** MLIR's headers give a class name before the flag. */
function titleOf(flag: string): string {
  return flag.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase());
}

/** Prints the IR around passes, under the headers that mlir-opt uses. */
export function printIr(options: PrintIrOptions): PassObserver {
  const dump = (run: PassRun, when: "Before" | "After", op: Operation): void => {
    const { name } = run.step.pass;
    const failed = when === "After" && run.failed;
    const symbol = symbolNameOf(op);
    const scope = options.moduleScope
      ? ` ('${op.name}' operation${symbol ? `: ${symbolText(symbol)}` : ""})`
      : "";
    // What a failed pass returned may be too malformed for custom syntax.
    const generic = options.generic || (failed && run.after !== undefined);
    const text = printOp(options.moduleScope ? run.moduleWith(op) : op, {
      generic,
      locations: options.locations,
      localScope: options.localScope,
    });
    options.write(
      `// -----// IR Dump ${when} ${titleOf(name)}${failed ? " Failed" : ""} (${name})${scope} //----- //\n${text}\n`,
      run,
    );
  };
  return {
    passRan(run) {
      const { before, after = before, failed, step } = run;
      if (options.before(step.pass.name)) dump(run, "Before", before);
      const isDull = options.onlyOnFailure || (options.onlyOnChange && after === before);
      if (options.after(step.pass.name) && (failed || !isDull)) dump(run, "After", after);
    },
  };
}
