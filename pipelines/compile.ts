/** The compiler as a library: text to a module, and a module through passes. */
import { freezingOnlyResult, type Operation, verify } from "../ir/index.ts";
import {
  type CompilerRegistry,
  type PassObserver,
  parsePipeline,
  runSchedule,
  type Step,
  schedule,
} from "../pass-manager/index.ts";
import { parseModule } from "../syntax/index.ts";
import { createRegistry } from "./registry.ts";

/** What a target alone runs. */
export const STANDARD_PIPELINE = "tile-to-llvm";

let builtInRegistry: CompilerRegistry | undefined;

function registryOr(given: CompilerRegistry | undefined): CompilerRegistry {
  builtInRegistry ??= createRegistry();
  return given ?? builtInRegistry;
}

export interface LoadOptions {
  /** The name that locations and diagnostics give to the text. */
  readonly file?: string;
  readonly registry?: CompilerRegistry;
  readonly allowUnregistered?: boolean;
}

/** Parses and verifies. */
export function loadModule(text: string, options: LoadOptions = {}): Operation {
  const module = parseModule(text, { ...options, registry: registryOr(options.registry) });
  verify(module);
  return module;
}

export interface PassOptions {
  /** For the passes that take a target and are given none. */
  readonly target?: string;
  /** `pass-name.option=value`, wherever that pass runs. */
  readonly overrides?: readonly string[];
  readonly verifyEach?: boolean;
  readonly registry?: CompilerRegistry;
  readonly observers?: readonly PassObserver[];
}

/** Runs steps, or a pipeline such as `cse,func.func(canonicalize)`, and verifies after each pass. */
export function runPasses(
  module: Operation,
  pipeline: string | readonly Step[],
  options: PassOptions = {},
): Operation {
  const registry = registryOr(options.registry);
  const steps = typeof pipeline === "string" ? parsePipeline(pipeline, registry) : pipeline;
  const scheduled = schedule(steps, registry, {
    defaults: { target: options.target },
    overrides: options.overrides,
  });
  return runSchedule(module, scheduled, { ...options, registry });
}

export interface LowerOptions extends PassOptions {
  readonly target: string;
  readonly pipeline?: string;
}

/** Runs the standard pipeline, and verifies its result. */
export function lowerModule(module: Operation, options: LowerOptions): Operation {
  const lower = (): Operation =>
    runPasses(module, options.pipeline ?? STANDARD_PIPELINE, { verifyEach: false, ...options });
  const runsOnlyOurCode = registryOr(options.registry).plugins.size === 1;
  return runsOnlyOurCode ? freezingOnlyResult(lower) : lower();
}
