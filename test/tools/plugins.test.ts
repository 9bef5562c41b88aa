import { expect, it } from "vitest";
import { userProject } from "../support/project.ts";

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
  ["a taken name", announcing("cse", "passes: [pass]"), 2, /pass 'cse' is already registered/],
  ["a pass that throws", announcing("faulty").replace("emitRemark(", "null.x("), 70, /in pass 'faulty'/],
])("reports %s without a stack trace", (_, source, status, message) => {
  const result = userProject({ "p.ts": source }).run("tile-opt --load-dialect-plugin=p.ts --target=sm_80");
  expect(result).toMatchObject({ status, stdout: expect.stringMatching(message) });
  expect(result.stdout).not.toMatch(/^\s+at /m);
});
