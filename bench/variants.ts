import { parse } from "yaml";
import type { KernelChoice, Setting } from "../runtime/kernel-choice.ts";
import { UsageError } from "../tools/support/index.ts";
import type { Sizes } from "./suites.ts";

export interface Variant extends KernelChoice {
  readonly label: string;
}

/** Reads `[LABEL:] KERNEL [PARAMETER=VALUE]... [PASS.OPTION=VALUE]...`. */
export function parseVariant(text: string): Variant {
  const [, label, rest] = /^(?:(.*): )?(.*)$/s.exec(text) ?? [];
  const [kernel, ...words] = rest.trim().split(/\s+/);
  const parameters: Record<string, Setting> = {};
  const options: Record<string, Setting> = {};
  for (const word of words) {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(word) ?? [];
    if (!name) throw new UsageError(`'${word}' in the variant '${text}' is not NAME=VALUE`);
    if (name.includes(".")) options[name] = value;
    else parameters[name] = parse(value);
  }
  return { label: label ?? text, kernel, parameters, options };
}

/** What to compile for a case, or undefined if the variant fixes one of the case's sizes to another value. */
export function choiceFor(variant: Variant, sizes: Sizes): KernelChoice | undefined {
  if (Object.keys(sizes).some((name) => (variant.parameters[name] ?? sizes[name]) !== sizes[name]))
    return undefined;
  return { ...variant, parameters: { ...sizes, ...variant.parameters } };
}
