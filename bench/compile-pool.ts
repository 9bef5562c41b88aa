/** Runs the compiler in other processes, as many at a time as there are cores. */
import { execFile } from "node:child_process";
import { availableParallelism } from "node:os";
import { packageFile } from "../backends/package-file.ts";

export interface CompilerRun {
  readonly status: number;
  readonly output: string;
  /** Its diagnostics. */
  readonly log: string;
}

let running = 0;
const waiting: (() => void)[] = [];

/** `source` is the compiler's standard input. */
export async function runCompiler(args: readonly string[], source: string): Promise<CompilerRun> {
  if (running < availableParallelism()) running++;
  else await new Promise<void>((resume) => waiting.push(resume));
  try {
    return await new Promise((resolve) => {
      const child = execFile(
        process.execPath,
        [packageFile("dist/tile-opt.js"), ...args],
        (error, output, log) =>
          resolve({ status: error ? (child.exitCode ?? 1) : 0, output, log: log || (error?.message ?? "") }),
      );
      // A compiler that refuses its options exits without reading.
      child.stdin?.on("error", () => {}).end(source);
    });
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}
