import type { Command } from "commander";
import type { CompilerRegistry } from "../../pass-manager/index.ts";
import { createRegistry } from "../../pipelines/index.ts";
import { collect } from "./main.ts";

export interface PluginFlags {
  readonly loadDialectPlugin?: string[];
  readonly loadPassPlugin?: string[];
}

export function addPluginFlags(command: Command): Command {
  return command
    .option("--load-dialect-plugin <module>", "load a plugin, by path or package name", collect)
    .option("--load-pass-plugin <module>", "the same", collect);
}

/** All that is built in, and the plugins that the flags name. */
export async function registryWithPlugins({
  loadDialectPlugin = [],
  loadPassPlugin = [],
}: PluginFlags): Promise<CompilerRegistry> {
  const registry = createRegistry();
  const specifiers = [...loadDialectPlugin, ...loadPassPlugin];
  if (specifiers.length === 0) return registry;
  const { loadPlugins } = await import("../../pass-manager/load-plugins.ts");
  await loadPlugins(registry, specifiers);
  return registry;
}
