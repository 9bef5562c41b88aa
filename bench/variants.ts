import { parse } from "yaml";
import { isSourceFile, type KernelChoice, libraryKernel, type Setting } from "../runtime/kernel-choice.ts";
import { type Shapes, type Winner, withTuning } from "../runtime/tuning/winners.ts";
import { UsageError } from "../tools/command-line/index.ts";
import type { Sizes } from "./suites.ts";

export interface Variant extends KernelChoice {
  readonly label: string;
  /** Takes the saved results of `tile-tune`. */
  readonly tuned: boolean;
}

/** Reads `[LABEL:] KERNEL [tuned] [PARAMETER=VALUE]... [PASS.OPTION=VALUE]...`. */
export function parseVariant(text: string): Variant {
  const [, label, rest] = /^(?:(.*): )?(.*)$/s.exec(text) ?? [];
  const [kernel, ...words] = rest.trim().split(/\s+/);
  const parameters: Record<string, Setting> = {};
  const options: Record<string, Setting> = {};
  for (const word of words.filter((each) => each !== "tuned")) {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(word) ?? [];
    if (!name) throw new UsageError(`'${word}' in the variant '${text}' is not NAME=VALUE`);
    if (name.includes(".")) options[name] = value;
    else parameters[name] = parse(value);
  }
  return { label: label ?? text, tuned: words.includes("tuned"), kernel, parameters, options };
}

export interface Tuning {
  readonly target: string;
  readonly shapes: Shapes;
  readonly winners: readonly Winner[];
}

/** What to compile for a case, or undefined if the variant fixes one of the case's sizes to another value. */
export function choiceFor(variant: Variant, sizes: Sizes, tuning: Tuning): KernelChoice | undefined {
  const { kernel, options } = variant;
  const entries = Object.entries(sizes);
  if (entries.some(([name, size]) => (variant.parameters[name] ?? size) !== size)) return undefined;
  const takes = (name: string): boolean =>
    isSourceFile(kernel) || !(name in sizes) || name in libraryKernel(kernel).parameters;
  const parameters = Object.fromEntries(
    [...entries, ...Object.entries(variant.parameters)].filter(([name]) => takes(name)),
  );
  const choice = { kernel, parameters, options };
  return variant.tuned ? withTuning(choice, tuning.target, tuning.shapes, tuning.winners) : choice;
}
