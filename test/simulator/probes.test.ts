import { expect, it } from "vitest";
import { reportOf, simulate } from "./harness/cases.ts";
import { probes } from "./probes/index.ts";
import { digests } from "./probes/probe.ts";
import recorded from "./probes/recorded.json" with { type: "json" };

it.each(probes)(`$name gives the bits that an ${recorded.gpu} gave`, (probe) => {
  const result = simulate(probe, { exactMma: true, checks: !probe.launch.buffers.has("table") });
  expect(result.ok, reportOf(result)).toBe(true);
  const ours = digests(probe, result.buffers);
  expect(ours).toEqual(Object.fromEntries(Object.keys(ours).map((form) => [form, recorded.results[form]])));
});
