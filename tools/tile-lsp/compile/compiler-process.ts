import { type ChildProcess, fork } from "node:child_process";
import { constants, setPriority } from "node:os";
import { packageFile } from "../../../backends/package-file.ts";
import { type Compiled, type CompileRequest, failedCompile } from "./protocol.ts";

const LONGEST_COMPILE_SECONDS = 60;
/** A compile that nobody awaits any more gets this long to end, since a new process starts cold. */
const GRACE_MILLISECONDS = 2000;

/** Compiles in another process, so that no kernel can keep the server from answering, or end it. */
export class CompilerProcess {
  #child: ChildProcess | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly plugins: readonly string[]) {}

  /** One at a time. Undefined once `signal` says that the answer is out of date. */
  compile(request: CompileRequest, signal: AbortSignal): Promise<Compiled | undefined> {
    const result = this.#queue.then(() => (signal.aborted ? undefined : this.#send(request, signal)));
    this.#queue = result;
    return result;
  }

  stop(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }

  #start(): ChildProcess {
    // Standard output carries the protocol, so whatever a plugin prints goes to standard error.
    const child = fork(packageFile("dist/lsp-worker.js"), this.plugins, { stdio: ["ignore", 2, 2, "ipc"] });
    // Keystrokes go first. The threads that it starts later inherit this.
    if (child.pid) setPriority(child.pid, constants.priority.PRIORITY_LOW);
    const forget = (): void => {
      if (this.#child === child) this.#child = undefined;
    };
    return child.on("exit", forget).on("error", forget);
  }

  #send(request: CompileRequest, signal: AbortSignal): Promise<Compiled | undefined> {
    this.#child ??= this.#start();
    const child = this.#child;
    return new Promise((resolve) => {
      const finish = (compiled: Compiled): void => {
        clearTimeout(timer);
        child.off("message", finish).off("exit", crashed).off("error", crashed);
        signal.removeEventListener("abort", hurry);
        resolve(signal.aborted ? undefined : compiled);
      };
      const giveUp = (reason: string): void => {
        this.stop();
        finish(failedCompile(request.target, `compiling for ${request.target} ${reason}`));
      };
      const crashed = (): void => giveUp("ended the compiler's process; the server's log may say why");
      const tooLong = (): void => giveUp(`was stopped after ${LONGEST_COMPILE_SECONDS} seconds`);
      let timer = setTimeout(tooLong, LONGEST_COMPILE_SECONDS * 1000);
      const hurry = (): void => {
        clearTimeout(timer);
        timer = setTimeout(tooLong, GRACE_MILLISECONDS);
      };
      signal.addEventListener("abort", hurry);
      child.on("message", finish).on("exit", crashed).on("error", crashed).send(request);
    });
  }
}
