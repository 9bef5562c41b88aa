/** The settings, and the registry that follows from them. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { didYouMean } from "../../ir/index.ts";
import type { CompilerRegistry } from "../../pass-manager/index.ts";
import { createRegistry } from "../../pipelines/index.ts";
import { isTargetName, type TargetName, targetNames } from "../../targets/index.ts";
import { messageOf } from "../command-line/index.ts";
import { registryWithPlugins } from "../command-line/plugins.ts";

/** What the user gave outside of any project, and a project's files therefore cannot change. */
export interface Session {
  readonly root: string;
  readonly trusted: boolean;
  /** From the command line, like the next two. Settings add to them or override them. */
  readonly plugins: readonly string[];
  readonly target: string | undefined;
  readonly allowUnregistered: boolean;
}

export interface Project {
  readonly registry: CompilerRegistry;
  /** Those that were loaded. */
  readonly plugins: readonly string[];
  readonly target: TargetName | undefined;
  readonly allowUnregistered: boolean;
}

type Warn = (message: string) => void;

/** Settings are JSON that a user wrote, so nothing about them has been checked. */
export function fieldOf(settings: unknown, name: string): unknown {
  return typeof settings === "object" && settings !== null
    ? (Reflect.get(settings, name) ?? undefined)
    : undefined;
}

function pluginsIn(settings: unknown, { root, trusted }: Session, warn: Warn): string[] {
  const listed = fieldOf(settings, "plugins") ?? [];
  if (!Array.isArray(listed) || !listed.every((item) => typeof item === "string")) {
    warn("the setting 'tile.plugins' must be a list of paths and package names");
    return [];
  }
  if (listed.length > 0 && !trusted) {
    warn("the plugins of 'tile.plugins' are not loaded, since this workspace is not trusted");
    return [];
  }
  return listed.map((given) =>
    given.startsWith(".") || existsSync(resolve(root, given)) ? resolve(root, given) : given,
  );
}

function targetIn(settings: unknown, session: Session, warn: Warn): TargetName | undefined {
  const target = String(fieldOf(settings, "target") || (session.target ?? ""));
  if (isTargetName(target)) return target;
  if (target)
    warn(
      `unknown target '${target}'${didYouMean(target, targetNames) || `; the targets are ${targetNames.join(", ")}`}`,
    );
  return undefined;
}

/** What is wrong in the settings is reported and left out. */
export async function openProject(settings: unknown, session: Session, warn: Warn): Promise<Project> {
  const plugins = [...session.plugins, ...pluginsIn(settings, session, warn)];
  const allowUnregistered =
    session.allowUnregistered || fieldOf(settings, "allowUnregisteredDialect") === true;
  const options = { target: targetIn(settings, session, warn), allowUnregistered };
  try {
    return { ...options, plugins, registry: await registryWithPlugins({ loadDialectPlugin: plugins }) };
  } catch (error) {
    warn(messageOf(error));
    return { ...options, plugins: [], registry: createRegistry() };
  }
}
