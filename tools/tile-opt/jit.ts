import type { PassObserver } from "../../pass-manager/index.ts";

const PATIENCE_MICROSECONDS = 1_000_000;

/** Collecting the old generation would find little garbage in a short run. */
const DEFERRED = ["opt", "incremental-marking"];

/**
 * Compiling a kernel runs much code a few times each, so V8's optimiser would double the CPU time and
 * finish too late to help. This holds it back until the run has turned out to be a long one.
 */
export function deferOptimiser(): PassObserver {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  let deferred = true;
  const resume = (): void => {
    if (deferred) for (const flag of DEFERRED) setFlagsFromString(`--${flag}`);
    deferred = false;
  };
  for (const flag of DEFERRED) setFlagsFromString(`--no-${flag}`);
  // Fewer scavenges on the way to a large young generation. A greater factor costs small kernels page faults.
  if (!process.env.TILE_WRITE_CODE_CACHE) setFlagsFromString("--semi-space-growth-factor=4");
  // V8 takes a code cache only under the flags that it was written with.
  process.prependListener("exit", resume);
  return {
    passRan() {
      if (process.cpuUsage().user > PATIENCE_MICROSECONDS) resume();
    },
  };
}

const LARGE_INPUT_CHARACTERS = 200_000;

/**
 * On a large input, time is spread thinly over many functions. Inlining any but the smallest of them, or peeling
 * their loops, costs V8's optimiser more than it saves: a quarter of all CPU time at 100,000 ops.
 */
export function tuneOptimiserFor(input: string): void {
  if (input.length < LARGE_INPUT_CHARACTERS || process.env.TILE_WRITE_CODE_CACHE) return;
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  setFlagsFromString("--max-inlined-bytecode-size=40");
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=150");
  setFlagsFromString("--no-turbo-loop-peeling");
  // The young generation will reach its full size anyway, and each step on the way copies what lives.
  setFlagsFromString("--semi-space-growth-factor=16");
}
