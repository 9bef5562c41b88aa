/** Passes, pipelines, and the steps that a pipeline is made of. */
import { DiagnosticError, type OpDefinition, type Operation, type Registry } from "../ir/index.ts";
import type { OptionSpecs, OptionValues } from "./options.ts";

export interface PassContext {
  readonly registry: Registry;
  /** The ops around the one that the pass runs on, innermost first. */
  readonly ancestors: readonly Operation[];
}

/** Option values by field name. One that is missing or undefined takes its default. */
export type Settings = Readonly<Record<string, unknown>>;

export interface Configured<T> {
  readonly kind: "configured";
  readonly definition: T;
  readonly settings: Settings;
}

interface Documented<Specs extends OptionSpecs> {
  /** Its flag, without the dashes. */
  readonly name: string;
  readonly summary: string;
  readonly description?: string;
  readonly options?: Specs;
}

export interface PassSpec<Specs extends OptionSpecs> extends Documented<Specs> {
  /** The pass runs on each op of this kind. Without one, it runs on whatever it is nested on. */
  readonly anchor?: OpDefinition;
  /** Returns the same object if nothing changed. */
  run(op: Operation, options: OptionValues<Specs>, context: PassContext): Operation;
}

export interface Pass<Specs extends OptionSpecs = OptionSpecs> extends PassSpec<Specs> {
  readonly kind: "pass";
  with(options: Partial<OptionValues<Specs>>): Step;
}

export interface PipelineSpec<Specs extends OptionSpecs> extends Documented<Specs> {
  steps(options: OptionValues<Specs>): readonly Step[];
}

export interface Pipeline<Specs extends OptionSpecs = OptionSpecs> extends PipelineSpec<Specs> {
  readonly kind: "pipeline";
  with(options: Partial<OptionValues<Specs>>): Step;
}

export type Step =
  | Pass
  | Pipeline
  | Configured<Pass | Pipeline>
  | { readonly kind: "nest"; readonly anchor: string; readonly steps: readonly Step[] }
  | { readonly kind: "alternatives"; readonly attempts: readonly (readonly Step[])[] }
  | { readonly kind: "extension-point"; readonly name: string; readonly cleanUp?: readonly Step[] };

type NoOptions = Record<never, never>;

export function definePass<Specs extends OptionSpecs = NoOptions>(spec: PassSpec<Specs>): Pass<Specs> {
  const pass: Pass<Specs> = {
    ...spec,
    kind: "pass",
    with: (settings) => ({ kind: "configured", definition: pass, settings }),
  };
  return pass;
}

export function definePipeline<Specs extends OptionSpecs = NoOptions>(
  spec: PipelineSpec<Specs>,
): Pipeline<Specs> {
  const pipeline: Pipeline<Specs> = {
    ...spec,
    kind: "pipeline",
    with: (settings) => ({ kind: "configured", definition: pipeline, settings }),
  };
  return pipeline;
}

/** Runs `steps` on each op of one kind that stands directly in the current op. */
export function nest(anchor: OpDefinition, steps: readonly Step[]): Step {
  return { kind: "nest", anchor: anchor.name, steps };
}

/**
 * Runs each attempt from the same snapshot, until one gets through without a DoesNotFitError. An error that
 * offers a revision has the same attempt run again, on the revised snapshot.
 */
export function firstThatFits(attempts: readonly (readonly Step[])[]): Step {
  return { kind: "alternatives", attempts };
}

/** Where plugins may add steps. `cleanUp` follows them, if there are any. */
export function extensionPoint(name: string, cleanUp?: readonly Step[]): Step {
  return { kind: "extension-point", name, cleanUp };
}

/** A resource ran out, and other choices by earlier passes might need less of it. */
export class DoesNotFitError extends DiagnosticError {
  /** Changes the snapshot that the attempt began with, so that it asks for less. It must run out of changes. */
  revise?: (snapshot: Operation) => Operation;
}
