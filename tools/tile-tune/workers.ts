/** The tuner's child processes: several that compile, and one that uses the GPU and is replaced after a fault. */
import { type ChildProcess, fork } from "node:child_process";
import { availableParallelism } from "node:os";
import { UsageError } from "../../ir/index.ts";
import type { KernelChoice } from "../../runtime/kernel-choice.ts";
import { type Built, Experiments } from "../../runtime/tuning/experiments.ts";
import type { Dropped, Laboratory } from "../../runtime/tuning/search.ts";
import type { TargetName } from "../../targets/index.ts";
import { messageOf } from "../command-line/index.ts";
import { type PluginFlags, registryWithPlugins } from "../command-line/plugins.ts";

export const WORKER_FLAG = "--worker";

type Method = "build" | "check" | "time";
type Request = { [M in Method]: { method: M; args: Parameters<Experiments[M]> } }[Method];
type Reply<Result> = { readonly result: Result } | { readonly failure: string; readonly isUsage: boolean };

export async function serve(plugins: PluginFlags): Promise<void> {
  const experiments = registryWithPlugins(plugins).then((registry) => new Experiments(registry));
  process.on("message", async (request: Request) => {
    try {
      const result = Reflect.apply((await experiments)[request.method], await experiments, request.args);
      process.send?.({ result });
    } catch (error) {
      process.send?.({ failure: messageOf(error).split("\n")[0], isUsage: error instanceof UsageError });
    }
  });
}

class Worker {
  #child: ChildProcess | undefined;

  constructor(
    private readonly plugins: PluginFlags,
    private readonly limitSeconds: number,
  ) {}

  /** A candidate that fails in any way is dropped, and the next one gets a fresh process. */
  async call<M extends Method>(
    method: M,
    ...args: Parameters<Experiments[M]>
  ): Promise<ReturnType<Experiments[M]> | Dropped> {
    this.#child ??= fork(process.argv[1], [WORKER_FLAG, JSON.stringify(this.plugins)], {
      serialization: "advanced",
    });
    const child = this.#child;
    let timer: NodeJS.Timeout | undefined;
    const reply = await new Promise<Reply<ReturnType<Experiments[M]>>>((resolve) => {
      const fail = (failure: string): void => resolve({ failure, isUsage: false });
      timer = setTimeout(fail, 1000 * this.limitSeconds, `no answer within ${this.limitSeconds} s`);
      child.once("message", resolve).once("exit", () => fail("its process ended"));
      child.send({ method, args });
    });
    clearTimeout(timer);
    child.removeAllListeners("exit");
    if ("result" in reply) return reply.result;
    this.stop();
    if (reply.isUsage) throw new UsageError(reply.failure);
    return { dropped: reply.failure };
  }

  stop(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }
}

export interface Setup {
  readonly target: TargetName;
  /** Absent: check on the simulator, and time nothing. */
  readonly gpu: string | undefined;
  readonly plugins: PluginFlags;
  readonly limitSeconds: number;
}

export function openLaboratory({
  target,
  gpu,
  plugins,
  limitSeconds,
}: Setup): Laboratory<Built> & { close(): void } {
  const runner = new Worker(plugins, limitSeconds);
  const compilers = Array.from(
    { length: Math.max(1, availableParallelism() - 1) },
    () => new Worker(plugins, limitSeconds),
  );
  const queues: Promise<unknown>[] = compilers.map(() => Promise.resolve());
  let started = 0;
  let closed = false;
  return {
    target,
    gpu: gpu ?? "",
    build(candidate: KernelChoice) {
      const i = started++ % compilers.length;
      const build = queues[i].then(() =>
        closed ? { dropped: "the search ended" } : compilers[i].call("build", candidate, target),
      );
      queues[i] = build;
      return build;
    },
    check: (built, reference, args) => runner.call("check", built, reference, args, gpu === undefined),
    time: gpu === undefined ? undefined : (...args) => runner.call("time", ...args),
    close() {
      closed = true;
      for (const worker of [runner, ...compilers]) worker.stop();
    },
  };
}
