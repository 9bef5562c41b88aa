import { StringAttr } from "./attributes.ts";
import type { Operation } from "./operation.ts";
import { blocksOf } from "./walk.ts";

export function symbolNameOf(op: Operation): string | undefined {
  const name = op.attributes.sym_name;
  return StringAttr.is(name) ? name.value : undefined;
}

const tables = new WeakMap<Operation, ReadonlyMap<string, Operation>>();

/** The named ops directly inside `table`. Of two with one name, the first counts. */
export function symbolsOf(table: Operation): ReadonlyMap<string, Operation> {
  const known = tables.get(table);
  if (known) return known;
  const symbols = new Map<string, Operation>();
  for (const block of blocksOf(table)) {
    for (const op of block.operations) {
      const name = symbolNameOf(op);
      if (name !== undefined && !symbols.has(name)) symbols.set(name, op);
    }
  }
  tables.set(table, symbols);
  return symbols;
}
