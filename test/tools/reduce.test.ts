import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { tile } from "../../exports/dialects/index.ts";
import { createRegistry, definePass, loadModule, mapOps } from "../../exports/index.ts";
import { reduce } from "../../tools/tile-reduce/reduce.ts";
import { reducedSource } from "../generated/reduced.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { userProject } from "../harness/project.ts";

/** Every candidate must verify. */
const reducedWhile = (source: string, kept: RegExp) =>
  reduce(source, (text) => loadModule(text) && kept.test(text));

it("takes attention with a planted miscompile to under 20 lines", () => {
  const swap = (op) =>
    tile.ReduceOp.match(op)?.kind === "max" ? tile.ReduceOp.update(op, { kind: "min" }) : op;
  const planted = definePass({ name: "wrong-maximum", summary: "", run: (root) => mapOps(root, swap) });
  const registry = createRegistry().use({ name: "planted", extensions: { portable: [planted] } });
  const args = {
    Q: "random:1x1x16x128",
    K: "random:1x1x16x128",
    V: "random:1x1x16x128",
    O: "zeros:1x1x16x128",
    scale: 8,
  };
  const failureOf = (text: string, options = { registry }) => {
    try {
      checkKernel(text, { target: "sm_90a", args, assemble: false, ...options });
    } catch (error) {
      return error.message;
    }
  };
  const source = example("attention");
  const message = failureOf(source);
  expect(message).toContain("O: mismatch");
  // As the fuzzer does it.
  const reduced = reducedSource({ source, message, retry: failureOf, target: "sm_90a" }, Infinity);
  expect(reduced.split("\n").length, reduced).toBeLessThan(20);
  expect(failureOf(reduced)).toContain("O: mismatch");
  expect(failureOf(reduced, {})).toBeUndefined();
});

it("removes functions, carried values and arguments, and shrinks shapes", () => {
  const source = `${example("gemm")}
    func.func @f(%n: index, %t: tensor<64x48xf32>, %x: f32) -> (tensor<64x48xf32>, f32) {
      %r:2 = scf.for %i = %n to %n step %n iter_args(%a = %t, %b = %x) -> (tensor<64x48xf32>, f32) {
        %e = math.exp %a fastmath<fast> : tensor<64x48xf32>
        %s = arith.addf %b, %b : f32
        scf.yield %e, %s : tensor<64x48xf32>, f32
      } {my.hint}
      return %r#0, %r#1 : tensor<64x48xf32>, f32
    }`;
  expect(reducedWhile(source, /scf.for[\s\S]*math.exp %a[\s\S]*yield %e/).replace(/%[\w#]+/g, "%")).toBe(
    `func.func @f(%: index, %: tensor<1x1xf32>) -> tensor<1x1xf32> {
  % = scf.for % = % to % step % iter_args(% = %) -> (tensor<1x1xf32>) {
    % = math.exp % : tensor<1x1xf32>
    scf.yield % : tensor<1x1xf32>
  }
  return % : tensor<1x1xf32>
}
`,
  );
});

it("keeps dead code that the test needs, and reduces every upstream op's neighbours", () => {
  const source = readFileSync("test/upstream/every-op.mlir", "utf8");
  for (const kept of [/arith.floordivsi/, /scf.while/, /cf.switch/])
    expect(reducedWhile(source, kept).split("\n").length).toBeLessThan(16);
});

it("runs a script, shows progress, and says when the input is not interesting", () => {
  const { run } = userProject({
    "my kernel.mlir": example("gemm"),
    "test.sh": '#!/bin/sh\necho looking\ngrep -q "$1" "$2"',
  });
  expect(run("tile-reduce 'my kernel.mlir' --test=test.sh")).toMatchObject({
    status: 2,
    stdout: expect.stringContaining("chmod +x"),
  });
  const { status, stdout } = run(
    "chmod +x test.sh; tile-reduce 'my kernel.mlir' --test=test.sh --test-arg=tile.copy -o small.mlir && tile-opt small.mlir",
  );
  expect(status).toBe(0);
  expect(stdout).toMatch(/^input: \d+ ops[\s\S]*removing ops[\s\S]*^result: [\s\S]*tile.copy/m);
  expect(stdout).not.toContain("tile.gemm");
  expect(run("tile-reduce small.mlir --test=test.sh --test-arg=tile.gemm")).toMatchObject({
    status: 1,
    stdout: "tile-reduce: error: the input is not interesting: 'test.sh' exits with 1 on it\nlooking\n",
  });
});

it("gives up on a candidate that hangs, and keeps the best so far when interrupted", () => {
  const script = `#!/bin/sh
    echo >> count
    case $(wc -l < count) in 2) sleep 600;; 6) kill -INT $PPID; sleep 600;; esac
    grep -q tile.copy "$1"`;
  const { run } = userProject({ "in.mlir": example("gemm"), "test.sh": script });
  const { stdout } = run(
    "chmod +x test.sh; mkdir tmp; TMPDIR=tmp tile-reduce in.mlir --test=test.sh --timeout=2 -o out.mlir; ls tmp; tile-opt out.mlir",
  );
  expect(stdout).toMatch(/interrupted: \d+ ops?, .*\nmodule \{[\s\S]*tile.copy/);
});

it.each([
  ["#!/bin/sh\r\nexit 0\r\n", "its lines end in CRLF"],
  ["#!/usr/bin/env bash\r\nexit 0\r\n", "its lines end in CRLF"],
  ["\uFEFF#!/bin/bash\nexit 3\n", "it starts with a byte order mark"],
  ["#!/no/such/python\n", "the interpreter that its '#!' line names is missing"],
])("names the cause when the script is %j", (script, cause) => {
  const { run } = userProject({ "in.mlir": "func.func private @f()", "test.sh": script });
  expect(run("chmod +x test.sh; tile-reduce in.mlir --test=test.sh")).toMatchObject({
    status: 2,
    stdout: expect.stringContaining(cause),
  });
});

it("prints the result if its file cannot be written, and takes a timeout of years", () => {
  const { run } = userProject({
    "in.mlir": "func.func private @f()\nfunc.func private @g()",
    "test.sh": '#!/bin/sh\nsleep 0.05\ngrep -q @g "$1"',
  });
  const { status, stdout } = run(
    "chmod +x test.sh; tile-reduce in.mlir --test=test.sh --timeout=99999999 -o gone/out.mlir",
  );
  expect(status).toBe(2);
  expect(stdout).toMatch(/^result: 1 op,.*\nfunc.func private @g\(\)\n.*cannot write 'gone\/out.mlir'/m);
});
