/** Which folder may import which. */
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { alg, Graph } from "graphlib";
import { expect, it } from "vitest";
import { createRegistry } from "../pipelines/index.ts";

const framework = ["ir", "syntax", "analysis/dataflow", "rewrites", "pass-manager"];
const belowInterfaces = [...framework, "layout", "targets"];
const definitions = [...belowInterfaces, "interfaces", "dialects"];
const passes = [...definitions, "analysis", "transforms", "conversion"];
const compiler = [...passes, "backends", "pipelines"];

/** Besides itself and numerics. */
const mayImport: Record<string, string[]> = {
  numerics: [],
  ir: [],
  syntax: ["ir"],
  "analysis/dataflow": ["ir"],
  rewrites: ["ir", "analysis/dataflow"],
  "pass-manager": ["ir", "syntax", "rewrites"],
  layout: [],
  targets: [],
  interfaces: belowInterfaces,
  dialects: definitions,
  analysis: definitions,
  transforms: [...definitions, "analysis"],
  conversion: [...definitions, "analysis", "transforms"],
  backends: passes,
  pipelines: compiler,
  interpreter: ["ir", "targets", "interfaces", "dialects"],
  simulator: [],
  runtime: [...compiler, "interpreter", "simulator", "frontend", "kernels"],
  frontend: ["ir", "syntax", "interfaces", "dialects"],
  kernels: ["ir", "targets", "dialects", "frontend"],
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

const folderOf = (path: string) => /^(?:analysis\/dataflow|[^/]+)/.exec(path)?.[0] ?? "";
/** Each dialect is a unit of its own. */
const unitOf = (path: string) => path.split("/", folderOf(path) === "dialects" ? 2 : 1).join("/");

it("keeps to the table", () => {
  expect(imports.length).toBeGreaterThan(1000);
  const forbidden = imports.filter(
    ({ from, to }) => !["numerics", folderOf(from), ...mayImport[folderOf(from)]].includes(folderOf(to)),
  );
  expect(forbidden).toEqual([]);
});

it("has dialects that define no pass and form no cycle", () => {
  const dialects = new Graph();
  for (const { from, to } of imports) {
    const betweenDialects = folderOf(from) === "dialects" && folderOf(to) === "dialects";
    if (betweenDialects && unitOf(from) !== unitOf(to)) dialects.setEdge(unitOf(from), unitOf(to));
  }
  expect(dialects.edgeCount()).toBeGreaterThan(10);
  expect(
    imports.filter(({ from, to }) => folderOf(from) === "dialects" && folderOf(to) === "pass-manager"),
  ).toEqual([]);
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
