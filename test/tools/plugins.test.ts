import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { afterAll, expect, it } from "vitest";
import { writeCommands } from "../../tools/tile-lit/shell.ts";

const root = mkdtempSync(join(tmpdir(), "plugins-"));
afterAll(() => rmSync(root, { recursive: true }));
writeCommands(join(root, "bin"), resolve("dist"), {});

function project(files: Record<string, string> = {}) {
  const cwd = mkdtempSync(join(root, "project-"));
  const write = (name: string, text: string) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  const env = { ...process.env, PATH: join(root, "bin") + delimiter + process.env.PATH };
  const run = (command: string) =>
    spawnSync("bash", ["-o", "pipefail", "-c", `{ ${command}\n} 2>&1`], {
      cwd,
      env,
      input: "",
      encoding: "utf8",
    });
  return { write, run };
}

it("follows the tutorial", () => {
  const { write, run } = project();
  const tutorial = readFileSync("docs/writing-a-plugin.md", "utf8");
  let commands = 0;
  for (const [, info, body] of tutorial.matchAll(/^```(.*)\n([\s\S]*?)^```/gm)) {
    const file = /file=(\S+)/.exec(info)?.[1];
    if (file) write(file, body);
    if (info !== "console") continue;
    for (const step of body.split(/^\$ /m).slice(1)) {
      const [command, ...shown] = step.trimEnd().split("\n");
      const { stdout, status } = run(command);
      expect(status, stdout).toBe(shown.some((line) => line.includes("error:")) ? 1 : 0);
      for (const line of shown.filter((each) => each !== "...")) expect(stdout).toContain(line);
      commands++;
    }
  }
  expect(commands).toBeGreaterThan(4);
});

const announcing = (name: string, more = "") => `
  import { definePass, definePlugin, emitRemark } from "tile-opt";
  const pass = definePass({ name: "${name}", summary: "", run: (op) => (emitRemark(op.location, "${name} ran"), op) });
  export default definePlugin({ name: "${name}", extensions: { portable: [pass] }, ${more} });`;

it("loads by package name, in dependency order, and never uses another installed copy of the core", () => {
  const { run } = project({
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
  const result = project({ "p.ts": source }).run("tile-opt --load-dialect-plugin=p.ts --target=sm_80");
  expect(result).toMatchObject({ status, stdout: expect.stringMatching(message) });
  expect(result.stdout).not.toMatch(/^\s+at /m);
});
