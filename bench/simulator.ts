/**
 * The simulator's speed on examples/gemm.mlir, against a plain triple loop.
 *
 *     npx tsx bench/simulator.ts [TARGET...]
 *
 * Each figure is the median of several fresh processes, so it includes parsing the PTX and warming up the
 * JavaScript engine. Compiling the kernel and making its inputs are not timed.
 */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { signatureOf } from "../backends/plan/signature.ts";
import { Compiler } from "../runtime/build.ts";
import { findEntry } from "../runtime/entry.ts";
import { hostFunctionOf } from "../runtime/executables.ts";
import { bindInputs } from "../runtime/inputs.ts";
import { SimulatedModule } from "../runtime/simulated.ts";
import { type TargetName, targetNames } from "../targets/index.ts";

const SIZE = 512;
const PROCESSES = 3;
const ONE_RUN = "--one-run";

interface Run {
  /** Without one, the triple loop. */
  readonly target?: TargetName;
  readonly checks?: boolean;
  readonly shape: readonly [m: number, n: number, k: number];
}

interface Measurement {
  readonly seconds: number;
  readonly megabytes: number;
}

/** C = A * B^T, so that both operands are read in order: the faster way to write the loop. */
function multiply(a: Float32Array, b: Float32Array, c: Float32Array, size: number): void {
  for (let row = 0; row < size; row++) {
    for (let column = 0; column < size; column++) {
      let sum = 0;
      for (let index = 0; index < size; index++) sum += a[row * size + index] * b[column * size + index];
      c[row * size + column] = sum;
    }
  }
}

function tripleLoop(): () => void {
  const [a, b, c] = [0, 1, 2].map(() => Float32Array.from({ length: SIZE * SIZE }, Math.random));
  return () => multiply(a, b, c, SIZE);
}

function simulation(target: TargetName, { checks, shape: [m, n, k] }: Run): () => void {
  const compiler = new Compiler({ cache: false });
  const module = compiler.load(readFileSync(new URL("../examples/gemm.mlir", import.meta.url), "utf8"));
  const func = findEntry(module);
  const program = compiler.program(module, target);
  const specs = { A: `random:${m}x${k}`, B: `random:${n}x${k}`, C: `zeros:${m}x${n}` };
  const inputs = bindInputs(signatureOf(func).arguments, new Map(Object.entries(specs)));
  return () => new SimulatedModule(program).call(hostFunctionOf(program, func), inputs, { checks });
}

function measureHere(run: Run): Measurement {
  const work = run.target ? simulation(run.target, run) : tripleLoop();
  const start = performance.now();
  work();
  return { seconds: (performance.now() - start) / 1000, megabytes: process.resourceUsage().maxRSS / 1024 };
}

function measure(run: Run): Measurement {
  const command = [...process.execArgv, process.argv[1], ONE_RUN, JSON.stringify(run)];
  const once = (): Measurement => JSON.parse(execFileSync(process.execPath, command, { encoding: "utf8" }));
  return Array.from({ length: PROCESSES }, once).sort((a, b) => a.seconds - b.seconds)[PROCESSES >> 1];
}

function report(label: string, { seconds, megabytes }: Measurement, reference: Measurement): void {
  const columns = [
    `${seconds.toFixed(2)} s`,
    `${(seconds / reference.seconds).toFixed(1)}x`,
    `${megabytes.toFixed(0)} MB`,
  ];
  console.log(label.padEnd(44) + columns.map((column) => column.padStart(10)).join(""));
}

function main(names: readonly string[]): void {
  const chosen = targetNames.filter((name) =>
    (names.length > 0 ? names : ["sm_80", "sm_90a", "sm_100a"]).includes(name),
  );
  const cube = [SIZE, SIZE, SIZE] as const;
  const loop = measure({ shape: cube });
  report(`${cube.join("x")}, triple loop`, loop, loop);
  for (const target of chosen) {
    for (const checks of [false, true])
      report(`${target}, checks ${checks ? "on" : "off"}`, measure({ target, checks, shape: cube }), loop);
  }
  console.log("\nTen times the tiles, with checks:");
  for (const target of chosen) {
    const shapes = [2048, 20480].map((rows) => [rows, SIZE, 128] as const);
    const results = shapes.map((shape) => measure({ target, checks: true, shape }));
    for (const [index, result] of results.entries())
      report(`${target}, ${shapes[index].join("x")}`, result, results[0]);
  }
}

if (process.argv[2] === ONE_RUN) console.log(JSON.stringify(measureHere(JSON.parse(process.argv[3]))));
else main(process.argv.slice(2));
