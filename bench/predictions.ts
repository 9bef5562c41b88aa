/** The schedule report's time for an iteration, beside the measured one. */

import { table } from "./report.ts";
import type { Case, Device } from "./session.ts";
import { caseName, type Suite, suites } from "./suites.ts";

const TOLERANCE = 0.2;

export interface Comparison {
  readonly source: "L2" | "DRAM";
  readonly bound: string;
  readonly predictedNs: number;
  readonly measuredNs: number;
}

/** Suites that count FLOP reuse their tiles from L2. Those that count bytes read each one once, from DRAM. */
function heaviestIteration(report: string, unit: Suite["unit"]) {
  const source = unit === "GB/s" ? "DRAM" : "L2";
  const pattern = new RegExp(
    `(Each \\w+).*\\n *(\\d+) FLOP in MMAs, (\\d+) bytes loaded, (\\d+) stored[^]*?from ${source}: (\\d+) ns, bound by (.*)`,
    "g",
  );
  const all = [...report.matchAll(pattern)].map(
    ([, heading, flops, loaded, stored, ns, bound]) =>
      ({
        source,
        bound,
        inLoop: heading === "Each iteration",
        work: source === "DRAM" ? Number(loaded) + Number(stored) : Number(flops),
        predictedNs: Number(ns),
      }) as const,
  );
  return all
    .filter(({ work }) => work > 0)
    .sort((a, b) => Number(b.inLoop) - Number(a.inLoop) || b.work - a.work)
    .at(0);
}

/** `work` is the whole call's, in the suite's unit, and is taken to be spread evenly over the SMs. */
export function compare(
  report: string,
  unit: Suite["unit"],
  call: { readonly work: number; readonly ms: number; readonly sms: number },
): Comparison | undefined {
  const iteration = heaviestIteration(report, unit);
  if (!iteration) return undefined;
  const { source, bound, predictedNs, work } = iteration;
  return { source, bound, predictedNs, measuredNs: (call.ms * 1e6 * call.sms * work) / call.work };
}

export function formatPredictions(cases: readonly Case[], { sms }: Device): string {
  const rows = cases.flatMap(({ suite, sizes, variants, results, work }) =>
    variants.flatMap(({ label, report }) => {
      const ms = results.find((result) => result.kind === "ours" && result.label === label)?.ms;
      const comparison = report && ms && work && compare(report, suites[suite].unit, { work, ms, sms });
      if (!comparison) return [];
      const ratio = comparison.predictedNs / comparison.measuredNs;
      return [{ name: `${suite}, ${caseName(sizes)}`, label, ratio, ...comparison }];
    }),
  );
  const close = rows.filter(({ ratio }) => Math.abs(ratio - 1) <= TOLERANCE);
  return [
    "### The schedule report's predictions",
    "",
    ...table([
      ["Case", "Variant", "From", "Bound", "Predicted, ns", "Measured, ns", "Ratio"],
      ...rows.map(({ name, label, source, bound, predictedNs, measuredNs, ratio }) => [
        name,
        label,
        source,
        bound,
        predictedNs.toFixed(0),
        measuredNs.toFixed(0),
        ratio.toFixed(2),
      ]),
    ]),
    "",
    `${close.length} of ${rows.length} are within ${100 * TOLERANCE}%.`,
  ].join("\n");
}
