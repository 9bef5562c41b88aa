/** Which folder may import which. */
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { alg, Graph } from "graphlib";
import { expect, it } from "vitest";
import { createRegistry } from "../pipelines/index.ts";

const framework = ["ir", "syntax", "rewrites", "pass-manager"];
const belowDialects = [...framework, "layout", "targets"];
const compiler = [...belowDialects, "dialects", "backends", "pipelines"];

/** Besides itself and numerics. "definitions" is the dialects without their passes. */
const mayImport: Record<string, string[]> = {
  numerics: [],
  ir: [],
  syntax: ["ir"],
  rewrites: ["ir"],
  "pass-manager": ["ir", "syntax", "rewrites"],
  layout: [],
  targets: [],
  dialects: [...belowDialects, "definitions"],
  backends: [...belowDialects, "dialects"],
  pipelines: compiler,
  interpreter: ["ir", "targets", "definitions"],
  simulator: [],
  runtime: [...compiler, "interpreter", "simulator", "frontend", "kernels"],
  frontend: ["ir", "syntax", "definitions"],
  kernels: ["ir", "definitions", "frontend"],
};

const files = Object.keys(mayImport).flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .map((name) => `${folder}/${name}`),
);
const imports = files.flatMap((from) =>
  [...readFileSync(from, "utf8").matchAll(/(?:from|import) ?\(?"(\.[^"]+)"/g)].map(([, path]) => ({
    from,
    to: posix.join(posix.dirname(from), path),
  })),
);

const folderOf = (path: string) => path.split("/")[0];
/** Each dialect is a unit of its own. */
const unitOf = (path: string) => path.split("/", folderOf(path) === "dialects" ? 2 : 1).join("/");
const isPassCode = (path: string) => /^dialects\/\w+\/(transforms\/|lowering\/|passes\.ts)/.test(path);

it("keeps to the table", () => {
  expect(imports.length).toBeGreaterThan(1000);
  const forbidden = imports.filter(({ from, to }) => {
    const allowed = ["numerics", ...mayImport[folderOf(from)]];
    if (unitOf(from) === unitOf(to) || allowed.includes(folderOf(to))) return false;
    return !(allowed.includes("definitions") && folderOf(to) === "dialects" && !isPassCode(to));
  });
  expect(forbidden).toEqual([]);
});

it("has dialect definitions that reach no pass and form no cycle", () => {
  const dialects = new Graph();
  const reached = new Set(files.filter((path) => /^dialects\/\w+\/index\.ts$/.test(path)));
  for (const path of reached) {
    for (const { to } of imports.filter(({ from }) => from === path)) {
      if (folderOf(to) !== "dialects") continue;
      reached.add(to);
      if (unitOf(to) !== unitOf(path)) dialects.setEdge(unitOf(path), unitOf(to));
    }
  }
  expect([...reached].filter(isPassCode)).toEqual([]);
  expect(alg.findCycles(dialects)).toEqual([]);
  expect(() => createRegistry().dialectsInOrder()).not.toThrow();
});

it("has a framework that names no dialect but builtin", () => {
  const opNames = [...createRegistry().operations.keys()].filter((name) => !name.startsWith("builtin."));
  const mentions = files
    .filter((path) => framework.includes(folderOf(path)))
    .flatMap((path) => {
      const code = readFileSync(path, "utf8").replace(/\/\*[\s\S]*?\*\/|\/\/ .*/g, "");
      return opNames.filter((name) => code.includes(name)).map((name) => `${path}: ${name}`);
    });
  expect(mentions).toEqual([]);
});
