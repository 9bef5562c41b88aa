/**
 * The library's kernels run from a bundle, whose positions tell a user nothing. The build leaves a table of their
 * source lines beside it, which loads much faster than a source map of the whole bundle would.
 */
import { existsSync, readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { type FileLocation, fileLocation } from "../ir/index.ts";

/** Where a stretch of the bundle starts, and its place in a kernel if it has one. The file is relative to the bundle. */
export type Stretch = readonly [
  line: number,
  column: number,
  source?: readonly [file: string, line: number, column: number],
];

export const placesFileOf = (bundle: string): string => `${bundle}.places`;

const tables = new Map<string, readonly Stretch[]>();

function stretchesOf(file: string): readonly Stretch[] {
  const path = placesFileOf(file);
  const table = tables.get(file) ?? (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : []);
  tables.set(file, table);
  return table;
}

/** The position in the library's sources if it is one of a bundled kernel, or else the position itself. */
export function unbundledLocation(file: string, line: number, column: number): FileLocation {
  const source = stretchesOf(file).findLast(
    (start) => start[0] < line || (start[0] === line && start[1] <= column),
  )?.[2];
  return source
    ? fileLocation(resolve(dirname(file), source[0]), source[1], source[2])
    : fileLocation(file, line, column);
}
