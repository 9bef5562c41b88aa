/** Runs measure.py, and starts it again without any variant that faults or hangs the GPU. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { packageFile } from "../backends/package-file.ts";
import { CommandError, ExitStatus } from "../tools/command-line/index.ts";
import type { Sizes } from "./suites.ts";

export interface Result {
  readonly kind: "baseline" | "other" | "triton" | "ours";
  readonly label: string;
  readonly ms: number | null;
  readonly problem: string | null;
}

export interface Case {
  readonly suite: string;
  readonly sizes: Sizes;
  /** Those still to be timed, each with the path of its Python module and, on request, its schedule report. */
  variants: { readonly label: string; readonly module: string; readonly report?: string }[];
  readonly results: Result[];
  /** Floating-point operations or bytes, once the case has been timed. */
  work?: number;
}

export interface Settings {
  readonly runs: number;
  readonly peers: boolean;
}

export interface Device {
  readonly name: string;
  readonly sms: number;
  readonly pytorch: string;
}

type Event =
  | ({ event: "device" } & Device)
  | { event: "trying"; id: number; label: string }
  | { event: "timing"; id: number }
  | { event: "done"; id: number; work: number; results: Result[] };

const FIRST_CALL_LIMIT_MS = 5_000;
const TIMING_LIMIT_MS = 30_000;

interface Outcome {
  readonly last?: Event;
  readonly device?: Device;
  readonly failure?: string;
}

async function measureOnce(cases: readonly Case[], settings: Settings, folder: string): Promise<Outcome> {
  const pending = cases.map((entry, id) => ({ ...entry, id })).filter(({ work }) => work === undefined);
  const job = join(folder, "job.json");
  writeFileSync(job, JSON.stringify({ ...settings, cases: pending }));
  const python = spawn("python3", [packageFile("bench/measure.py"), job], {
    stdio: ["ignore", "pipe", "pipe"],
  });
  const closed = once(python, "close");
  let log = "";
  python.stderr.on("data", (chunk) => (log += chunk));
  let last: Event | undefined;
  let device: Device | undefined;
  let watchdog: NodeJS.Timeout | undefined;
  for await (const line of createInterface(python.stdout)) {
    if (!line.startsWith('{"event"')) continue;
    const event: Event = JSON.parse(line);
    last = event;
    clearTimeout(watchdog);
    if (event.event === "device") device = event;
    else if (event.event === "done") {
      cases[event.id].work = event.work;
      cases[event.id].results.push(...event.results);
    } else {
      const limit = event.event === "trying" ? FIRST_CALL_LIMIT_MS : TIMING_LIMIT_MS;
      watchdog = setTimeout(() => python.kill("SIGKILL"), limit);
    }
  }
  const [status] = await closed;
  clearTimeout(watchdog);
  if (status === 0) return { device };
  return { last, device, failure: python.killed ? "hung" : (/CUDA error.*/.exec(log)?.[0] ?? log.trim()) };
}

/** Fills in each case's results, and names the GPU. */
export async function measure(cases: readonly Case[], settings: Settings, folder: string): Promise<Device> {
  for (;;) {
    const { last, device, failure } = await measureOnce(cases, settings, folder);
    if (failure === undefined && device) return device;
    if (last?.event === "trying") {
      const { suite } = cases[last.id];
      for (const entry of cases.filter((other) => other.suite === suite && other.work === undefined)) {
        if (!entry.variants.some(({ label }) => label === last.label)) continue;
        entry.variants = entry.variants.filter(({ label }) => label !== last.label);
        entry.results.push({ kind: "ours", label: last.label, ms: null, problem: failure ?? null });
      }
    } else if (last?.event === "timing") {
      const problem = `a kernel of this case failed while being timed: ${failure}`;
      cases[last.id].work = 0;
      cases[last.id].results.push(
        ...cases[last.id].variants.map(({ label }) => ({ kind: "ours" as const, label, ms: null, problem })),
      );
    } else {
      throw new CommandError(
        `measuring needs PyTorch, Triton and a GPU, and failed:\n${failure}`,
        ExitStatus.badUsage,
      );
    }
  }
}
