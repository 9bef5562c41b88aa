/** What the launchers that are written out as source code have in common. */
import { targets } from "../../targets/index.ts";
import type { HostFunction, Program } from "./format.ts";

export type Planned = Pick<Program, "plan">;

/** A program and what ptxas made of it. */
export interface AssembledProgram extends Program {
  readonly cubin: Uint8Array;
}

/** Hands out distinct identifiers that resemble the given names and avoid the reserved ones. */
export function identifierScope(isReserved: (name: string) => boolean): (name: string) => string {
  const taken = new Set<string>();
  return (name) => {
    // Leading underscores belong to the launcher's own names.
    const letters = name.replace(/[^A-Za-z0-9_]/g, "_").replace(/^_+/, "");
    let identifier = /^[A-Za-z]/.test(letters) ? letters : `arg${letters}`;
    while (taken.has(identifier) || isReserved(identifier)) identifier += "_";
    taken.add(identifier);
    return identifier;
  };
}

export function indent(lines: readonly string[], by = "    "): string[] {
  return lines.map((line) => by + line);
}

/** Fills in `{0}`, `{1}` and so on. */
export function fillTemplate(template: string, operands: readonly string[]): string {
  return template.replace(/\{(\d)\}/g, (_, position: string) => operands[Number(position)]);
}

/** The programs in the order in which a launcher tries them, and each function's version in each. */
export function latestFirst<P extends Planned>(
  programs: readonly P[],
): {
  programs: P[];
  functions: HostFunction[][];
} {
  const rank = ({ plan }: Planned): number => targets[plan.target].computeCapability;
  const distinct = new Map(programs.map((program) => [program.plan.target, program]));
  const sorted = [...distinct.values()].sort((a, b) => rank(b) - rank(a));
  const functions = sorted[0].plan.functions.map((_, i) => sorted.map(({ plan }) => plan.functions[i]));
  return { programs: sorted, functions };
}
