/** Past each stated limit comes a refusal that names it. The parsers' own limits are tested beside them. */
import { describe, expect, it } from "vitest";
import { DiagnosticError } from "../ir/index.ts";
import { loadModule, lowerModule } from "../pipelines/index.ts";
import { checkKernel, interpretKernel } from "./harness/check-kernel.ts";
import { userProject } from "./harness/project.ts";

function kernel(body: string, host = ""): string {
  return `func.func @f(%A: memref<4x4xf32>, %s: f32) {\n${host} tile.grid (%i) to (1) step (1) warps(4) {\n${body}\n }\n return\n}\n`;
}

function repeated(count: number, line: (i: number) => string): string {
  return Array.from({ length: count }, (_, i) => `${line(i)}\n`).join("");
}

function expectRefusal(source: string, message: string) {
  const lower = () => lowerModule(loadModule(source, { file: "k.mlir" }), { target: "sm_90a" });
  expect(lower).toThrow(DiagnosticError);
  expect(lower).toThrow(
    expect.objectContaining({
      message: expect.stringContaining(message),
      location: expect.objectContaining({ file: "k.mlir" }),
    }),
  );
}

/** Function n calls function n - 1 `calls` times. */
function callTree(depth: number, calls: number): string {
  const func = (n: number, body: string, last: number) =>
    `func.func private @g${n}(%v0: f32) -> f32 {\n${body} return %v${last} : f32\n}`;
  const level = (n: number) =>
    func(
      n + 1,
      repeated(calls, (i) => `%v${i + 1} = func.call @g${n}(%v${i}) : (f32) -> f32`),
      calls,
    );
  const caller = kernel(`%y = func.call @g${depth}(%s) : (f32) -> f32\n tile.set %y to %A[0, 0]`);
  return `${caller}${func(0, "%v1 = arith.addf %v0, %v0 : f32\n", 1)}\n${repeated(depth, level)}`;
}

describe("the compiler refuses", () => {
  const wide = "tensor<512x512xf32>";

  it("deep nesting", () => {
    const branches = `%t = arith.constant true\n${"scf.if %t {\n".repeat(500)}${"}\n".repeat(500)}`;
    expectRefusal(kernel(branches), "400");
  });

  it("one tensor that is too large", () => {
    expectRefusal(
      kernel("%t = tile.load %A[0, 0] : tensor<1024x512xf32>\n tile.store %t to %A[1, 0]"),
      "limit of 2048",
    );
  });

  it("tensor ops that unroll too far together", () => {
    const chain = repeated(10, (i) => `%v${i + 1} = math.erf %v${i} : ${wide}`);
    expectRefusal(
      kernel(`%v0 = tile.load %A[0, 0] : ${wide}\n${chain} tile.store %v10 to %A[0, 0]`),
      "limit of 250000 instructions",
    );
  });

  it("calls that multiply when inlined", () => expectRefusal(callTree(40, 2), "limit of 1000000 ops"));
  it("calls that nest too deeply", () => expectRefusal(callTree(1000, 1), "limit of 200"));
});

it("compiles calls just within the depth, and a long chain of host values", () => {
  const { A } = checkKernel(callTree(199, 1), { target: "sm_80", args: { s: 3 } }).tensors;
  expect(A.toArray()[0]).toBe(6);
  const chain = `%v0 = math.absf %s : f32\n${repeated(12_000, (i) => `%v${i + 1} = arith.addf %v${i}, %s : f32`)}`;
  const options = { target: "sm_80", args: { s: 1 }, assemble: false } as const;
  expect(checkKernel(kernel("tile.set %v12000 to %A[0, 0]", chain), options).tensors.A.toArray()[0]).toBe(
    12_001,
  );
});

it("interprets a huge region that is mostly outside its tensor, and refuses a huge tensor", () => {
  const { A } = interpretKernel(
    kernel("tile.fill %A[-2000000000, -2000000000][2000000001, 2000000002] with %s"),
    { args: { A: "zeros", s: 7 } },
  );
  expect(A.toArray().slice(0, 5)).toEqual([7, 7, 0, 0, 0]);
  const huge = kernel("%t = tile.load %A[0, 0] : tensor<1000000x1000000xf32>");
  expect(() => interpretKernel(huge, { args: { s: 0 } })).toThrow(/3:6: error: .*limit of 268435456/);
});

describe("the commands refuse", () => {
  it.each(["interp", "sim"])("a loop that does not end on %s", (device) => {
    const loop =
      "%t = arith.constant true\n scf.while : () -> () {\n scf.condition(%t)\n } do {\n tile.atomic_add %s to %A[0, 0]\n scf.yield\n }";
    const { stdout, status } = userProject({ "k.mlir": kernel(loop) }).run(
      `tile-run k.mlir --arg s=1 --device=${device} --step-limit=5000`,
    );
    expect(stdout).toMatch(/^k.mlir:\d+:\d+: error: .* limit of 5000 steps/m);
    expect(status).toBe(1);
  });

  it.each(["tile-opt", "tile-run", "tile-tune", "tile-filecheck"])("a huge file in %s", (command) => {
    const { stdout, status } = userProject().run(`truncate -s 65M huge && ${command} huge`);
    expect(stdout).toContain("'huge' is longer than the limit of 64 MiB");
    expect(status).toBe(1);
  });
});
