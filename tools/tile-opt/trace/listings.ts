import { blocksOf, type Location, type Operation, sourcePosition, type Value } from "../../../ir/index.ts";
import { printOp } from "../../../syntax/index.ts";
import type { Listing } from "./data.ts";

export function originsOf(location: Location, file: string): number[] {
  if (location.kind === "callsite")
    return [location.callee, location.caller].flatMap((part) => originsOf(part, file));
  const position = sourcePosition(location);
  return position?.file === file ? [position.line] : [];
}

/** Values outlive the rebuilding of an op, so they identify it across snapshots. */
function identityOf(op: Operation): string {
  const ids = (values: readonly Value[]): string => values.map(({ id }) => id).join();
  const attributes = Object.values(op.attributes).map(({ id }) => id);
  const args = blocksOf(op).map((block) => ids(block.arguments));
  return [op.name, ids(op.operands), ids(op.results), attributes.sort(), args].join("|");
}

export class ListingMaker {
  readonly #keys = new Map<string, number>();

  constructor(private readonly file: string) {}

  /** `generic` is for IR that may not verify. */
  ofModule(module: Operation, generic: boolean): Listing {
    const opAtLine = new Map<number, Operation>();
    const text = printOp(module, { generic, onOperation: (op, line) => opAtLine.set(line, op) });
    const lines = text.trimEnd().split("\n");
    const openAtIndent = new Map<number, Operation>();
    const occurrences = new Map<string, number>();
    const keys: number[] = [];
    const origins: number[][] = [];
    for (const [index, line] of lines.entries()) {
      // A closing brace or a block label belongs to the op that opened at its indentation.
      const indent = line.search(/\S/);
      const starting = opAtLine.get(index + 1);
      if (starting) openAtIndent.set(indent, starting);
      const owner = openAtIndent.get(indent);
      const identity = `${owner && identityOf(owner)} ${starting ? "" : line.trim()}`;
      const occurrence = (occurrences.get(identity) ?? 0) + 1;
      occurrences.set(identity, occurrence);
      keys.push(this.#keyOf(`${identity} ${occurrence}`));
      origins.push(owner && owner !== module ? originsOf(owner.location, this.file) : []);
    }
    return { lines, keys, origins };
  }

  #keyOf(identity: string): number {
    if (!this.#keys.has(identity)) this.#keys.set(identity, this.#keys.size);
    return this.#keys.get(identity) ?? 0;
  }

  /** Each instruction comes from the line that the last `.loc` named. */
  ofPtx(ptx: string): Listing {
    const lines = ptx.trimEnd().split("\n");
    const files = [...ptx.matchAll(/^\.file (\d+) "(.*)"/gm)];
    const ours = files.length === 1 ? files[0] : files.find(([, , name]) => name === this.file);
    let current: number[] = [];
    const origins = lines.map((line) => {
      const [, file, number] = /^\s*\.loc (\d+) (\d+)/.exec(line) ?? [];
      if (file) current = file === ours?.[1] ? [Number(number)] : [];
      if (line === "}") current = [];
      return current;
    });
    return { lines, keys: [], origins };
  }
}
