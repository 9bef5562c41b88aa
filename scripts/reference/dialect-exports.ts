/** `tile-opt/dialects` exports each dialect's ops, types and attributes, and none of its helpers. */
import type { Dialect } from "../../ir/index.ts";
import { GENERATED_NOTICE } from "./markdown.ts";

/** The name under which the dialect's module exports each of its definitions. */
export async function exportedNames(dialect: Dialect): Promise<Map<unknown, string>> {
  if (dialect.name === "builtin") return new Map();
  const definitions = new Set<unknown>([...dialect.operations, ...dialect.types, ...dialect.attributes]);
  const module: object = await import(`../../dialects/${dialect.name}/index.ts`);
  return new Map(
    Object.entries(module).flatMap(([name, value]) => (definitions.has(value) ? [[value, name]] : [])),
  );
}

export async function dialectExports(dialect: Dialect): Promise<string> {
  const names = [...(await exportedNames(dialect)).values()].sort().map((name) => `  ${name},\n`);
  return `// ${GENERATED_NOTICE}\nexport {\n${names.join("")}} from "../../dialects/${dialect.name}/index.ts";\n`;
}

export function dialectsIndex(dialects: readonly Dialect[]): string {
  const lines = dialects.map(({ name }) => `export * as ${name} from "./${name}.ts";\n`);
  return `// ${GENERATED_NOTICE}\n${lines.join("")}`;
}
