/**
 * Mutation test of the checker: `npx tsx test/simulator/mutation/run.ts [PATTERN]`, for the kernels whose names
 * match. Fails if a mutant is neither reported nor explained as redundant.
 */

import type { Case } from "../harness/cases.ts";
import { compiledCase, gemmArguments } from "../harness/compiled.ts";
import { foreignCases } from "../harness/foreign.ts";
import { handWrittenKernels } from "../kernels/index.ts";
import { EXPLANATIONS, MASKED } from "./explanations.ts";
import { type Mutant, survivorsOf } from "./mutants.ts";
import { redundancyOf } from "./redundancy.ts";

/** Each block takes several tiles, and each ring of stages goes round more than once. */
const compiled: Parameters<typeof compiledCase>[] = [
  ["transpose", "sm_80", { A: "random:70x77", B: "zeros:77x70" }],
  ["gemm", "sm_80", gemmArguments(40, 72, 448)],
  ["gemm-hopper", "sm_90a", gemmArguments(256, 512, 320)],
  ["gemm-roles", "sm_100a", gemmArguments(100, 72, 448)],
  ["chained-gemm", "sm_100a"],
];

const kernels: [name: string, make: () => Case][] = [
  ...[...handWrittenKernels, ...foreignCases()].map((kernel): [string, () => Case] => [
    kernel.name,
    () => kernel,
  ]),
  ...compiled.map((spec): [string, () => Case] => [`${spec[0]}-${spec[1]}`, () => compiledCase(...spec)]),
];

function explain({ name, ptx }: Case, mutant: Mutant): string | undefined {
  const listed = EXPLANATIONS[name]?.find(([where]) =>
    where instanceof RegExp ? where.test(mutant.statement.opcode) : where.includes(mutant.line),
  );
  return redundancyOf(ptx, mutant) ?? listed?.[1];
}

const totals = { kernels: 0, mutants: 0, redundant: 0, masked: 0, unexplained: 0 };
for (const [name, make] of kernels.filter(([candidate]) =>
  new RegExp(process.argv[2] ?? "").test(candidate),
)) {
  const kernel = make();
  const { mutants, survivors } = survivorsOf(kernel);
  console.log(`${name}: ${mutants - survivors.length} of ${mutants} reported`);
  for (const survivor of survivors) {
    const reason = explain(kernel, survivor);
    totals[reason === MASKED ? "masked" : reason ? "redundant" : "unexplained"]++;
    console.log(
      `  line ${survivor.line}, ${survivor.statement.opcode}, ${survivor.change}: ${reason ?? "UNEXPLAINED"}`,
    );
  }
  totals.kernels++;
  totals.mutants += mutants;
}
if (totals.kernels === 0) throw new Error("no kernel matches the pattern");
const { mutants, redundant, masked, unexplained } = totals;
const reported = mutants - redundant - masked - unexplained;
const share = (count: number) => `${((100 * reported) / count).toFixed(1)}%`;
console.log(
  `${totals.kernels} kernels, ${mutants} mutants: ${reported} reported, ${redundant} redundant, ${masked} masked, ${unexplained} unexplained`,
);
console.log(
  `reported: ${share(mutants)} of all mutants, ${share(mutants - redundant)} of those that are not redundant`,
);
process.exitCode = unexplained > 0 ? 1 : 0;
