import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, it } from "vitest";
import { type FileCheckOptions, fileCheck } from "../../tools/tile-filecheck/filecheck.ts";
import { findLlvmTool } from "../harness/oracle.ts";
import { runs } from "../harness/sampling.ts";

const check = (checks: string, input: string, options: Partial<FileCheckOptions> = {}) =>
  fileCheck({ name: "checks", text: checks }, { name: "input", text: input }, options);

describe("directives", () => {
  it.each([
    ["CHECK: a\nCHECK-NEXT: b", "a\nb", "a\n\nb"],
    ["CHECK: a\nCHECK-SAME: b", "a b", "a\nb"],
    ["CHECK: a\nCHECK-NOT: x\nCHECK: b", "x a b x", "a x b"],
    ["CHECK-DAG: a\nCHECK-DAG: b\nCHECK-DAG: a", "b a a", "b a"],
    ["CHECK-DAG: a\nCHECK-NOT: x\nCHECK-DAG: b", "a b", "b a"],
    ["CHECK-LABEL: f\nCHECK: a\nCHECK-LABEL: g", "f a g", "f g a g"],
    ["CHECK: a\nCHECK-EMPTY:\nCHECK-NEXT: b", "a\n\nb", "a\n \nb"],
    ["CHECK-COUNT-3: a", "a a\na", "a a"],
    ["CHECK: [[V:v[0-9]+]] = \nCHECK: use [[V]];", "v1 = x\nuse v1;", "v1 = x\nuse v2;"],
    ["CHECK: [[#%x,N:]],\nCHECK: [[#mul(N,2)+1]];", "a, 15;", "a, 21;"],
    ["CHECK: [[V:a|ab]]\nCHECK: [[V]];", "ab ab;", "ab a;"],
    ["CHECK{LITERAL}: [[1, 2]]", "[[1, 2]]", "[1, 2]"],
    ["COM: CHECK: x\r\nCHECK: line [[@LINE]]\r\n", "line   2\r\n", "line 1"],
  ])("%j", (checks, good, bad) => {
    expect(check(checks, good)).toEqual({ status: 0, messages: "" });
    expect(check(checks, bad).status).toBe(1);
  });

  it("names the line of a malformed directive", () => {
    expect(check("CHECK: a\nCHECK: {{(}}", "a")).toMatchObject({
      status: 2,
      messages: expect.stringMatching(/^checks:2:8: error: invalid regex/),
    });
  });

  it("survives any check text", () => {
    const junk = fc.array(
      fc.constantFrom(..."[]{}()#%,:*+?|\\^$@-=. a1x", "[[", "]]", "{{", "}}", "[[#", "@LINE"),
    );
    fc.assert(
      fc.property(junk, (parts) => {
        expect([0, 1, 2]).toContain(check(`CHECK: ${parts.join("")}`, "a1 x\n").status);
      }),
      { numRuns: runs(3000) },
    );
  });
});

const llvmFileCheck = findLlvmTool("FileCheck");
const folder = mkdtempSync(join(tmpdir(), "filecheck-"));
afterAll(() => rmSync(folder, { recursive: true }));

const word = fc.constantFrom("a", "b", "ab", "A", "1", "2", "12", "0x1f", "-3", " ", "  ", "[", ".");
const block = fc.constantFrom(
  ...[
    "{{.*}}",
    "{{a|ab}}",
    "{{[^a]+}}",
    "{{^}}",
    "{{$}}",
    "{{[[:digit:]]+}}",
    "{{(a?)(ab)?}}",
    "{{[[:space:]]}}",
  ],
  ...[
    "[[V:[ab]+]]",
    "[[V]]",
    "[[$G:[0-9]]]",
    "[[$G]]",
    "[[D]]",
    "[[@LINE]]",
    "[[#@LINE+1]]",
    "[[#]]",
    "[[#N:]]",
  ],
  ...[
    "[[#N+1]]",
    "[[#%d,S:]]",
    "[[#%#x,H:]]",
    "[[#%.2u,]]",
    "[[#max(N,2)]]",
    "[[#%u,K-2]]",
    "[[#M:==N]]",
    "{{a{2}b}}",
  ],
);
const pattern = fc
  .array(fc.oneof({ arbitrary: word, weight: 2 }, block), { minLength: 1, maxLength: 2 })
  .map((parts) => parts.join(""));
const suffix = fc.constantFrom(
  "",
  "",
  "",
  "-NEXT",
  "-SAME",
  "-NOT",
  "-DAG",
  "-DAG",
  "-LABEL",
  "-COUNT-2",
  "{LITERAL}",
);
const directive = fc.oneof(
  { arbitrary: fc.tuple(suffix, pattern).map(([kind, text]) => `// CHECK${kind}: ${text}`), weight: 12 },
  fc.constantFrom(
    "CHECK-EMPTY:",
    "CHECK-EMPTY:",
    "COM: CHECK: zz",
    "XCHECK: zz",
    "CHECK-NOT-DAG: a",
    "CHECK_NEXT: a",
  ),
);
const inputText = fc
  .array(fc.oneof({ arbitrary: word, weight: 3 }, fc.constant("\n")), {
    minLength: 10,
    maxLength: 80,
    size: "max",
  })
  .map((parts) => parts.join(""));
const flagOptions: Record<string, Partial<FileCheckOptions>> = {
  "--match-full-lines": { matchFullLines: true },
  "--strict-whitespace": { strictWhitespace: true },
  "--ignore-case": { ignoreCase: true },
  "--enable-var-scope": { enableVarScope: true },
  "--implicit-check-not=0x1f1": { implicitCheckNot: ["0x1f1"] },
};

it.skipIf(!llvmFileCheck)("agrees with LLVM's FileCheck on generated cases (needs FileCheck 22)", () => {
  const seen = new Set<number>();
  const flagList = fc.subarray(Object.keys(flagOptions), { maxLength: 2 });
  fc.assert(
    fc.property(
      fc.array(directive, { minLength: 1, maxLength: 4 }),
      inputText,
      flagList,
      (lines, input, flags) => {
        const checks = `${lines.join("\n")}\n`;
        writeFileSync(join(folder, "checks"), checks);
        const theirs = spawnSync(
          llvmFileCheck ?? "",
          [join(folder, "checks"), "-DD=ab", "-D#K=3", ...flags],
          { input },
        );
        const options = Object.assign(
          { definitions: ["D=ab", "#K=3"] },
          ...flags.map((flag) => flagOptions[flag]),
        );
        const ours = check(checks, input, options);
        seen.add(ours.status);
        expect(ours.status, `${theirs.stderr}\n${ours.messages}`).toBe(theirs.status);
      },
    ),
    { numRuns: runs(400) },
  );
  expect([...seen].sort()).toEqual([0, 1, 2]);
});
