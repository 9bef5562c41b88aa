import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { InvalidArgumentError } from "commander";
import { printLine, temporaryFolder } from "../command-line/files.ts";
import {
  commandLine,
  ExitStatus,
  messageOf,
  positiveInteger,
  runMain,
  UsageError,
} from "../command-line/index.ts";
import { findTests, isFailure, runTest, type Test, type TestResult, type Verdict } from "./runner.ts";

interface Flags {
  readonly filter?: RegExp;
  readonly filterOut?: RegExp;
  readonly workers: number;
  readonly timeout?: number;
  readonly succinct?: boolean;
  readonly showAll?: boolean;
  readonly showTests?: boolean;
  readonly showConfig?: boolean;
  readonly keep?: boolean;
}

function regex(source: string): RegExp {
  try {
    return new RegExp(source, "i");
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function printResult(test: Test, { verdict, output }: TestResult, progress: string, flags: Flags): void {
  if (isFailure(verdict) || !flags.succinct) printLine(`${verdict}: ${test.name} (${progress})`);
  if (isFailure(verdict) || flags.showAll) printLine(`${"*".repeat(20)}\n${output}${"*".repeat(20)}`);
}

function printSummary(verdicts: ReadonlyMap<Test, Verdict>): void {
  const failed = [...verdicts].filter(([, verdict]) => isFailure(verdict));
  const count = (wanted: Verdict): number =>
    [...verdicts.values()].filter((verdict) => verdict === wanted).length;
  if (failed.length > 0)
    printLine(`\nFailed tests:\n${failed.map(([test, verdict]) => `  ${verdict}: ${test.name}`).join("\n")}`);
  const expected = count("XFAIL") > 0 ? `, ${count("XFAIL")} failed as expected` : "";
  printLine(`\n${count("PASS")} passed, ${failed.length} failed, ${count("UNSUPPORTED")} skipped${expected}`);
}

async function runAll(tests: readonly Test[], flags: Flags): Promise<number> {
  const scratchRoot = temporaryFolder("tile-lit-", { keep: flags.keep });
  const commandFolder = dirname(fileURLToPath(import.meta.url));
  const verdicts = new Map<Test, Verdict>();
  const queue = tests.entries();
  const work = async (): Promise<void> => {
    for (const [index, test] of queue) {
      const scratch = join(scratchRoot, String(index));
      const result = await runTest(test, { commandFolder, scratch, timeoutSeconds: flags.timeout });
      verdicts.set(test, result.verdict);
      printResult(test, result, `${verdicts.size} of ${tests.length}`, flags);
    }
  };
  try {
    await Promise.all(tests.slice(0, flags.workers).map(work));
  } finally {
    if (flags.keep) printLine(`Temporary files are in ${scratchRoot}`);
  }
  printSummary(verdicts);
  return [...verdicts.values()].some(isFailure) ? ExitStatus.wrongInput : ExitStatus.success;
}

runMain("tile-lit", (args) => {
  const command = commandLine("tile-lit", "Runs the RUN lines of test files, as LLVM's lit does.")
    .argument("<paths...>", "test files, and folders to search")
    .option("--filter <regex>", "run only tests whose name matches", regex)
    .option("--filter-out <regex>", "skip tests whose name matches", regex)
    .option("-j, --workers <count>", "tests run at once", positiveInteger, availableParallelism())
    .option("--timeout <seconds>", "end a test that runs longer", positiveInteger)
    .option("-s, --succinct", "list failing tests only")
    .option("-v, --verbose", "show the output of failing tests (always on)")
    .option("-a, --show-all", "show the output of every test")
    .option("--show-tests", "list the tests without running them")
    .option("--show-config", "print the first test's suite settings as JSON")
    .option("--keep", "keep the temporary files")
    .parse(args, { from: "user" });
  const flags = command.opts<Flags>();
  const found = new Map(command.args.flatMap(findTests).map((test) => [test.path, test]));
  const tests = [...found.values()].filter(
    ({ name }) => (flags.filter?.test(name) ?? true) && !flags.filterOut?.test(name),
  );
  if (tests.length === 0)
    throw new UsageError(found.size > 0 ? "the filters leave no test" : "found no tests");
  if (!flags.showConfig && !flags.showTests) return runAll(tests, flags);
  printLine(
    flags.showConfig ? JSON.stringify(tests[0]?.suite, null, 2) : tests.map((test) => test.name).join("\n"),
  );
  return ExitStatus.success;
});
