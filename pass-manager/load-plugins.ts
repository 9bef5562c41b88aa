import { existsSync, readFileSync, statSync } from "node:fs";
import { createRequire, register } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { alg, Graph } from "graphlib";
import { OpDefinition, UsageError } from "../ir/index.ts";
import { messageOf } from "./errors.ts";
import type { CompilerRegistry, Plugin } from "./registry.ts";

let hooksRegistered = false;

function registerHooks(): void {
  if (hooksRegistered) return;
  const manifest = pathToFileURL(createRequire(import.meta.url).resolve("#package.json"));
  register("./dist/module-hooks.js", manifest);
  // A crash then names the line of the TypeScript source.
  process.setSourceMapsEnabled(true);
  hooksRegistered = true;
}

/** What module-hooks.ts resolves as if a file in `folder` had imported `name`. */
function importedFrom(folder: string, name: string): string {
  return `tile-opt-plugin:?${new URLSearchParams({ name, from: pathToFileURL(join(folder, "/")).href })}`;
}

/** A file, a package's folder, or a package that is installed where the command runs or, in tile-lit, the test lies. */
function importSpecifier(given: string): string {
  const path = resolve(given);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return pathToFileURL(path).href;
  const manifest = join(path, "package.json");
  if (existsSync(manifest)) {
    const { name, exports, main = "index.js" } = JSON.parse(readFileSync(manifest, "utf8"));
    return importedFrom(path, exports ? name : `./${main}`);
  }
  if (/^[./]|\.[cm]?[jt]s$/.test(given)) throw new Error("there is no such file or package folder");
  return importedFrom(resolve(process.env.TILE_PLUGIN_ROOT ?? "."), given);
}

/** Says whether a field's value is of the right form. */
type Form = (value: unknown) => boolean;

const isText: Form = (value) => typeof value === "string";
const isRecord = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const withField =
  (field: string): Form =>
  (value) =>
    isRecord(value) && field in value;
const listOf =
  (form: Form): Form =>
  (value) =>
    Array.isArray(value) && value.every(form);
const byName =
  (form: Form): Form =>
  (value) =>
    isRecord(value) && Object.values(value).every(form);

const DEFINITIONS = "a list of what the define functions of 'tile-opt' return";
const STEPS = [
  byName(listOf(withField("kind"))),
  "an object that gives a list of passes for each name",
] as const;
const NAMES = [listOf(isText), "a list of names"] as const;

const fields: Record<keyof Plugin, readonly [Form, expected: string]> = {
  name: [isText, "a string"],
  dependsOn: NAMES,
  extensions: STEPS,
  extensionPoints: NAMES,
  before: STEPS,
  after: STEPS,
  implementations: [listOf(withField("model")), "a list of what interpreterRule and distributedType return"],
  retiredNames: [listOf(isRecord), "a list of objects"],
  retiredOptions: [byName(isText), "an object that gives a new name for each old one"],
  dialects: [listOf(withField("operations")), DEFINITIONS],
  passes: [listOf(withField("kind")), DEFINITIONS],
  backends: [listOf(withField("emit")), DEFINITIONS],
};

/** Plugins may be plain JavaScript, so nothing about them has been checked. */
function assertPlugin(plugin: unknown): asserts plugin is Plugin {
  if (typeof plugin !== "object" || plugin === null || !("name" in plugin)) {
    throw new Error("its default export must be made by definePlugin({ name, ... })");
  }
  const known = Object.keys(fields);
  const unknown = Object.keys(plugin).find((field) => !known.includes(field));
  if (unknown) throw new Error(`a plugin has no field '${unknown}'; its fields are ${known.join(", ")}`);
  for (const [field, [isRight, expected]] of Object.entries(fields)) {
    const value: unknown = Reflect.get(plugin, field);
    if (value !== undefined && !isRight(value)) throw new Error(`'${field}' must be ${expected}`);
  }
}

async function importPlugin(given: string): Promise<Plugin> {
  try {
    const { default: plugin } = await import(importSpecifier(given));
    assertPlugin(plugin);
    if (plugin.dialects?.some(({ operations }) => operations.some((op) => !(op instanceof OpDefinition)))) {
      throw new Error("its ops come from another copy of tile-opt; import 'tile-opt' instead of bundling it");
    }
    return plugin;
  } catch (error) {
    throw new UsageError(`cannot load plugin '${given}': ${messageOf(error)}`);
  }
}

/** Each plugin after those that it depends on, and otherwise as given. */
function inDependencyOrder(plugins: readonly Plugin[], registry: CompilerRegistry): Plugin[] {
  const graph = new Graph();
  for (const { name, dependsOn = [] } of plugins) {
    graph.setNode(name);
    for (const needed of dependsOn) {
      if (!registry.plugins.has(needed) && !plugins.some((plugin) => plugin.name === needed)) {
        throw new UsageError(`plugin '${name}' depends on '${needed}', which is not loaded`);
      }
      graph.setEdge(name, needed);
    }
  }
  const [cycle] = alg.findCycles(graph);
  if (cycle) throw new UsageError(`plugins depend on each other in a cycle: ${cycle.join(", ")}`);
  const order = alg.postorder(
    graph,
    plugins.map(({ name }) => name),
  );
  return order.flatMap((name) => plugins.filter((plugin) => plugin.name === name));
}

/** Imports JavaScript or TypeScript modules, and adds their default exports to the registry. */
export async function loadPlugins(registry: CompilerRegistry, specifiers: readonly string[]): Promise<void> {
  registerHooks();
  const plugins: Plugin[] = [];
  for (const specifier of specifiers) plugins.push(await importPlugin(specifier));
  for (const plugin of inDependencyOrder(plugins, registry)) registry.use(plugin);
  // Refuses a dialect whose dependencies are missing.
  registry.dialectsInOrder();
}
