/** Damages valid inputs of every kind that we parse. Each mutant must work, or be refused as the user's mistake. */
import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { buildPlan } from "../../backends/plan/build.ts";
import { emitPtx } from "../../backends/ptx/index.ts";
import { DiagnosticError, UsageError, withDiagnosticHandler } from "../../ir/index.ts";
import { formatNpy, NpyError, npyValues, parseNpy } from "../../numerics/index.ts";
import { CommandError, ExitStatus } from "../../pass-manager/errors.ts";
import { loadModule, lowerModule, runPasses } from "../../pipelines/index.ts";
import { CaseError, runCase } from "../../simulator/cases/index.ts";
import { loadPtx, SimulatorError } from "../../simulator/index.ts";
import { printOp } from "../../syntax/index.ts";
import { targetNames, targets } from "../../targets/index.ts";
import { fileCheck } from "../../tools/tile-filecheck/filecheck.ts";
import { example } from "../harness/check-kernel.ts";
import { compiledCase } from "../simulator/harness/compiled.ts";
import { buildProgram, recipes, type Style, styles } from "./generator.ts";

/** The errors that commands report with exit status 1 or 2. */
const REFUSALS = [DiagnosticError, UsageError, CommandError, SimulatorError, CaseError, NpyError];
const NUMBERS = [
  "0",
  "1",
  "-1",
  "2",
  "3",
  "7",
  "16",
  "24",
  "33",
  "64",
  "255",
  "256",
  "4096",
  "65537",
  "2147483648",
  "99999999999999999999",
];
const NOISE = [
  "",
  "{",
  "}",
  "(",
  ")",
  "[",
  "]",
  "<",
  ">",
  '"',
  "\\",
  "%",
  "?",
  ",",
  ":",
  "=",
  "\n",
  "\0",
  "é",
  "[[",
  "{{",
  "*",
];

export function randomStream(seed: number): (limit: number) => number {
  let state = seed;
  return (limit) => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    return ((Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 4) % limit) | 0;
  };
}

/** Most edits keep the text well formed, so that they reach past the parser. */
export function mutate(text: string, below: (limit: number) => number): string {
  const pick = <T>(options: readonly T[]): T => options[below(options.length)];
  const replaceOne = (pattern: RegExp, by: (others: string[]) => string): string => {
    const found = [...text.matchAll(pattern)];
    const at = pick(found);
    return at
      ? text.slice(0, at.index) + by(found.map(([match]) => match)) + text.slice(at.index + at[0].length)
      : text;
  };
  const replaceAll = (pattern: RegExp, by: readonly string[]): string => {
    const [old, replacement] = [pick(text.match(pattern) ?? [""]), pick(by)];
    return text.replace(pattern, (match) => (match === old ? replacement : match));
  };
  const lines = text.split("\n");
  const line = below(lines.length);
  return pick([
    () => replaceOne(/\d+/g, () => pick(NUMBERS)),
    () => replaceAll(/(?<![a-wyz%_\d])\d+/g, NUMBERS),
    () =>
      replaceAll(/bf16|f16|f32|i32|i8/g, [
        "f16",
        "f32",
        "f64",
        "i1",
        "i8",
        "i32",
        "i4",
        "f8E5M2",
        "index",
        "ui8",
      ]),
    () => replaceOne(/%\w+/g, pick),
    () => replaceOne(/[a-z_][\w.]+/gi, pick),
    () => replaceOne(/[^\w\s]|\w+/g, () => pick(NOISE)),
    () => lines.toSpliced(line, 1).join("\n"),
    () => lines.toSpliced(below(lines.length), 0, lines[line]).join("\n"),
    () => lines.toSpliced(line, 1).toSpliced(below(lines.length), 0, lines[line]).join("\n"),
    () => text.slice(0, below(text.length)),
  ])();
}

interface Seed {
  text: string;
  read(mutant: string, below: (limit: number) => number): unknown;
}

function compile(text: string, below: (limit: number) => number): void {
  const target = /tmem|tcgen05/.test(text)
    ? "sm_100a"
    : /nvgpu/.test(text)
      ? "sm_90a"
      : targetNames[below(targetNames.length)];
  const lowered = lowerModule(loadModule(text), { target });
  loadPtx(emitPtx(lowered, targets[target]), "kernel.ptx");
  buildPlan(lowered, target);
}

/** The examples hold few of the language's ops, so each style of the generator adds its shortest programs. */
function shortPrograms(): string[] {
  return Object.keys(styles).flatMap((style) =>
    fc
      .sample(recipes(style as Style), { seed: 0, numRuns: 30 })
      .filter(({ kernel, steps }) => !kernel && steps.some(({ kind }) => styles[style].includes(kind)))
      .map((recipe) => buildProgram(recipe, targets.sm_90a).text())
      .sort((a, b) => a.length - b.length)
      .slice(0, 4),
  );
}

const latin1 = (bytes: Uint8Array) => Buffer.from(bytes).toString("latin1");

export const inputKinds: Record<string, () => Seed[]> = {
  ir() {
    const examples = readdirSync("examples").flatMap((file) =>
      file.endsWith(".mlir") ? [readFileSync(`examples/${file}`, "utf8")] : [],
    );
    const small = ["handoff", "ragged-sum"].map((name) => loadModule(example(name)));
    const lower = small.flatMap((module) => [
      module,
      runPasses(module, "tile-infer-layouts"),
      lowerModule(module, { target: "sm_80" }),
    ]);
    const dumps = lower.flatMap((module) => [printOp(module), printOp(module, { generic: true })]);
    return [...examples, ...dumps, ...shortPrograms()].map((text) => ({ text, read: compile }));
  },
  pipeline() {
    const module = loadModule(example("handoff"));
    const texts = [
      "builtin.module(func.func(cse,canonicalize{max-rewrites=10}),tile-to-llvm{target=sm_90a stages=3 specialize=false})",
      "builtin.module(tile-infer-layouts,tile-place-shared{target=sm_80},tile-to-ptx{target=sm_80})",
    ];
    return texts.map((text) => ({ text, read: (mutant) => runPasses(module, mutant) }));
  },
  ptx() {
    const shapes = { A: "random:8x8", B: "random:8x8", C: "zeros:8x8" };
    const cases = [
      compiledCase("handoff", "sm_80"),
      compiledCase("transpose", "sm_90a", { A: "random:8x8", B: "zeros:8x8" }),
      compiledCase("gemm-roles", "sm_100a", shapes),
      compiledCase("gemm", "sm_90a", shapes),
    ];
    return cases.map(({ ptx, launch }) => ({
      text: ptx,
      read: (mutant) => runCase(loadPtx(mutant, "kernel.ptx"), launch, { stepLimit: 100_000 }),
    }));
  },
  checks() {
    const text =
      "CHECK-LABEL: func.func @gemm\nCHECK-SAME: (%[[A:[A-Z]+]]:\nCHECK-DAG: constant [[#%u,K:]] :\nCHECK-NOT: {{tile\\.(role|sync)}}\nCHECK-COUNT-2: tile.alloc\nCHECK: tile.copy %[[A]]\nCHECK-NEXT: [[#@LINE+1]]{{.*}}[[#max(K,2)]]\nCHECK-EMPTY:\n";
    const read = (mutant: string) => {
      const { status, messages } = fileCheck(
        { name: "checks", text: mutant },
        { name: "input", text: example("gemm") },
      );
      if (status === ExitStatus.badUsage) throw new UsageError(messages);
    };
    return [{ text, read }];
  },
  npy() {
    const arrays = [
      formatNpy({ dtype: "f4", shape: [2, 3], bytes: new Uint8Array(24) }),
      formatNpy({ dtype: "i8", shape: [], bytes: new Uint8Array(8) }),
    ];
    return arrays.map((bytes) => ({
      text: latin1(bytes),
      read: (mutant) => npyValues(parseNpy(Buffer.from(mutant, "latin1"))),
    }));
  },
};

export interface Outcome {
  mutant: string;
  accepted: boolean;
  /** What a command would have reported as an internal error. */
  crash?: Error;
}

export function tryMutant(seeds: Seed[], seed: number, before: (mutant: string) => void = () => {}): Outcome {
  const below = randomStream(seed);
  const { text, read } = seeds[below(seeds.length)];
  const mutant = below(4) === 0 ? mutate(mutate(text, below), below) : mutate(text, below);
  before(mutant);
  try {
    withDiagnosticHandler(
      () => {},
      () => read(mutant, below),
    );
    return { mutant, accepted: true };
  } catch (error) {
    // PTX that we emitted and cannot read is our mistake, not the user's, unless the user wrote some of it.
    const isOurPtx = read === compile && !mutant.includes("inline_ptx");
    const refused =
      REFUSALS.some((kind) => error instanceof kind) && !(isOurPtx && error instanceof SimulatorError);
    return { mutant, accepted: false, crash: refused ? undefined : error };
  }
}
