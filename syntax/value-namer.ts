/** The printer's `%names`: the user's where there is one, made unique among the names in sight. */

import type { Block, Operation, Value } from "../ir/index.ts";
import { ValueTable } from "../ir/value-table.ts";

const VALID_NAME = /^(?:\d+|[A-Za-z_$.-][\w$.-]*)$/;

function sanitize(hint: string): string {
  if (VALID_NAME.test(hint)) return hint;
  const safe = hint.replace(/[^\w$.-]/g, "_");
  return /^\d/.test(safe) ? `_${safe}` : safe;
}

/** How many results from `start` on were written as one group, `%r:3`. */
function groupSize(results: readonly Value[], start: number): number {
  const first = results[start].name;
  if (!first?.endsWith("#0")) return 1;
  let size = 1;
  while (results[start + size]?.name === `${first.slice(0, -1)}${size}`) size++;
  return size;
}

interface Counters {
  value: number;
  argument: number;
  /** The next suffix to try for a name that is taken. */
  readonly suffixes: Map<string, number>;
}

export class ValueNamer {
  #names = new ValueTable<string>();
  /** Without their `%`, as values hold them, so that their hashes are known already. */
  #taken = new Set<string>();
  /** The block that the tables were made for. Its names need not be freed one by one. */
  #droppedWhole: Block | undefined;
  #counters: Counters = { value: 0, argument: 0, suffixes: new Map() };

  /** Numbering starts afresh while `print` runs, so that one function's text does not depend on another's. */
  isolated(op: Operation, print: () => void): void {
    const outer = [this.#counters, this.#taken, this.#names, this.#droppedWhole] as const;
    this.#counters = { value: 0, argument: 0, suffixes: new Map() };
    if (this.#taken.size === 0 && op.regions.length === 1)
      [this.#taken, this.#names, this.#droppedWhole] = [new Set(), new ValueTable(), op.regions[0].blocks[0]];
    print();
    [this.#counters, this.#taken, this.#names, this.#droppedWhole] = outer;
  }

  #claim(name: string): boolean {
    const before = this.#taken.size;
    return this.#taken.add(name).size > before;
  }

  /** A free name with its `%`. */
  #unique(hint: string | undefined, counter: "value" | "argument" = "value"): string {
    const wanted = hint ? sanitize(hint) : undefined;
    if (wanted && this.#claim(wanted)) return `%${wanted}`;
    const counters = this.#counters;
    const stem = wanted && !/^\d/.test(wanted) ? wanted : undefined;
    for (;;) {
      let name: string;
      if (stem) {
        const suffix = counters.suffixes.get(stem) ?? 0;
        counters.suffixes.set(stem, suffix + 1);
        name = `${stem}_${suffix}`;
      } else name = counter === "value" ? `${counters.value++}` : `arg${counters.argument++}`;
      if (this.#claim(name)) return `%${name}`;
    }
  }

  #assign(value: Value, name: string): string {
    this.#names.set(value, name);
    return name;
  }

  nameOf(value: Value): string {
    return this.#names.get(value) ?? this.#assign(value, this.#unique(value.name));
  }

  nameEntryArguments(block: Block): void {
    for (const value of block.arguments) {
      if (this.#names.get(value) === undefined) this.#assign(value, this.#unique(value.name, "argument"));
    }
  }

  /** Names the results, and gives the text that stands before the `=`. */
  resultList(op: Operation): string {
    const { results, definition } = op;
    if (results.length === 1) {
      const result = results[0];
      const hint = result.name ?? definition.spec.resultName?.(definition.view(op));
      return this.#names.get(result) ?? this.#assign(result, this.#unique(hint));
    }
    const nameless = results.every(({ name }) => name === undefined);
    const parts: string[] = [];
    for (let start = 0; start < results.length; ) {
      const size = nameless ? results.length : groupSize(results, start);
      const known = this.#names.get(results[start]);
      const grouped = size > 1 && (known === undefined || known.endsWith("#0"));
      if (grouped) {
        const stem = known?.slice(0, -2) ?? this.#unique(results[start].name?.slice(0, -2));
        for (let i = 0; i < size; i++) this.#assign(results[start + i], `${stem}#${i}`);
        parts.push(`${stem}:${size}`);
      } else parts.push(this.nameOf(results[start]));
      start += grouped ? size : 1;
    }
    return parts.join(", ");
  }

  /** Frees the names that a block defines, once it is out of sight. */
  release(block: Block): void {
    if (block === this.#droppedWhole) return;
    for (const value of block.arguments) this.#forget(value);
    for (const { results } of block.operations)
      for (let i = 0; i < results.length; i++) this.#forget(results[i]);
  }

  #forget(value: Value): void {
    const name = this.#names.set(value, undefined);
    if (name !== undefined) this.#taken.delete(name.slice(1, name.endsWith("#0") ? -2 : undefined));
  }
}
