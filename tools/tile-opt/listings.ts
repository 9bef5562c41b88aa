import { type CompilerRegistry, optionFlag } from "../../pass-manager/index.ts";

export function listDialects(registry: CompilerRegistry): string {
  return `Available Dialects: ${[...registry.dialects.keys()].sort().join(",")}\n`;
}

export function listPasses(registry: CompilerRegistry): string {
  const row = (term: string, text: string): string => `${term.padEnd(44)} - ${text}\n`;
  const section = (title: string, kind: "pass" | "pipeline"): string => {
    const entries = [...registry.passes.values()].filter((entry) => entry.kind === kind);
    const rows = entries
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap(({ name, summary, options = {} }) => [
        row(`  --${name}`, summary),
        ...Object.entries(options).map(([field, option]) => {
          const fallback = option.default === undefined ? "" : option.print(option.default);
          return row(
            `      ${optionFlag(field)}=<${option.valueName}>`,
            `${option.description}${fallback && ` (default: ${fallback})`}`,
          );
        }),
      ]);
    return `${title}:\n${rows.join("")}`;
  };
  return section("Passes", "pass") + section("Pass Pipelines", "pipeline");
}
