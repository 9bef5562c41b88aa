import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";

test.each(["frontend", "kernels"])("the example in docs/%s.md prints what its last comment says", (page) => {
  const [, code, promised] = /```ts\n([\s\S]*?\/\/ ([^\n]*))\n```/.exec(
    readFileSync(`docs/${page}.md`, "utf8"),
  );
  // Inside the package, so that it can import the built package by name.
  const folder = mkdtempSync("dist/example-");
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(`${folder}/example.ts`, code);
  const output = execFileSync(process.execPath, ["--import=tsx", `${folder}/example.ts`], {
    encoding: "utf8",
  });
  expect(output.trimEnd().split("\n").at(-1)).toBe(promised);
});
