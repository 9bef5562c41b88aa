import { expect, it } from "vitest";
import { gpuReport } from "../../scripts/gpu-report.ts";

const test = (fullName, status, ...failureMessages) => ({ fullName, status, failureMessages });
const file = (name, ...assertionResults) => ({ name, message: "", assertionResults });
const good = {
  machine: { GPU: "B200" },
  files: [file("test/gpu/gemm.gpu.test.ts", test("multiplies", "passed"), test("on Hopper", "skipped"))],
  bench: { status: 0, stdout: "| gemm | 1.0x |", stderr: "" },
};

it("reports a clean run", () => {
  const { text, passed } = gpuReport(good);
  expect(passed).toBe(true);
  expect(text).toMatch(/GPU: B200\n- Tests: 1 passed, 1 skipped\n[\s\S]*\| gemm \| 1.0x \|/);
});

it("counts the tcgen05 model apart, and lists only the first failures", () => {
  const failing = Array.from({ length: 23 }, (_, i) => test(`form ${i}`, "failed", "differs\n  at stack"));
  const { text, passed } = gpuReport({
    ...good,
    files: [...good.files, file("test/simulator/tcgen05.test.ts", ...failing)],
  });
  expect(passed).toBe(false);
  expect(text).toContain("tensor memory: 23 failed");
  expect(text).toContain("form 19: differs\n    and 3 more");
  expect(text).not.toContain("at stack");
});

it.each([
  ["no results", { files: undefined }, "Tests: none ran"],
  [
    "a file that does not load",
    { files: [{ ...file("a.test.ts"), message: "no module" }] },
    "the whole file: no module",
  ],
  [
    "a benchmark that fails",
    { bench: { status: 2, stdout: "", stderr: "No module named torch" } },
    "named torch",
  ],
])("does not pass with %s", (_, change, expected) => {
  expect(gpuReport({ ...good, ...change })).toEqual({
    text: expect.stringContaining(expected),
    passed: false,
  });
});
