/** Runs RUN lines with bash. */

import { spawn } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { UsageError } from "../../pass-manager/errors.ts";
import { shellQuote } from "../command-line/shell-words.ts";

/** Replaces `%s` and the like with paths, quoted to suit where they stand, and `%%` with `%`. */
export function substitutePaths(command: string, paths: ReadonlyMap<string, string>): string {
  let openQuote = "";
  return command.replace(/%(?:%|basename_t|[sSptT])|\\["\\]|["']/g, (token) => {
    if (token === "%%") return "%";
    const path = paths.get(token);
    if (path !== undefined) return openQuote + shellQuote(path) + openQuote;
    if (token.length === 1 && (!openQuote || openQuote === token)) openQuote = openQuote ? "" : token;
    return token;
  });
}

/** Like LLVM's, `not` accepts a failure but not a crash. Our commands report their own bugs with status 70. */
const NOT_SCRIPT = `
if [ "$1" = --crash ]; then crash=1; shift; fi
"$@"
status=$?
if [ $status -eq 70 ] || [ $status -gt 128 ]; then [ -n "$crash" ]; else [ -z "$crash" ] && [ $status -ne 0 ] && [ $status -lt 126 ]; fi`;

const COUNT_SCRIPT = `
lines=$(wc -l)
[ $lines -eq "$1" ] || { echo "expected $1 lines, got $lines" >&2; exit 1; }`;

/** Fills `folder` with the commands that RUN lines can call: ours from `commandFolder`, and the suite's tools. */
export function writeCommands(
  folder: string,
  commandFolder: string,
  tools: Readonly<Record<string, string>>,
): void {
  const exec = (...words: string[]): string => `exec ${words.map(shellQuote).join(" ")} "$@"`;
  const ours = (file: string): string => exec(process.execPath, join(commandFolder, file));
  const scripts = new Map([
    ["not", NOT_SCRIPT],
    ["count", COUNT_SCRIPT],
    ["FileCheck", ours("tile-filecheck.js")],
  ]);
  for (const file of readdirSync(commandFolder)) {
    if (/^tile-[a-z]+\.js$/.test(file)) scripts.set(basename(file, ".js"), ours(file));
  }
  for (const [name, path] of Object.entries(tools)) scripts.set(name, exec(path));
  mkdirSync(folder, { recursive: true });
  for (const [name, script] of scripts)
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

export interface ShellResult {
  readonly status: number | "timeout";
  readonly output: string;
}

export interface ShellOptions {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly timeoutSeconds?: number;
}

export function runShell(script: string, { cwd, env, timeoutSeconds }: ShellOptions): Promise<ShellResult> {
  return new Promise((resolve, reject) => {
    // A test that may time out gets a process group, so that its whole pipeline can be ended.
    const detached = timeoutSeconds !== undefined;
    const shell = spawn("bash", ["-o", "pipefail", "-c", script], {
      cwd,
      env,
      detached,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const chunks: Buffer[] = [];
    let timedOut = false;
    const stop = (): void => {
      timedOut = true;
      if (shell.pid) process.kill(-shell.pid, "SIGKILL");
    };
    const timer = detached ? setTimeout(stop, timeoutSeconds * 1000) : undefined;
    for (const stream of [shell.stdout, shell.stderr])
      stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    shell.on("error", (error) => reject(new UsageError(`cannot run bash: ${error.message}`)));
    shell.on("close", (status) => {
      clearTimeout(timer);
      resolve({ status: timedOut ? "timeout" : (status ?? 1), output: Buffer.concat(chunks).toString() });
    });
  });
}
