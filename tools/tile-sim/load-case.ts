import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type LaunchCase, parseLaunchCase } from "../../simulator/cases/index.ts";
import { displayName, openInput, readText, UsageError } from "../command-line/index.ts";

export interface LoadedCase {
  readonly ptxName: string;
  readonly ptx: string;
  readonly launchCase: LaunchCase;
}

/** `path` is a case's folder or a PTX file. Arrays are found beside the launch file. */
export function loadCase(path: string, launchPath?: string): LoadedCase {
  const isFolder = path !== "-" && statSync(path, { throwIfNoEntry: false })?.isDirectory();
  const ptxPath = isFolder ? join(path, "kernel.ptx") : path;
  const ptx = readText(ptxPath);
  const jsonPath = launchPath ?? (isFolder ? join(path, "launch.json") : undefined);
  if (jsonPath === undefined)
    throw new UsageError(`'${displayName(path)}' is not a folder, so --launch must name its launch file`);
  const launchCase = parseLaunchCase(readText(jsonPath), jsonPath, (name) =>
    openInput(resolve(dirname(jsonPath), name)),
  );
  return { ptxName: displayName(ptxPath), ptx, launchCase };
}
