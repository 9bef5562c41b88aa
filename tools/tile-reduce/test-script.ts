import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { systemReason } from "../../pass-manager/system-errors.ts";
import { UsageError, writeOutput } from "../command-line/index.ts";

export interface Verdict {
  /** How the script ended, such as `exits with 1`. Undefined if it exits with 0. */
  readonly refusal: string | undefined;
  readonly output: string;
}

const OUTPUT_KEPT = 2000;
/** A timer that is set for longer fires at once. */
const LONGEST_TIMER_MILLISECONDS = 2 ** 31 - 1;

/** What an editor did to the `#!` line. The system reports that as a missing file, or runs another shell. */
export function damageOfScript(path: string): string | undefined {
  const text = readFileSync(path, "latin1");
  if (text.startsWith("\xef\xbb\xbf#!")) return "it starts with a byte order mark; save it without one";
  return /^#!.*\r/.test(text) ? "its lines end in CRLF; save it with LF" : undefined;
}

function reasonNotToStart(program: string, error: NodeJS.ErrnoException): string {
  // The script itself has been found.
  if (error.code !== "ENOENT" || !existsSync(program)) return systemReason(error);
  return damageOfScript(program) ?? "the interpreter that its '#!' line names is missing";
}

/** The user's script, which exits with 0 for a file that is still interesting. */
export class TestScript {
  #running: ChildProcess | undefined;

  constructor(
    private readonly command: readonly string[],
    private readonly folder: string,
    private readonly fileName: string,
  ) {}

  /** Ends the script and all that it started. */
  stop(): void {
    try {
      if (this.#running?.pid) process.kill(-this.#running.pid, "SIGKILL");
    } catch {
      // They have all ended already.
    }
  }

  run(text: string, timeoutSeconds: number | undefined): Promise<Verdict> {
    const [program, ...args] = this.command;
    const file = join(this.folder, this.fileName);
    writeOutput(file, text);
    return new Promise((resolve, reject) => {
      const child = spawn(program, [...args, file], { detached: true, stdio: ["ignore", "pipe", "pipe"] });
      this.#running = child;
      let output = "";
      let timedOut = false;
      const giveUp = (): void => {
        timedOut = true;
        this.stop();
      };
      const timer =
        timeoutSeconds === undefined
          ? undefined
          : setTimeout(giveUp, Math.min(timeoutSeconds * 1000, LONGEST_TIMER_MILLISECONDS));
      for (const stream of [child.stdout, child.stderr])
        stream.setEncoding("utf8").on("data", (chunk: string) => {
          output = (output + chunk).slice(-OUTPUT_KEPT);
        });
      child.on("error", (error) =>
        reject(new UsageError(`cannot run '${program}': ${reasonNotToStart(program, error)}`)),
      );
      // What it left in the background would hold the pipes open.
      child.on("exit", () => this.stop());
      child.on("close", (status, signal) => {
        clearTimeout(timer);
        this.#running = undefined;
        const ending = timedOut
          ? "runs out of time"
          : signal
            ? `is ended by ${signal}`
            : `exits with ${status}`;
        resolve({ refusal: status === 0 ? undefined : ending, output });
      });
    });
  }
}
