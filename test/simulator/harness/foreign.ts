/** PTX from other compilers. It is not part of the repository: TILE_FOREIGN_PTX names its folder. */
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import type { TargetName } from "../../../targets/index.ts";
import { loadCase } from "../../../tools/tile-sim/load-case.ts";
import type { Case } from "./cases.ts";

const foreignFolder =
  process.env.TILE_FOREIGN_PTX ?? resolve(import.meta.dirname, "../../../../shared/foreign-ptx");

/** Empty if the folder is absent. */
export function foreignCases(): Case[] {
  const names = existsSync(foreignFolder) ? readdirSync(foreignFolder) : [];
  return names
    .filter((name) => existsSync(join(foreignFolder, name, "launch.json")))
    .map((name) => {
      const { ptx, launchCase } = loadCase(join(foreignFolder, name));
      return { name, target: /\.target\s+(\w+)/.exec(ptx)[1] as TargetName, ptx, launch: launchCase };
    });
}
