/** Programs at the edges of the language: each is right, or is refused or warned of at its own line. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { checkKernel, interpretKernel } from "../harness/check-kernel.ts";
import { userProject } from "../harness/project.ts";

const input = (name: string) => readFileSync(`test/faults/inputs/${name}.mlir`, "utf8");
const run = (source: string, command: string) => userProject({ "k.mlir": source }).run(command).stdout;
const compile = (source: string, target = "sm_80") =>
  run(source, `tile-opt k.mlir --target=${target} --emit=ptx -o /dev/null`);
const grid = (body: string, clauses = "") => `func.func @f(%Out: memref<128xi32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %one = arith.constant 1 : i32
  tile.grid (%i) to (1) step (1) warps(4) ${clauses} {
    ${body}
  }
  return
}`;

it.each([
  ["huge-tile", /:\d+:\d+: warning: this takes 2048 registers in each thread/],
  ["scan-add-i1", /:\d+:\d+: warning: a sum of i1 wraps/],
  [
    "cf-in-execute-region",
    /error: 'cf.cond_br' op branches between blocks, which is not supported in a grid/,
  ],
  ["cluster-on-sm80", /error: 'tile.grid' op needs clusters, which sm_80 lacks/],
])("says what is wrong with %s", (name, message) => {
  expect(compile(input(name))).toMatch(message);
});

it("warns of a kernel that unrolls to very many instructions, at the op that gives most", () => {
  const body = `%x = tile.load %Out[0] : tensor<8192xi32>
    %sorted = tile.sort %x dim(0) : tensor<8192xi32>
    tile.store %sorted to %Out[0]`;
  expect(compile(grid(body).replace("128xi32", "?xi32"))).toMatch(
    /k.mlir:8:\d+: warning: this unrolls to \d+ of the kernel's \d+ instructions/,
  );
});

it("warns of a sum of all of a mask", () => {
  const body = `%x = tile.load %Out : tensor<128xi32>
    %mask = arith.trunci %x : tensor<128xi32> to tensor<128xi1>
    %sum = tile.reduce_all add %mask : i1
    tile.print "", %sum`;
  expect(compile(grid(body))).toContain("warning: a sum of i1 wraps");
});

it("names the grid's own attribute, and caps registers at what a CTA can have", () => {
  const body = "tile.set %one to %Out[0]";
  expect(compile(grid(body, "attributes {min_blocks = 64}"))).toContain(
    "'tile.grid' op needs 'min_blocks' to be an integer from 1 to 32",
  );
  const wide = grid(body, "attributes {max_registers = 255}").replace("warps(4)", "warps(32)");
  expect(checkKernel(wide, { target: "sm_80", args: { Out: "zeros" } }).ptx).toContain(".maxnreg 64");
});

it("prints the same text in a kernel and in the interpreter", () => {
  const many = grid(`tile.print "many", ${Array(70).fill("%one").join(", ")}`);
  for (const device of ["sim", "interp"]) {
    expect(run(input("print-differs"), `tile-run k.mlir --device=${device}`)).toBe(
      "x -0 1.00000001e-07\na\\0b 1.00000001e-07\n",
    );
    expect(run(many, `tile-run k.mlir --device=${device} --arg Out=zeros`)).toContain(
      `many${" 1".repeat(70)}\n`,
    );
  }
});

it("reports a step that is not positive, even if the loop runs no iteration", () => {
  const source = grid(`%zero = tile.get %Out[0] : i32
    scf.for %j = %one to %zero step %zero : i32 { tile.set %one to %Out[1] }`);
  expect(() => interpretKernel(source, { args: { Out: "zeros" } })).toThrow(
    "has step 0, which is not positive",
  );
});

describe("in tile.per_thread", () => {
  const add = "%x = tile.get %counts[%at] : i32\n%y = arith.addi %x, %one : i32\ntile.set %y to %counts[%at]";
  /** Thread t runs t iterations. */
  const uneven = (index: string, body = add) =>
    grid(`%counts = tile.alloc : !tile.shared<128xi32>
      tile.fill %counts with %one
      tile.per_thread (%t) {
        %at = ${index} : index
        %lane = arith.remui %t, %c32 : index
        %first = arith.cmpi eq, %lane, %c0 : index
        scf.for %j = %c0 to %t step %c4 { ${body} }
      }
      tile.copy %counts to %Out`);

  it("a while loop that all threads run alike gets its barriers", () => {
    const { tensors } = checkKernel(input("per-thread-while-race"), {
      target: "sm_90a",
      args: { Out: "zeros" },
    });
    expect(Number(tensors.Out.reader()(127))).toBe(4);
  });

  it.each([
    "arith.constant 3",
    "arith.addi %i, %c4",
    "arith.divui %t, %c32",
    "arith.remui %t, %c4",
    "arith.minui %t, %c32",
  ])("threads that share the element at %s are refused", (index) =>
    expect(compile(uneven(index))).toContain("may conflict with another thread's access"),
  );

  it.each([
    ["arith.xori %t, %c4", add],
    ["arith.divui %t, %c32", `scf.if %first { ${add} }`],
  ])("each thread has its own element at %s", (index, body) => {
    const { diagnostics } = checkKernel(uneven(index, body), { target: "sm_80", args: { Out: "zeros" } });
    expect(diagnostics).toEqual([]);
  });

  it("one element under a branch that several threads may take draws a warning", () => {
    const unknown = "%flag = tile.get %Out[%t] : i32\n%chosen = arith.cmpi eq, %flag, %one : i32";
    expect(compile(uneven("arith.constant 3", `${unknown} scf.if %chosen { ${add} }`))).toContain(
      "warning: every thread that gets here uses the same element",
    );
  });

  it("one element under a branch that several threads are seen to take is refused", () => {
    expect(compile(uneven("arith.constant 3", `scf.if %first { ${add} }`))).toContain(
      "may conflict with another thread's access",
    );
  });
});
