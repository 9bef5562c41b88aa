/** Finds tests and runs one. */

import { mkdirSync, readdirSync, statSync } from "node:fs";
import { basename, delimiter, dirname, join, relative, resolve } from "node:path";
import { inTemporaryFolder } from "../../pass-manager/system-errors.ts";
import { InputError, readText, UsageError } from "../command-line/index.ts";
import { shellQuote } from "../command-line/shell-words.ts";
import { loadSuite, type Suite } from "./config.ts";
import { holds, parseScript, type Script, ScriptError } from "./script.ts";
import { runShell, substitutePaths, writeCommands } from "./shell.ts";

export interface Test {
  readonly suite: Suite;
  readonly path: string;
  /** `suite :: path/below/root`. */
  readonly name: string;
}

export type Verdict = "PASS" | "XFAIL" | "UNSUPPORTED" | "FAIL" | "XPASS" | "UNRESOLVED" | "TIMEOUT";

export interface TestResult {
  readonly verdict: Verdict;
  readonly output: string;
}

export function isFailure(verdict: Verdict): boolean {
  return verdict !== "PASS" && verdict !== "XFAIL" && verdict !== "UNSUPPORTED";
}

function testsIn(folder: string, suite: Suite): Test[] {
  return readdirSync(folder)
    .sort()
    .filter((name) => !name.startsWith(".") && name !== "node_modules" && !suite.excludes.includes(name))
    .flatMap((name) => {
      const path = join(folder, name);
      if (statSync(path, { throwIfNoEntry: false })?.isDirectory())
        return testsIn(path, loadSuite(path, suite));
      return suite.suffixes.some((suffix) => name.endsWith(suffix)) ? [testAt(path, suite)] : [];
    });
}

function testAt(path: string, suite: Suite): Test {
  return { suite, path, name: `${suite.name} :: ${relative(suite.root, path)}` };
}

export function findTests(given: string): Test[] {
  const path = resolve(given);
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) throw new UsageError(`cannot read '${given}': no such file or directory`);
  return entry.isDirectory() ? testsIn(path, loadSuite(path)) : [testAt(path, loadSuite(dirname(path)))];
}

export interface RunOptions {
  /** Where `tile-opt.js` and the other built commands are. */
  readonly commandFolder: string;
  /** An empty folder for this test alone. */
  readonly scratch: string;
  readonly timeoutSeconds?: number;
}

function shellScript({ suite, path }: Test, script: Script, scratch: string): string {
  const paths = new Map([
    ["%s", path],
    ["%S", dirname(path)],
    ["%p", dirname(path)],
    ["%t", join(scratch, `${basename(path)}.tmp`)],
    ["%T", scratch],
    ["%basename_t", basename(path)],
  ]);
  const steps = script.runs.map(({ line, command }) => {
    let expanded = command;
    for (const [name, text] of Object.entries(suite.substitutions))
      expanded = expanded.split(name).join(text);
    expanded = substitutePaths(expanded, paths);
    return `echo ${shellQuote(`RUN at line ${line}: ${expanded}`)} >&2\n{ ${expanded || ":"}\n} || exit`;
  });
  return steps.join("\n");
}

async function runScript(test: Test, options: RunOptions): Promise<TestResult> {
  const { suite } = test;
  const script = parseScript(readText(test.path));
  const isTrue = (condition: string): boolean => holds(condition, suite.features);
  const missing = script.requires.find((condition) => !isTrue(condition));
  if (missing) return { verdict: "UNSUPPORTED", output: `requires ${missing.trim()}\n` };
  const excluded = script.unsupported.find(isTrue);
  if (excluded) return { verdict: "UNSUPPORTED", output: `unsupported with ${excluded.trim()}\n` };
  const shouldFail = script.xfail.some((condition) => condition.trim() === "*" || isTrue(condition));

  const [commands, cwd] = [join(options.scratch, "bin"), join(options.scratch, "Output")];
  inTemporaryFolder(() => {
    writeCommands(commands, options.commandFolder, suite.tools);
    mkdirSync(cwd);
  });
  const env: NodeJS.ProcessEnv = {
    ...process.env,
    TILE_PLUGIN_ROOT: dirname(test.path),
    ...suite.environment,
  };
  env.PATH = `${commands}${delimiter}${env.PATH}`;
  const { status, output } = await runShell(shellScript(test, script, cwd), { ...options, cwd, env });
  if (status === "timeout") return { verdict: "TIMEOUT", output };
  if (status === 0) return { verdict: shouldFail ? "XPASS" : "PASS", output };
  return { verdict: shouldFail ? "XFAIL" : "FAIL", output: `${output}exit status ${status}\n` };
}

export async function runTest(test: Test, options: RunOptions): Promise<TestResult> {
  try {
    return await runScript(test, options);
  } catch (error) {
    if (!(error instanceof ScriptError || error instanceof InputError)) throw error;
    return { verdict: "UNRESOLVED", output: `${test.path}: error: ${error.message}\n` };
  }
}
