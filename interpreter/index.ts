/** What tile programs mean: the reference that compiled kernels are compared with. */

import { entryBlock } from "../dialects/func/index.ts";
import type { Registry } from "../ir/index.ts";
import { DiagnosticError, type Note, type Operation, UseIndex } from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { Agent, rulesIn } from "./agent.ts";
import "./rules/asynchronous.ts";
import { elementwiseRule } from "./rules/elementwise.ts";
import "./rules/indexed.ts";
import "./rules/lines.ts";
import "./rules/memory.ts";
import "./rules/random.ts";
import "./rules/pipes.ts";
import "./rules/products.ts";
import "./rules/structure.ts";
import "./rules/tensors.ts";
import { requireDefinedAt, runFunction } from "./rules/upstream.ts";
import { CallerMemory, type RuntimeValue, type TensorInMemory } from "./values.ts";

export { Agent, defineRule, interpreterRule } from "./agent.ts";
export { loadTile, storeTile, transfer, Window, wholeWindow } from "./regions.ts";
export type { Task } from "./scheduling.ts";
export { Fault, Memory, type RuntimeValue, type TensorInMemory, Tile } from "./values.ts";

export interface InterpreterOptions {
  /** Holds the rules of plugins. */
  readonly registry?: Registry;
  /** What `tile.multiprocessors` gives. */
  readonly multiprocessors?: number;
  /** The ops that one cluster, or the host part, may run. */
  readonly stepLimit?: number;
  readonly onPrint?: (text: string) => void;
}

/** Few, so that the blocks of a persistent kernel get several tiles each in a small problem. */
export const defaultMultiprocessors = 4;

const DEFAULT_STEP_LIMIT = 5_000_000;

function deadlock(waits: readonly Note[]): DiagnosticError {
  const byPlace = new Map<Note["location"], Note[]>();
  for (const wait of waits) byPlace.set(wait.location, [...(byPlace.get(wait.location) ?? []), wait]);
  const [first, ...others] = [...byPlace.values()].map(([{ location, message }, ...alike]) => ({
    location,
    message: alike.length > 0 ? `${message}; ${alike.length} more wait here` : message,
  }));
  return new DiagnosticError(first.location, `deadlock: ${first.message}`, others);
}

/**
 * Runs a function of a verified module, changing its tensor arguments in place, and gives its results.
 * Undefined behaviour and deadlocks are located errors.
 */
export function interpret(
  module: Operation,
  func: Operation,
  args: readonly (Scalar | TensorInMemory)[],
  options: InterpreterOptions = {},
): RuntimeValue[] {
  const { length } = entryBlock(func).arguments;
  if (args.length !== length)
    throw new DiagnosticError(func.location, `takes ${length} arguments, but got ${args.length}`);
  const machine = {
    module: UseIndex.of(module).parent(func) ?? module,
    multiprocessors: options.multiprocessors ?? defaultMultiprocessors,
    stepLimit: options.stepLimit ?? DEFAULT_STEP_LIMIT,
    print: (line: string): void => options.onPrint?.(`${line}\n`),
    registeredRules: rulesIn(options.registry),
    fallback: elementwiseRule,
  };
  const host = new Agent(machine, { warps: { first: 0, count: 1 }, callDepth: 0, clock: { steps: 0 } });
  const values = args.map((value) => (typeof value === "object" ? new CallerMemory(value) : value));
  const task = runFunction(host, func, values);
  for (let step = task.next(); ; step = task.next()) {
    if (step.done) {
      requireDefinedAt(func, step.value);
      return step.value;
    }
    if (!step.value.ready()) throw deadlock(step.value.explain());
  }
}
