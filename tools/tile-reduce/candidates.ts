/** From an edited module to the text that a test is given. */

import { ConstantOp } from "../../dialects/arith/index.ts";
import { ModuleOp } from "../../ir/builtin.ts";
import {
  DiagnosticError,
  mapOps,
  type Operation,
  substitute,
  Value,
  verify,
  walk,
  withDiagnosticHandler,
} from "../../ir/index.ts";
import { type LoadOptions, loadModule, runPasses } from "../../pipelines/index.ts";
import { eliminateDeadCode } from "../../rewrites/index.ts";
import { printOp } from "../../syntax/index.ts";
import { checkPass } from "../../transforms/check/check.ts";

export interface Candidate {
  readonly text: string;
  readonly module: Operation;
}

export function countOps(module: Operation): number {
  let count = 0;
  walk(module, (op) => op !== module && count++);
  return count;
}

/** A name such as `%c128` would mislead once its constant has shrunk, so the printer chooses anew. */
function withUnnamedConstants(module: Operation): Operation {
  const renamed = new Map<Value, Value>();
  const changed = mapOps(module, (op) => {
    if (!ConstantOp.is(op) || !/^c\d/.test(op.results[0].name ?? "")) return undefined;
    const result = new Value(op.results[0].type);
    renamed.set(op.results[0], result);
    return op.with({ results: [result] });
  });
  return substitute(changed, renamed);
}

/** A module that says nothing is left out, since the parser supplies it. */
function textOf(module: Operation): string {
  const text = printOp(module);
  if (ModuleOp.view(module).body.operations.some((op) => ModuleOp.is(op))) return text;
  return text.replace(/^module \{\n([\s\S]+)^\}\n/m, (_, body: string) => body.replace(/^ {2}/gm, ""));
}

export const quietly = <T>(work: () => T): T => withDiagnosticHandler(() => {}, work);

export class CandidateMaker {
  readonly original: Operation;
  /** The rules that no op's verifier sees are kept too, if the input keeps them. */
  readonly #checksTileRules: boolean;

  constructor(
    source: string,
    private readonly options: LoadOptions,
  ) {
    this.original = loadModule(source, options);
    this.#checksTileRules = this.#keepsTileRules(this.original);
  }

  #keepsTileRules(module: Operation): boolean {
    try {
      quietly(() => runPasses(module, [checkPass], { registry: this.options.registry }));
      return true;
    } catch {
      // A crash of the check may be the very fault that is being reduced.
      return false;
    }
  }

  /** Undefined unless the edit gives IR that prints, parses and verifies. */
  make(edit: () => Operation | string, removesDeadCode: boolean): Candidate | undefined {
    try {
      const edited = edit();
      if (typeof edited !== "string") quietly(() => verify(edited));
      const valid = typeof edited === "string" ? quietly(() => loadModule(edited, this.options)) : edited;
      const text = textOf(withUnnamedConstants(removesDeadCode ? eliminateDeadCode(valid) : valid));
      const module = quietly(() => loadModule(text, this.options));
      return this.#checksTileRules && !this.#keepsTileRules(module) ? undefined : { text, module };
    } catch (error) {
      if (error instanceof DiagnosticError) return undefined;
      throw error;
    }
  }
}
