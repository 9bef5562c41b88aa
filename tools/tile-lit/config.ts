/** A suite's settings, from the nearest `lit.yaml` above its tests. */
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parse } from "yaml";
import { findExecutable, messageOf, readText, UsageError } from "../command-line/index.ts";

export interface Suite {
  readonly name: string;
  readonly root: string;
  readonly suffixes: readonly string[];
  /** Names of files and folders that hold no tests. */
  readonly excludes: readonly string[];
  /** What REQUIRES, UNSUPPORTED and XFAIL can name: the listed features, and the tools found. */
  readonly features: readonly string[];
  readonly substitutions: Readonly<Record<string, string>>;
  readonly environment: Readonly<Record<string, string>>;
  /** Outside tools that were found, by the name that RUN lines use. */
  readonly tools: Readonly<Record<string, string>>;
}

const CONFIG_NAME = "lit.yaml";
const keys = ["name", "suffixes", "excludes", "features", "substitutions", "environment", "tools"];

function findRoot(folder: string): string | undefined {
  if (existsSync(join(folder, CONFIG_NAME))) return folder;
  return dirname(folder) === folder ? undefined : findRoot(dirname(folder));
}

function text(value: unknown, key: string): string {
  if (typeof value !== "string") throw new Error(`'${key}' must be text`);
  return value;
}

function list(value: unknown, key: string): string[] {
  return (Array.isArray(value) ? value : [value]).map((item) => text(item, key));
}

function entries(value: unknown, key: string): [string, unknown][] {
  if (typeof value !== "object" || Array.isArray(value)) throw new Error(`${key} must be a mapping`);
  // An empty value leaves its key unset.
  return Object.entries(value ?? {}).filter(([, item]) => item !== null);
}

function textMapping(value: unknown, key: string): Record<string, string> {
  return Object.fromEntries(entries(value ?? {}, `'${key}'`).map(([name, item]) => [name, text(item, name)]));
}

function readSuite(root: string, document: unknown): Suite {
  const settings = new Map(entries(document, "the file"));
  const unknown = [...settings.keys()].find((key) => !keys.includes(key));
  if (unknown) throw new Error(`unknown setting '${unknown}'; the settings are ${keys.join(", ")}`);
  const tools: Record<string, string> = {};
  for (const [name, candidates] of entries(settings.get("tools") ?? {}, "'tools'")) {
    const path = findExecutable(list(candidates, name), root);
    if (path) tools[name] = path;
  }
  return {
    name: text(settings.get("name") ?? basename(root), "name"),
    root,
    suffixes: list(settings.get("suffixes") ?? ".mlir", "suffixes"),
    excludes: ["Output", "node_modules", ...list(settings.get("excludes") ?? "Inputs", "excludes")],
    features: [
      `system-${process.platform}`,
      ...list(settings.get("features") ?? [], "features"),
      ...Object.keys(tools),
    ],
    substitutions: textMapping(settings.get("substitutions"), "substitutions"),
    environment: textMapping(settings.get("environment"), "environment"),
    tools,
  };
}

/** The suite that holds `folder`. Without a `lit.yaml`, the folder is a suite with default settings. */
export function loadSuite(folder: string, parent?: Suite): Suite {
  if (parent && !existsSync(join(folder, CONFIG_NAME))) return parent;
  const root = findRoot(folder);
  if (!root) return readSuite(folder, {});
  const path = join(root, CONFIG_NAME);
  const source = readText(path);
  try {
    return readSuite(root, parse(source, { schema: "failsafe", customTags: ["null"] }));
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  }
}
