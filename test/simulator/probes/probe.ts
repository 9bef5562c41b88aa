/** Kernels that try one form of instruction after another, so that the simulator can be held to a GPU's results. */
import { createHash } from "node:crypto";
import type { Case } from "../harness/cases.ts";

export interface Probe extends Case {
  /** The bytes that each form gave, from the buffer `out`. */
  readonly results: (out: Uint8Array) => [form: string, bytes: Uint8Array][];
}

export function wholeOutput(testCase: Case): Probe {
  return { ...testCase, results: (out) => [[testCase.name, out]] };
}

export function digests(probe: Probe, buffers: ReadonlyMap<string, Uint8Array>): Record<string, string> {
  const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex").slice(0, 10);
  return Object.fromEntries(probe.results(buffers.get("out")).map(([form, bytes]) => [form, digest(bytes)]));
}
