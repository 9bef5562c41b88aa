/** The file names of `--mlir-print-ir-tree-dir`, which are mlir-opt's. */
import { type Operation, symbolNameOf } from "../../ir/index.ts";

function folderOf(op: Operation): string {
  // A symbol may hold any text, and must not name another folder.
  const symbol = encodeURIComponent(Buffer.from(symbolNameOf(op) ?? "no-symbol-name").toString());
  return `${op.name.replace(/\W/g, "_")}_${symbol}`;
}

/** A folder for each op, nested as the ops are. A file's numbers count the dumps of each op on its path. */
export class DumpTree {
  readonly #dumps = new Map<string, number>();

  /** `ancestors` come innermost first. */
  nextPath(pass: string, op: Operation, ancestors: readonly Operation[]): string {
    const folders = [...ancestors.toReversed(), op].map(folderOf);
    const paths = folders.map((_, depth) => folders.slice(0, depth + 1).join("/"));
    const own = paths[paths.length - 1];
    this.#dumps.set(own, (this.#dumps.get(own) ?? 0) + 1);
    const numbers = paths.map((path) => (this.#dumps.get(path) ?? 1) - 1);
    return `${own}/${numbers.join("_")}_${pass}.mlir`;
  }
}
