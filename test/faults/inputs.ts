import { readFileSync } from "node:fs";
import { join } from "node:path";

export const inputPath = (name: string) => join(import.meta.dirname, "inputs", name);

/** A kernel that once showed a fault, with some pieces of its text replaced. */
export function input(name: string, ...edits: [string, string][]): string {
  return edits.reduce(
    (text, [from, to]) => {
      if (!text.includes(from)) throw new Error(`${name} does not hold '${from}'`);
      return text.replace(from, () => to);
    },
    readFileSync(inputPath(`${name}.mlir`), "utf8"),
  );
}
