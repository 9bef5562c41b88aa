import { spawnSync } from "node:child_process";
import { expect, it } from "vitest";
import { findTests } from "../../tools/tile-lit/runner.ts";
import { findLlvmTool } from "../harness/oracle.ts";

const lit = findLlvmTool("lit");

it.skipIf(!lit)("LLVM's own lit and FileCheck pass the suite (needs lit 22)", { timeout: 600_000 }, () => {
  const { status, stdout, stderr } = spawnSync(lit ?? "", ["-sv", "--no-progress-bar", "test/lit"], {
    encoding: "utf8",
  });
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain(`Total Discovered Tests: ${findTests("test/lit").length}\n`);
});
