import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "it's a suite "));
afterAll(() => rmSync(folder, { recursive: true }));

const cases: Record<string, [script: string, verdict: string]> = {
  paths: [`RUN: cp %s %t && cmp "%t" '%S/paths.test'`, "PASS"],
  continued: ["RUN: echo a \\\r\nRUN: b | grep 'a b' | count 1\r\n", "PASS"],
  settings: ['RUN: test %greeting = "$WORD"', "PASS"],
  defined: [
    "DEFINE: %{n} = 1\nDEFINE: %{is} = test %{n} \\\nDEFINE: =\nRUN: %{is} 1\nREDEFINE: %{n} = 2\nRUN: %{is} 2",
    "PASS",
  ],
  "defined-twice": ["DEFINE: %{n} = 1\nDEFINE: %{n} = 2\nRUN: true", "UNRESOLVED"],
  unfinished: ["RUN: true \\", "UNRESOLVED"],
  "second-line": ["RUN: true\nRUN: false\nRUN: true", "FAIL"],
  "pipe-head": ["RUN: false | cat", "FAIL"],
  negated: ["RUN: not false", "PASS"],
  "negated-success": ["RUN: not true", "FAIL"],
  "negated-crash": ["RUN: not sh -c 'exit 70'", "FAIL"],
  "negated-typo": ["RUN: not tile-optt", "FAIL"],
  requires: ["REQUIRES: fast && !(absent || slow)\nRUN: true", "PASS"],
  "requires-missing": ["REQUIRES: fast, absent\nRUN: false", "UNSUPPORTED"],
  unsupported: ["UNSUPPORTED: f{{.*}}\nRUN: false", "UNSUPPORTED"],
  xfail: ["XFAIL: *\nRUN: false", "XFAIL"],
  xpass: ["XFAIL: fast\nRUN: true", "XPASS"],
  empty: ["nothing to run", "UNRESOLVED"],
  "bad-condition": ["REQUIRES: fast &&\nRUN: true", "UNRESOLVED"],
};
for (const [name, [script]] of Object.entries(cases)) writeFileSync(join(folder, `${name}.test`), script);
writeFileSync(
  join(folder, "lit.yaml"),
  "name: demo\nsuffixes: .test\nfeatures: [fast]\nsubstitutions: {'%greeting': hi}\nenvironment: {WORD: hi}\ntools: {absent: ./no-such-tool}",
);

const lit = (...args: string[]) =>
  spawnSync(process.execPath, ["dist/tile-lit.js", folder, ...args], { encoding: "utf8" });

it("gives each test its verdict", () => {
  const { stdout, status } = lit();
  for (const [name, [, verdict]] of Object.entries(cases)) {
    expect(stdout).toMatch(new RegExp(`^${verdict}: demo :: ${name}.test`, "m"));
  }
  expect(stdout).toContain("6 passed, 10 failed, 2 skipped, 1 failed as expected");
  expect(status).toBe(1);
});

it("filters tests by name", () => {
  expect(lit("--filter=negated", "--filter-out=-")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("1 passed, 0 failed"),
  });
  expect(lit("--filter=nothing").status).toBe(2);
});
