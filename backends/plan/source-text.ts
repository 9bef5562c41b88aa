/** What the launchers that are written out as source code have in common. */
import { targetNames } from "../../targets/index.ts";
import type { HostFunction, OperationName, Program } from "./format.ts";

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

/** The operations that C and Python spell alike. */
export const commonExpressions = {
  addi: "{0} + {1}",
  subi: "{0} - {1}",
  muli: "{0} * {1}",
  andi: "{0} & {1}",
  ori: "{0} | {1}",
  xori: "{0} ^ {1}",
  shli: "{0} << ({1} & 63)",
  shrsi: "{0} >> ({1} & 63)",
  shrui: "{0} >> ({1} & 63)",
  remui: "{0} % {1}",
  eq: "{0} == {1}",
  ne: "{0} != {1}",
  slt: "{0} < {1}",
  ult: "{0} < {1}",
  sle: "{0} <= {1}",
  ule: "{0} <= {1}",
  sgt: "{0} > {1}",
  ugt: "{0} > {1}",
  sge: "{0} >= {1}",
  uge: "{0} >= {1}",
  castsi: "{0}",
  castui: "{0}",
  addf: "{0} + {1}",
  subf: "{0} - {1}",
  mulf: "{0} * {1}",
  negf: "-{0}",
  castf: "{0}",
  oeqf: "{0} == {1}",
  unef: "{0} != {1}",
  oltf: "{0} < {1}",
  olef: "{0} <= {1}",
  ogtf: "{0} > {1}",
  ogef: "{0} >= {1}",
} satisfies Partial<Record<OperationName, string>>;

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
  const rank = ({ plan }: Planned): number => targetNames.indexOf(plan.target);
  const distinct = new Map(programs.map((program) => [program.plan.target, program]));
  const sorted = [...distinct.values()].sort((a, b) => rank(b) - rank(a));
  const functions = sorted[0].plan.functions.map((_, i) => sorted.map(({ plan }) => plan.functions[i]));
  return { programs: sorted, functions };
}
