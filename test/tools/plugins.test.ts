import { expect, it } from "vitest";
import { userProject } from "../harness/project.ts";

const announcing = (name: string, more = "") => `
  import { definePass, definePlugin, emitRemark } from "tile-opt";
  const pass = definePass({ name: "${name}", summary: "", run: (op) => (emitRemark(op.location, "${name} ran"), op) });
  export default definePlugin({ name: "${name}", extensions: { portable: [pass] }, ${more} });`;

it("loads by package name, in dependency order, and never uses another installed copy of the core", () => {
  const { run } = userProject({
    "node_modules/base/package.json": '{ "type": "module", "exports": { "import": "./index.js" } }',
    "node_modules/base/index.js": announcing("base"),
    "node_modules/tile-opt/index.js": "throw new Error('the other copy');",
    "extra.mjs": announcing("extra", "dependsOn: ['base']"),
  });
  expect(run("tile-opt --load-pass-plugin=extra.mjs --load-pass-plugin=base --target=sm_80").stdout).toMatch(
    /base ran.*extra ran/s,
  );
  expect(run("tile-opt --load-pass-plugin=extra.mjs")).toMatchObject({
    status: 2,
    stdout: expect.stringContaining("plugin 'extra' depends on 'base', which is not loaded"),
  });
});

it.each([
  ["a syntax error", "const x: = 1;", 2, /cannot load plugin 'p.ts'.*p.ts:1:9/s],
  ["no default export", "export const x = 1;", 2, /its default export must be made by definePlugin/],
  ["an await that never ends", "await new Promise(() => {});", 70, /a promise that never settles/],
  ["a taken name", announcing("cse", "passes: [pass]"), 2, /pass 'cse' is already registered/],
  [
    "a pass that throws",
    announcing("faulty").replace("emitRemark(", "null.x("),
    70,
    /in pass 'faulty'.*plugin's code at \S*p.ts:3:/s,
  ],
  ["a pass named like a flag", announcing("trace", "passes: [pass]"), 2, /cannot be called 'trace'/],
  [
    "a type that only prints",
    'import { defineType } from "tile-opt"; defineType({ name: "p.t", print: () => "" });',
    2,
    /'p.t' needs both 'parse' and 'print'/,
  ],
])("reports %s without a stack trace", (_, source, status, message) => {
  const result = userProject({ "p.ts": source }).run("tile-opt --load-dialect-plugin=p.ts --target=sm_80");
  expect(result).toMatchObject({ status, stdout: expect.stringMatching(message) });
  expect(result.stdout).not.toMatch(/^\s+at /m);
});

it("says what a pattern or a back end should have returned", () => {
  const { run } = userProject({
    "in.mlir": "func.func @f() { return }",
    "p.js": `
      import * as t from "tile-opt";
      const silent = { name: "silent", rewrite() {} };
      const pass = (name, run) => t.definePass({ name, summary: "", run });
      export default t.definePlugin({
        name: "p",
        passes: [
          pass("greedy", (op) => t.applyGreedily(op, [t.definePattern(silent)])),
          pass("convert", (op) => t.applyConversion(op, { patterns: [t.defineConversion(silent)] })),
        ],
        backends: [t.defineBackend({ name: "text", summary: "", emit: () => "text" })],
      });`,
  });
  const output = (flags: string) => run(`tile-opt in.mlir --load-pass-plugin=p.js ${flags}`).stdout;
  expect(output("--greedy")).toContain("pattern 'silent' must return");
  expect(output("--convert")).toContain("pattern 'silent' must return");
  expect(output("--emit=text")).toContain("back end 'text' must return a list");
});

it("lets a lit test load its own package by name, with a type that has no parameters", () => {
  const { run } = userProject({
    "package.json": '{ "name": "mine", "type": "module", "exports": "./index.js" }',
    "index.js": `
      import { defineDialect, definePlugin, defineType } from "tile-opt";
      const types = [defineType({ name: "my.token", summary: "" })];
      export default definePlugin({ name: "my", dialects: [defineDialect({ name: "my", summary: "", types })] });`,
    "node_modules/other/example.mlir": "",
    "test/token.mlir": `
      // RUN: tile-opt %s --load-dialect-plugin=mine | FileCheck %s
      // CHECK: @f(!my.token)
      func.func private @f(!my.token)`,
  });
  expect(run("tile-lit .").stdout).toContain("1 passed, 0 failed");
});
