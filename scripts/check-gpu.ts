/** `npm run check-gpu`: runs the tests and the benchmark on this machine's GPU, and writes a short report. */

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { Gpu } from "../runtime/cuda/gpu.ts";
import { printLine, temporaryFolder } from "../tools/command-line/files.ts";
import { commandLine, ExitStatus, readText, runMain, writeOutput } from "../tools/command-line/index.ts";
import { gpuReport, type TestRun } from "./gpu-report.ts";

/** The folders whose kernels also run on a GPU, where there is one. */
const TESTS = ["gpu", "simulator", "explicit", "schedule", "tile", "kernels"].map((name) => `test/${name}/`);
const SUITES = ["gemm", "fp8", "attention", "softmax"];

function runTests(filters: readonly string[]): TestRun["testResults"] | undefined {
  const results = join(temporaryFolder("tile-check-gpu-"), "tests.json");
  const reporters = ["--reporter=dot", "--reporter=json", `--outputFile=${results}`];
  // A kernel that faults spoils its process's CUDA context, so each file has a process of its own.
  spawnSync("npx", ["vitest", "run", "--isolate", ...reporters, ...filters], { stdio: "inherit" });
  if (!existsSync(results)) return undefined;
  const { testResults }: TestRun = JSON.parse(readText(results));
  return testResults.map((file) => ({ ...file, name: relative(".", file.name) }));
}

const outputOf = (program: string, ...args: string[]): string =>
  spawnSync(program, args, { encoding: "utf8" }).stdout?.trim() || "unknown";

runMain("check-gpu", async (args) => {
  const options = commandLine("check-gpu", "Tests and times the project on this GPU, and writes a report.")
    .option("-o <file>", "the report", "gpu-report.md")
    .option("--tests <paths...>", "only these tests", TESTS)
    .option("--suites <names...>", "these suites of the benchmark, which needs PyTorch", SUITES)
    .parse(args, { from: "user" })
    .opts<{ o: string; tests: string[]; suites: string[] }>();
  const gpu = Gpu.open();
  const files = runTests(options.tests);
  printLine(`Timing ${options.suites.join(", ")}`);
  const bench = spawnSync("npm", ["run", "-s", "bench", "--", "--no-peers", ...options.suites], {
    encoding: "utf8",
  });
  const { text, passed } = gpuReport({
    machine: {
      GPU: `${gpu.name}, ${gpu.multiprocessors} SMs`,
      Target: gpu.bestTarget(),
      Driver: outputOf("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"),
      Commit: outputOf("git", "describe", "--always", "--dirty"),
    },
    files,
    bench,
  });
  writeOutput(options.o, text);
  printLine(`Wrote ${options.o}. Nothing has been sent.`);
  return passed ? ExitStatus.success : ExitStatus.wrongInput;
});
