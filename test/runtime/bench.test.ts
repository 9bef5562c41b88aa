import { expect, it } from "vitest";
import { compare } from "../../bench/predictions.ts";
import { formatSuite } from "../../bench/report.ts";
import type { Case, Result } from "../../bench/session.ts";
import { suites } from "../../bench/suites.ts";
import { choiceFor, parseVariant } from "../../bench/variants.ts";
import { kernelSource } from "../../runtime/kernel-choice.ts";

const untuned = { target: "sm_90a", shapes: {}, winners: [] };

it("gives a library kernel the sizes that it takes, in the cases that the variant allows", () => {
  const variant = parseVariant("wide: attention dim=64 tileN=192 tile-to-llvm.stages=3");
  expect(variant.label).toBe("wide");
  expect(choiceFor(variant, { length: 512, dim: 64, causal: true }, untuned)).toEqual({
    kernel: "attention",
    parameters: { dim: 64, causal: true, tileN: 192 },
    options: { "tile-to-llvm.stages": "3" },
  });
  expect(choiceFor(variant, { length: 512, dim: 128, causal: true }, untuned)).toBeUndefined();
});

it.each(Object.keys(suites))("has a source for each variant of %s", (name) => {
  const { cases, variants } = suites[name];
  for (const variant of variants.map(parseVariant)) {
    const choice = cases.map((sizes) => choiceFor(variant, sizes, untuned)).find((found) => found);
    expect(kernelSource(choice)).toContain("tile.grid");
  }
});

it("compares with the fastest baseline, and gives no mean to a variant that failed somewhere", () => {
  const timed = (kind: Result["kind"], label: string, ms: number): Result => ({
    kind,
    label,
    ms,
    problem: null,
  });
  const caseOf = (m: number, results: Result[]): Case => ({
    suite: "gemm",
    sizes: { m },
    variants: [],
    work: 4e9,
    results,
  });
  const text = formatSuite(suites.gemm, [
    caseOf(1, [
      timed("baseline", "a", 4),
      timed("baseline", "b", 2),
      timed("ours", "good", 1),
      timed("ours", "bad", 1),
    ]),
    caseOf(2, [
      timed("baseline", "a", 1),
      timed("ours", "good", 2),
      { kind: "ours", label: "bad", ms: null, problem: "hung" },
    ]),
  ]).replace(/ +/g, " ");
  expect(text).toContain("| good | 4 2.000x | 2 0.500x | 1.000x | 0.500x |");
  expect(text).toContain("| bad | 4 2.000x | failed | | |");
  expect(text).toContain("- bad: hung (2)");
});

it("prices the heaviest loop of a report, and spreads the measured time over the SMs", () => {
  const part = (heading, flops, bytes, ns) =>
    `  ${heading}\n    ${flops} FLOP in MMAs, ${bytes} bytes loaded, 0 stored\n    cycles: L2 1\n` +
    `    from L2: ${ns} ns, bound by tensor cores\n    from DRAM: ${2 * ns} ns, bound by DRAM\n`;
  const report =
    part("Each tile, outside its loops", 9000, 9000, 1) +
    part("Each iteration of the loop at a:1:1", 1000, 10, 500) +
    part("Each iteration of the loop at a:2:1", 10, 50, 30);
  const call = { work: 100_000, ms: 0.01, sms: 4 };
  expect(compare(report, "TFLOP/s", call)).toEqual({
    source: "L2",
    bound: "tensor cores",
    predictedNs: 500,
    measuredNs: 400,
  });
  expect(compare(report, "GB/s", call)).toMatchObject({ bound: "DRAM", predictedNs: 60, measuredNs: 20 });
});
