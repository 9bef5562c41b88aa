/** The tuner's saved results, and the choice among them for a call. */
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { Document, visit } from "yaml";
import { packageFile } from "../../backends/package-file.ts";
import {
  isSourceFile,
  type KernelChoice,
  libraryKernel,
  readUserFile,
  type Settings,
} from "../kernel-choice.ts";
import { Field } from "./yaml-file.ts";

const winnersVersion = 1;

/** Of the tensor arguments, by name. */
export type Shapes = Readonly<Record<string, readonly number[]>>;

export interface Winner {
  /** A library kernel's name, or a source file's without its folder. */
  readonly kernel: string;
  readonly target: string;
  /** The parameters that were given. */
  readonly parameters: Settings;
  readonly shapes: Shapes;
  /** The parameters and pass options that were found. */
  readonly tuned: Settings;
  readonly options: Settings;
  readonly gpu: string;
  readonly microseconds: number;
}

export function parseWinners(text: string, file: string): Winner[] {
  const root = Field.parse(text, file);
  const version = root.get("version");
  if (version.value !== winnersVersion) {
    version.fail(
      version.isAbsent
        ? "is missing, so this is not a file of tuning results"
        : `is ${version.value}, but this release reads only ${winnersVersion}`,
    );
  }
  return root
    .get("winners")
    .items()
    .map((entry) => {
      const settings = (key: string): Settings => entry.get(key).map((field) => field.setting());
      return {
        kernel: entry.get("kernel").text(),
        target: entry.get("target").text(),
        parameters: settings("parameters"),
        shapes: entry.get("shapes").map((shape) => shape.items().map((extent) => extent.number())),
        tuned: settings("tuned"),
        options: settings("options"),
        gpu: entry.get("gpu").text(),
        microseconds: entry.get("microseconds").number(),
      };
    });
}

export function formatWinners(winners: readonly Winner[]): string {
  const document = new Document({ version: winnersVersion, winners }, { aliasDuplicateObjects: false });
  visit(document, {
    Map(_, map, ancestors) {
      map.flow = ancestors.length > 4;
    },
  });
  return document.toString({ lineWidth: 0 });
}

/** Later winners replace earlier ones for the same problem. */
export function mergeWinners(winners: readonly Winner[]): Winner[] {
  const keyOf = ({ kernel, target, parameters, shapes }: Winner): string =>
    JSON.stringify([kernel, target, Object.entries(parameters).sort(), shapes]);
  return [...new Map(winners.map((winner) => [keyOf(winner), winner])).values()];
}

/** The library's own results, then those of `file` or TILE_TUNING, which take precedence. */
export function loadWinners(file: string | undefined = process.env.TILE_TUNING): Winner[] {
  const files = [
    ...[packageFile("kernels/tuning.yaml")].filter((path) => existsSync(path)),
    ...(file ? [file] : []),
  ];
  return mergeWinners(files.flatMap((path) => parseWinners(readUserFile(path), path)));
}

function distance(a: Shapes, b: Shapes): number {
  const logs = Object.entries(a).flatMap(([name, shape]) =>
    shape.map((extent, axis) => Math.abs(Math.log((extent + 1) / ((b[name]?.[axis] ?? extent) + 1)))),
  );
  return logs.reduce((sum, log) => sum + log, 0);
}

/** Results for sm_120 serve sm_120a too: the suffix only adds instructions. */
export function isSameChip(a: string, b: string): boolean {
  return a.replace(/[af]$/, "") === b.replace(/[af]$/, "");
}

/** Adds the findings of the winner with the nearest shapes, among those that agree with what `wanted` sets. */
export function withTuning(
  wanted: KernelChoice,
  target: string,
  shapes: Shapes,
  winners: readonly Winner[],
): KernelChoice {
  const declared = isSourceFile(wanted.kernel) ? {} : libraryKernel(wanted.kernel).parameters;
  const agrees = (winner: Winner): boolean =>
    Object.keys({ ...wanted.parameters, ...winner.parameters }).every((name) => {
      const fallback = declared[name]?.default;
      return (
        (wanted.parameters[name] ?? fallback) === (winner.tuned[name] ?? winner.parameters[name] ?? fallback)
      );
    });
  const nearest = winners
    .filter(
      (winner) =>
        winner.kernel === basename(wanted.kernel) && isSameChip(winner.target, target) && agrees(winner),
    )
    .reverse()
    .sort((a, b) => distance(a.shapes, shapes) - distance(b.shapes, shapes))
    .at(0);
  return {
    kernel: wanted.kernel,
    parameters: { ...nearest?.tuned, ...wanted.parameters },
    options: { ...nearest?.options, ...wanted.options },
  };
}
