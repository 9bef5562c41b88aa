/** Kernels that other compilers made from our output run on the simulator, and on the GPU if there is one. */
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { assemble } from "../../backends/cubin/ptxas.ts";
import { emitCuteDsl } from "../../backends/cutedsl/module.ts";
import { exportToUpstream } from "../../backends/upstream-llvm/export.ts";
import { withDiagnosticHandler } from "../../ir/index.ts";
import { loadModule, lowerModule } from "../../pipelines/index.ts";
import { printOp } from "../../syntax/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";
import { checkKernel, example, HostTensor } from "../harness/check-kernel.ts";
import { findLlvmTool, findOracle } from "../harness/oracle.ts";
import { elementwiseSource } from "./elementwise.ts";
import { instructionForms } from "./instruction-forms.ts";

const product = { A: "random:136x136", B: "random:72x136", C: "zeros:136x72" };
const scales = HostTensor.from("i8", [1, 2, 512], (i) => 125 + (i % 3));
const heads = "random:1x1x136x128";
const scalarCases = [
  ..."divsi remsi floordivsi"
    .split(" ")
    .map((op) => ({ label: op, type: "i32", body: `%r = arith.${op} %m, %n : <i32>` })),
  ..."math.round math.floor math.sqrt math.sin math.erf math.log arith.negf"
    .split(" ")
    .map((op) => ({ label: op, type: "f32", body: `%r = ${op} %x : <f32>` })),
  {
    label: "remf",
    type: "f32",
    body: "%t = arith.sitofp %n : <i32> to <f32>\n%r = arith.remf %x, %t : <f32>",
  },
  {
    label: "fp8",
    type: "f8E4M3FN",
    body: "%t = arith.truncf %x : <f32> to <f16>\n%tt = arith.mulf %t, %t : <f16>\n%r = arith.truncf %tt : <f16> to <f8E4M3FN>",
  },
  ...["f16", "bf16", "f64"].map((type) => ({
    label: type,
    type,
    body: `%ta = arith.sitofp %m : <i32> to <${type}>
      %tb = arith.uitofp %m : <i32> to <${type}>
      ${["arith.minimumf", "arith.mulf", "arith.maxnumf", "math.copysign", "arith.subf", "arith.divf"]
        .map((op, i) => `%t${i + 1} = ${op} %t${i || "b"}, %ta : <${type}>`)
        .join("\n")}
      %r = math.fma %t6, %ta, %ta : <${type}>`,
  })),
  ...["i8", "i16", "i64"].map((type) => ({
    label: type,
    type,
    body: `%t0 = arith.fptosi %x : <f32> to <${type}>
      %tb = arith.${type === "i64" ? "extsi" : "trunci"} %n : <i32> to <${type}>
      ${"muli divui addi minsi xori remsi subi"
        .split(" ")
        .map((op, i) => `%t${i + 1} = arith.${op} %t${i}, %tb : <${type}>`)
        .join("\n")}
      %tc = math.ctlz %t1 : <${type}>
      %r = arith.addi %t7, %tc : <${type}>`,
  })),
] as const;
const scalars = elementwiseSource(
  { m: { type: "i32", values: [] }, n: { type: "i32", values: [] }, x: { type: "f32", values: [] } },
  scalarCases,
  128,
);

const repeated = (...values: number[]) => Array.from({ length: 128 }, (_, i) => values[i % values.length]);

const both = ["sm_90a", "sm_100a"];
const table = {
  gemm: [["sm_80", ...both], product],
  attention: [both, { Q: heads, K: heads, V: heads, O: heads, scale: 0.09 }],
  transpose: [both, { A: "random:70x33", B: "zeros:33x70" }],
  "ragged-sum": [both, { X: "random:3x40", lengths: [40, 0, 7] }],
  handoff: [both, {}],
  "gemm-hopper": [["sm_90a"], product],
  "gemm-hopper-pipes": [["sm_90a"], product],
  "gemm-pairs-pipes": [["sm_100a"], product],
  "chained-gemm": [["sm_100a"], {}],
  "gemm-roles": [["sm_100a"], product],
  "gemm-pairs": [["sm_100a"], product],
  "gemm-mxfp8": [
    ["sm_100a"],
    { A: "random:128x256", A_scales: scales, B: "random:128x256", B_scales: scales, C: "zeros:128x128" },
  ],
  scalars: [
    ["sm_90a"],
    { in_m: repeated(-7, 7, -7, 100), in_n: repeated(3, -3, -3, 7), in_x: repeated(0.5, 3e5, 3, 77.7) },
  ],
};
const runs = Object.entries(table).flatMap(([name, [chips, args]]) =>
  chips.map((target) => ({
    name,
    target: target as TargetName,
    args,
    source: name === "scalars" ? scalars : example(name),
  })),
);

function lower(source: string, target: TargetName, pipeline?: string) {
  return withDiagnosticHandler(
    () => {},
    () => lowerModule(loadModule(source), { target, pipeline }),
  );
}

it("covers every example", () => {
  const examples = readdirSync(new URL("../../examples", import.meta.url)).filter((file) =>
    file.endsWith(".mlir"),
  );
  expect(examples.filter((file) => !(file.replace(".mlir", "") in table))).toEqual([]);
});

const [translate, llc] = ["mlir-translate", "llc"].map(findLlvmTool);

describe.skipIf(!translate || !llc)("through mlir-translate and llc", () => {
  function compileUpstream(source: string, target: TargetName): string {
    const text = printOp(exportToUpstream(lower(source, target), targets[target]));
    expect(printOp(loadModule(text))).toBe(text);
    const input = execFileSync(translate, ["--mlir-to-llvmir"], { input: text, maxBuffer: 2 ** 28 });
    return execFileSync(llc, [`-mcpu=${target}`, "-mattr=+ptx87"], {
      input,
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    });
  }

  it.each(runs.filter(({ name }) => ["gemm", "scalars"].includes(name)))(
    "$name on $target",
    ({ source, target, args }) => {
      checkKernel(source, { target, args, ptx: compileUpstream(source, target) });
    },
  );

  it.each(both)("every instruction form assembles on %s", (target) => {
    expect(assemble(compileUpstream(instructionForms(target), target), target).cubin.length).toBeGreaterThan(
      0,
    );
  });
});

const python = findOracle("python3");
const hasDsl = python && spawnSync(python, ["-m", "pip", "show", "-q", "nvidia-cutlass-dsl"]).status === 0;

describe.skipIf(!hasDsl && !process.env.TILE_REQUIRE_ORACLES)("through CuTe DSL", () => {
  const forms = both.map((target) => ({ name: "forms", target, source: instructionForms(target) }));
  let root: string;
  const folderOf = ({ name, target }) => join(root, `${name}-${target}`);

  /** One process for all, since importing the DSL takes longer than most kernels. */
  function runModules(folders: readonly string[]): void {
    const script = `import runpy, sys
for folder in sys.argv[1:]:
    sys.argv = ["", folder]
    try:
        runpy.run_path(folder + "/kernels.py", run_name="__main__")
    except SystemExit as exit:
        assert not exit.code`;
    execFileSync(python, ["-c", script, ...folders], { env: { ...process.env, TILE_CACHE_DIR: root } });
  }

  beforeAll(() => {
    root = mkdtempSync(join(tmpdir(), "tile-cutedsl-"));
    for (const run of [...runs, ...forms]) {
      mkdirSync(folderOf(run));
      writeFileSync(
        join(folderOf(run), "kernels.py"),
        emitCuteDsl(lower(run.source, run.target, "tile-to-threads"), targets[run.target]),
      );
    }
    runModules([...runs, ...forms].map(folderOf));
  }, 600_000);

  afterAll(() => rmSync(root, { recursive: true, force: true }));

  function ptxOf(run): string {
    const [file] = readdirSync(folderOf(run)).filter((name) => name.endsWith(".ptx"));
    // The DSL appends a number to the kernel's name.
    return readFileSync(join(folderOf(run), file), "utf8").replace(/(\.entry \w+)_\d+\(/, "$1(");
  }

  it.each(runs)("$name on $target", (run) => {
    checkKernel(run.source, {
      target: run.target,
      args: run.args,
      ptx: ptxOf(run),
      allowSlowCode: run.name === "attention",
    });
  });

  it.each(forms)("has one instruction in each piece of assembly on $target", (run) => {
    const pieces = [...readFileSync(join(folderOf(run), "kernels.py"), "utf8").matchAll(/ptx\("(.+?)"/g)].map(
      (match) => match[1],
    );
    expect(pieces.length).toBeGreaterThan(50);
    // No constraint names a register of 8 or 128 bits, so an instruction that needs one brings its moves along.
    const needsOwnRegister = (piece) => /\.reg \.b(8|128) /.test(piece);
    expect(pieces.filter((piece) => piece.split(";").length !== 2 && !needsOwnRegister(piece))).toEqual([]);
  });

  it.each(forms)("keeps unused parameters on $target", (run) => {
    const [declared] = /\.entry[^)]*/.exec(readFileSync(join(folderOf(run), "prints.ptx"), "utf8"));
    expect(declared.match(/\.param/g)).toHaveLength(7);
  });

  it("rebuilds a damaged cache entry", () => {
    const run = runs.find(({ name }) => name === "handoff");
    const before = ptxOf(run);
    const entries = readdirSync(join(root, "cutedsl")).map((name) => join(root, "cutedsl", name));
    for (const entry of entries) writeFileSync(entry, readFileSync(entry).subarray(0, 100));
    runModules([folderOf(run)]);
    expect(ptxOf(run)).toBe(before);
    expect(entries.filter((entry) => readFileSync(entry).length > 100)).toHaveLength(1);
  });
});
