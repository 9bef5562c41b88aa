import type { Builder } from "./builder.ts";
import type { Attribute, AttributeDefinition, Type, TypeDefinition } from "./interned.ts";
import type { OpDefinition } from "./op-definition.ts";
import type { Value } from "./operation.ts";
import type { Pattern } from "./pattern.ts";

export interface Dialect {
  readonly name: string;
  readonly summary: string;
  readonly description?: string;
  /** Names of the dialects whose ops, types or attributes its definitions use. */
  readonly dependsOn: readonly string[];
  readonly operations: readonly OpDefinition[];
  readonly types: readonly TypeDefinition[];
  readonly attributes: readonly AttributeDefinition[];
  /** Canonicalization patterns, besides each op's own `fold` and `canonicalize`. */
  readonly patterns: readonly Pattern[];
  /** Creates the op for a constant that one of the dialect's folders returned. */
  materializeConstant?(builder: Builder, value: Attribute, type: Type): Value | undefined;
}

const owners = new WeakMap<OpDefinition, Dialect>();

/** The dialect that lists an op. */
export function dialectOf(definition: OpDefinition): Dialect | undefined {
  return owners.get(definition);
}

export function defineDialect(spec: Pick<Dialect, "name" | "summary"> & Partial<Dialect>): Dialect {
  const dialect = { dependsOn: [], operations: [], types: [], attributes: [], patterns: [], ...spec };
  for (const { name } of [...dialect.operations, ...dialect.types, ...dialect.attributes]) {
    if (!name.startsWith(`${spec.name}.`)) {
      throw new TypeError(
        `'${name}' cannot belong to dialect '${spec.name}': it must start with '${spec.name}.'`,
      );
    }
  }
  for (const definition of dialect.operations) owners.set(definition, dialect);
  return Object.freeze(dialect);
}
