import { createRequire } from "node:module";
import { builtinDialect } from "./builtin.ts";
import { UsageError } from "./diagnostics.ts";
import type { Dialect } from "./dialect.ts";
import type { Implementation } from "./implementations.ts";
import type { AttributeDefinition, TypeDefinition } from "./interned.ts";
import type { OpDefinition } from "./op-definition.ts";

function addAll<T extends { readonly name: string }>(
  table: Map<string, T>,
  noun: string,
  items: readonly T[],
): void {
  for (const item of items) {
    if ((table.get(item.name) ?? item) !== item)
      throw new UsageError(`${noun} '${item.name}' is already registered`);
    table.set(item.name, item);
  }
}

/** The dialects that a parser knows. `builtin` is always among them. */
export class Registry {
  readonly implementations: Implementation[] = [];
  readonly #dialects = new Map<string, Dialect>();
  readonly #operations = new Map<string, OpDefinition>();
  readonly #types = new Map<string, TypeDefinition>();
  readonly #attributes = new Map<string, AttributeDefinition>();

  readonly dialects: ReadonlyMap<string, Dialect> = this.#dialects;
  readonly operations: ReadonlyMap<string, OpDefinition> = this.#operations;
  readonly types: ReadonlyMap<string, TypeDefinition> = this.#types;
  readonly attributes: ReadonlyMap<string, AttributeDefinition> = this.#attributes;

  constructor(dialects: readonly Dialect[] = []) {
    this.register(builtinDialect, ...dialects);
  }

  register(...dialects: readonly Dialect[]): this {
    addAll(this.#dialects, "dialect", dialects);
    for (const dialect of dialects) {
      addAll(this.#operations, "op", dialect.operations);
      addAll(this.#types, "type", dialect.types);
      addAll(this.#attributes, "attribute", dialect.attributes);
    }
    return this;
  }

  /** Every dialect after those that it depends on. Refuses a missing dependency or a cycle. */
  dialectsInOrder(): Dialect[] {
    // Loaded here to keep it out of the start-up time of runs that never ask.
    const { Graph, alg }: typeof import("graphlib") = createRequire(import.meta.url)("graphlib");
    const graph = new Graph();
    for (const { name, dependsOn } of this.#dialects.values()) {
      graph.setNode(name);
      for (const needed of dependsOn) {
        if (!this.#dialects.has(needed)) {
          throw new UsageError(`dialect '${name}' depends on '${needed}', which is not registered`);
        }
        graph.setEdge(needed, name);
      }
    }
    const [cycle] = alg.findCycles(graph);
    if (cycle) throw new UsageError(`dialects depend on each other in a cycle: ${cycle.join(", ")}`);
    return alg.topsort(graph).flatMap((name) => this.#dialects.get(name) ?? []);
  }
}
